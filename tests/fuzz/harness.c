#include "tests/fuzz/harness.h"

#include "qrt/plugin.h"
#include "tasks/image/picture.h"

#include <ftw.h>
#include <sanitizer/asan_interface.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <utf8proc.h>

#define NAME_LETTERS "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789_-./"

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

static char folder[256];
static size_t input_size;

size_t choice_below(size_t bound)
{
    return input_size % bound;
}

void require(bool promise, const char *what)
{
    if (promise)
        return;
    fprintf(stderr, "broken promise: %s\n", what);
    abort();
}

bool succeeded(qrt_status status, qrt_error *error)
{
    require(status == QRT_OK || *error->message, "a failure has a message");
    require(status != QRT_NO_MEMORY, "a small file needs little memory");
    if (status != QRT_OK && getenv("QRT_FUZZ_VERBOSE"))
        fprintf(stderr, "refused: %s\n", error->message);
    *error->message = '\0';
    return status == QRT_OK;
}

void require_readable(const void *data, size_t size)
{
    require(!__asan_region_is_poisoned((void *)data, size), "a result lies in memory of its own");
}

void require_utf8(const char *text, size_t size)
{
    require(utf8proc_decompose((const uint8_t *)text, (utf8proc_ssize_t)size, NULL, 0, 0) >= 0,
            "text is UTF-8");
}

/* ---- Memory that the sanitizer would not watch ---- The linker sends the callers here.
 * NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names */
qrt_status __real_plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total);
qrt_status __wrap_plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total);
qrt_status __real_picture_check_size(const char *name, image_size size, qrt_error *error);
qrt_status __wrap_picture_check_size(const char *name, image_size size, qrt_error *error);

/* A run's tensors share one allocation, so they take turns at lying at its end. */
qrt_status __wrap_plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total)
{
    TRY(__real_plan_blocks(blocks, count, alignment, total));
    if (count > 0 && alignment > 0) {
        qrt_block *last = &blocks[choice_below(count)];
        last->offset = (*total + alignment - 1) / alignment * alignment;
        *total = last->offset + last->bytes;
    }
    return QRT_OK;
}

/* A sound image of a few bytes may need more memory than a fuzzer allows. */
qrt_status __wrap_picture_check_size(const char *name, image_size size, qrt_error *error)
{
    TRY(__real_picture_check_size(name, size, error));
    if (size.width * size.height > 1 << 16)
        return FAIL(error, QRT_UNSUPPORTED, "%s: too large to fuzz", name);
    return QRT_OK;
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- The files of an input ---- */

/* The length of the name at `text`, or 0 unless it ends its line and stays inside the folder. */
static size_t name_length(const uint8_t *text, size_t size)
{
    size_t length = 0;
    while (length < size && length < MAX_NAME - 1 && text[length] &&
           strchr(NAME_LETTERS, text[length]))
        length++;
    return length < size && text[length] == '\n' && !memmem(text, length, "..", 2) ? length : 0;
}

size_t split_files(bytes input, fuzz_file files[MAX_FILES])
{
    const uint8_t *end = input.data + input.size, *from = input.data;
    size_t count = 1;
    files[0] = (fuzz_file){.content = input};
    snprintf(files[0].name, MAX_NAME, "%s", first_file);
    for (const uint8_t *mark;
         count < MAX_FILES && (mark = memmem(from, end - from, FILE_MARK, strlen(FILE_MARK)));) {
        from = mark + strlen(FILE_MARK);
        const size_t length = name_length(from, end - from);
        if (!length)
            continue;
        files[count - 1].content.size = mark - files[count - 1].content.data;
        snprintf(files[count].name, MAX_NAME, "%.*s", (int)length, (const char *)from);
        from += length + 1;
        files[count++].content = (bytes){from, end - from};
    }
    return count;
}

/* A name that cannot be a file's, such as a folder's, leaves the file out. */
static void write_file(const fuzz_file *file)
{
    char path[sizeof folder + MAX_NAME];
    snprintf(path, sizeof path, "%s/%s", folder, file->name);
    for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
        *slash = '\0';
        mkdir(path, S_IRWXU);
        *slash = '/';
    }
    FILE *stream = fopen(path, "wb");
    if (!stream)
        return;
    fwrite(file->content.data, 1, file->content.size, stream);
    require(fclose(stream) == 0, "there is room for the input");
}

static int remove_entry(const char *path, const struct stat *info, int kind, struct FTW *walk)
{
    (void)info;
    (void)kind;
    return walk->level > 0 ? remove(path) : 0;
}

static void remove_folder(void)
{
    remove(folder);
}

/* ---- One execution ---- */

static qrt_status run_target(void *context, qrt_error *error)
{
    arena **a = context;
    *a = arena_create(NULL);
    return fuzz_folder(*a, folder, error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    if (!*folder) {
        const char *parent = getenv("TMPDIR");
        snprintf(folder, sizeof folder, "%s/qrt-fuzz-XXXXXX", parent ? parent : "/tmp");
        require(mkdtemp(folder), "a temporary folder can be made");
        atexit(remove_folder);
    }
    input_size = size;
    fuzz_file files[MAX_FILES];
    const size_t count = split_files((bytes){data, size}, files);
    for (size_t i = count > 1 && files[0].content.size == 0; i < count; i++)
        write_file(&files[i]);

    arena *a = NULL;
    qrt_error error = {""};
    succeeded(guarded(run_target, &a, &error), &error);
    arena_destroy(a);
    nftw(folder, remove_entry, MAX_NAME, FTW_DEPTH | FTW_PHYS);
    return 0;
}
