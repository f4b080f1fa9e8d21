#include "tests/support/test.h"

#include "core/base/folder.h"
#include "tests/support/child.h"

#include <stdlib.h>
#include <unistd.h>

arena *test_arena;
qrt_error test_error;
static char *scratch_folder;
static uint64_t random_state;

int test_begin(void **state)
{
    (void)state;
    test_arena = arena_create(NULL);
    test_error.message[0] = '\0';
    scratch_folder = NULL;
    random_state = 1;
    return 0;
}

int test_end(void **state)
{
    (void)state;
    memory_fail_nth(0);
    arena_destroy(test_arena);
    test_arena = NULL;
    return 0;
}

static void spell_in_braces(const char *key, qrt_error *spelled)
{
    error_set(spelled, "{%s}", key);
}

void check_status(qrt_status got, qrt_status expected, const char *words, const char *file,
                  int line)
{
    const qrt_error spelled = message_spelled(test_error.message, spell_in_braces);
    if (got == expected && (!words || strstr(spelled.message, words)))
        return;
    print_error("expected status %d \"%s\", got %d \"%s\"\n", expected, words ? words : "", got,
                got == QRT_OK ? "" : spelled.message);
    _fail(file, line);
}

static void remove_folder(void *path)
{
    folder_remove(path);
}

const char *test_path(const char *name)
{
    if (!scratch_folder) {
        scratch_folder = path_join(test_arena, BUILD_DIR, "scratch-XXXXXX");
        assert_non_null(mkdtemp(scratch_folder));
        arena_defer(test_arena, remove_folder, scratch_folder);
    }
    return path_join(test_arena, scratch_folder, name);
}

const char *test_write(const char *name, const void *content, size_t size)
{
    const char *path = test_path(name);
    FILE *stream = fopen(path, "wb");
    assert_non_null(stream);
    assert_int_equal(fwrite(content, 1, size, stream), size);
    assert_int_equal(fclose(stream), 0);
    return path;
}

const char *test_write_text(const char *name, const char *text)
{
    return test_write(name, text, strlen(text));
}

bytes test_content(const char *name)
{
    bytes content;
    assert_ok(file_load(test_arena, test_path(name), &content, &test_error));
    return content;
}

size_t count_entries(const char *folder)
{
    arena *briefly = arena_create(test_arena);
    entry_names names;
    assert_ok(folder_list(briefly, folder, &names, &test_error));
    arena_destroy(briefly);
    return names.count;
}

static const char *shared_folder(void)
{
    const char *folder = getenv("QRT_SHARED_DIR");
    return folder ? folder : SOURCE_DIR "/../shared";
}

void require_shared(const char *relative)
{
    char path[4096];
    snprintf(path, sizeof path, "%s/%s", shared_folder(), relative);
    if (access(path, R_OK) == 0)
        return;
    printf("skipped: %s is absent\n", path);
    exit(EXIT_SKIPPED);
}

const char *shared_path(const char *relative)
{
    return path_join(test_arena, shared_folder(), relative);
}

uint32_t test_random(uint32_t bound)
{
    random_state = random_state * 6364136223846793005U + 1442695040888963407U;
    return (uint32_t)(((random_state >> 32) * bound) >> 32);
}

float test_uniform(float low, float high)
{
    return low + (high - low) * (float)test_random(1U << 24) / (float)(1U << 24);
}
