/* A small file is copied whole and closed. A large one stays open, and is mapped only to give its
 * tensors addresses: an address tells the file and the offset from which to copy. qrt never reads
 * the mapping. If code does so by mistake, it still gets the right weights, except under
 * AddressSanitizer, where the mapping is made unreadable so that tests catch the mistake. */
#include "core/base/stored.h"

#include "core/base/files/input.h"
#include "core/base/files/opened.h"
#include "core/base/order.h"

#include <pthread.h>
#include <sys/mman.h>
#include <sys/queue.h>
#include <unistd.h>

enum { MOST_COPIED_WHOLE = 4 << 20, PAGE_BYTES = 4096 };

struct kept_copy {
    stored_file *file;
    size_t offset, size;
    uint8_t *data;
    kept_copy *next;
    atomic_bool kept_whole;
    atomic_bool filled[]; /* by page */
};

struct stored_file {
    arena *arena;
    bytes content;
    opened_file *opened; /* NULL if the content is in memory */
    kept_copy *copies;
    pthread_mutex_t filling_lock; /* held while pages of its copies are read */
    TAILQ_ENTRY(stored_file) in_process;
};

static TAILQ_HEAD(, stored_file) files = TAILQ_HEAD_INITIALIZER(files);
static pthread_mutex_t lists_lock = PTHREAD_MUTEX_INITIALIZER; /* for `files` and their `copies` */

static void lock_lists(void)
{
    pthread_mutex_lock(&lists_lock);
}

static void unlock_lists(void)
{
    pthread_mutex_unlock(&lists_lock);
}

/* A page is marked only once it is complete, so the child simply reads again what was under way. */
static void in_child(void)
{
    for (stored_file *file = TAILQ_FIRST(&files); file; file = TAILQ_NEXT(file, in_process))
        pthread_mutex_init(&file->filling_lock, NULL);
    unlock_lists();
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(lock_lists, unlock_lists, in_child);
}

/* ---- Files ---- */

static void release_file(void *resource)
{
    stored_file *file = resource;
    lock_lists();
    TAILQ_REMOVE(&files, file, in_process);
    unlock_lists();
    while (file->copies) {
        kept_copy *copy = file->copies;
        file->copies = copy->next;
        memory_free(copy->data);
        memory_free(copy);
    }
    munmap((void *)file->content.data, file->content.size);
}

stored_file *stored_file_of(arena *a, bytes content)
{
    stored_file *file = ARENA_NEW(a, stored_file, 1);
    *file =
        (stored_file){.arena = a, .content = content, .filling_lock = PTHREAD_MUTEX_INITIALIZER};
    return file;
}

qrt_status stored_file_open(arena *a, const char *path, stored_file **result, qrt_error *error)
{
    stored_file *file = *result = stored_file_of(a, (bytes){0});
    struct stat info;
    if (stat(path, &info) != 0 || info.st_size <= MOST_COPIED_WHOLE)
        return file_load(a, path, &file->content, error);
    TRY(opened_file_open(a, path, &file->opened, error));
    const size_t size = file->opened->size;
    const void *start = mmap(NULL, size, ADDRESS_SANITIZER ? PROT_NONE : PROT_READ, MAP_PRIVATE,
                             file->opened->descriptor, 0);
    if (start == MAP_FAILED)
        return fail_errno(path, errno, error);
    file->content = (bytes){start, size};
    lock_lists();
    TAILQ_INSERT_HEAD(&files, file, in_process);
    unlock_lists();
    arena_defer(a, release_file, file);
    return QRT_OK;
}

bytes stored_file_content(const stored_file *file)
{
    return file->content;
}

bool can_be_stored(const tensor *t)
{
    int long_axes = 0;
    for (int axis = 0; axis < t->rank; axis++)
        long_axes += t->shape[axis] > 1;
    return long_axes > 1 && tensor_bytes(t) >= LEAST_STORED_BYTES &&
           (type_is_float(t->type) || t->type == QRT_I8 || t->type == QRT_U8);
}

void stored_file_tensor(stored_file *file, size_t offset, tensor *t)
{
    const size_t size = tensor_bytes(t);
    const void *data = size ? (const void *)(file->content.data + offset) : "";
    /* Large tensors are kept, not borrowed, since many constants may name the same bytes. */
    if (!can_be_stored(t))
        data = size < LEAST_STORED_BYTES ? stored_borrow(file->arena, data, size)
                                         : stored_keep(data, size);
    t->data = (void *)data;
}

static size_t offset_in(const stored_file *file, const void *data)
{
    return (uintptr_t)data - (uintptr_t)file->content.data;
}

/* NULL for memory that is not stored. */
static stored_file *file_at(const void *data)
{
    lock_lists();
    stored_file *file = TAILQ_FIRST(&files);
    while (file && offset_in(file, data) >= file->content.size)
        file = TAILQ_NEXT(file, in_process);
    unlock_lists();
    return file;
}

bool is_stored(const void *data)
{
    return file_at(data) != NULL;
}

/* ---- Passing copies ---- */

qrt_status stored_read(const void **data, size_t size, void *buffer, qrt_error *error)
{
    const stored_file *file = file_at(*data);
    if (!file)
        return QRT_OK;
    TRY(opened_file_read(file->opened, offset_in(file, *data), size, buffer, error));
    *data = buffer;
    return QRT_OK;
}

void stored_copy(void *into, const void *data, size_t size)
{
    qrt_error error;
    const qrt_status status = stored_read(&data, size, into, &error);
    if (status != QRT_OK)
        unwind(status, &error);
    if (data != into && size)
        memcpy(into, data, size);
}

const void *stored_borrow(arena *a, const void *data, size_t size)
{
    if (!is_stored(data))
        return data;
    void *copy = arena_alloc(a, size, 1);
    stored_copy(copy, data, size);
    return copy;
}

/* ---- Kept copies ---- */

static size_t pages_for(size_t size)
{
    return (size + PAGE_BYTES - 1) / PAGE_BYTES;
}

/* Returns NULL if memory has run out. */
static kept_copy *find_or_add_copy(stored_file *file, size_t offset, size_t size)
{
    for (kept_copy *copy = file->copies; copy; copy = copy->next)
        if (copy->offset == offset && copy->size == size)
            return copy;
    const size_t own_bytes = sizeof(kept_copy) + pages_for(size) * sizeof(atomic_bool);
    kept_copy *copy = memory_alloc(own_bytes);
    uint8_t *data = copy ? memory_alloc_sparse(size) : NULL;
    if (!data) {
        memory_free(copy);
        return NULL;
    }
    memset(copy, 0, own_bytes);
    *copy = (kept_copy){
        .file = file, .offset = offset, .size = size, .data = data, .next = file->copies};
    return file->copies = copy;
}

kept_copy *kept_copy_of(const void *data, size_t size)
{
    stored_file *file = file_at(data);
    if (!file)
        return NULL;
    lock_lists();
    kept_copy *copy = find_or_add_copy(file, offset_in(file, data), size);
    unlock_lists();
    if (!copy)
        out_of_memory();
    return copy;
}

const void *kept_copy_data(const kept_copy *copy)
{
    return copy->data;
}

/* Reads each run of missing pages with one call. Other threads may be using the other pages. */
static qrt_status fill_pages(kept_copy *copy, size_t page, size_t end, qrt_error *error)
{
    for (; page < end; page++) {
        const size_t first = page, start = first * PAGE_BYTES;
        while (page < end && !copy->filled[page])
            page++;
        if (page == first)
            continue;
        const size_t size = least_size(page * PAGE_BYTES, copy->size) - start;
        if (size == copy->size)
            memory_make_dense(copy->data, size);
        TRY(opened_file_read(copy->file->opened, copy->offset + start, size, copy->data + start,
                             error));
        for (size_t i = first; i < page; i++)
            copy->filled[i] = true;
    }
    return QRT_OK;
}

qrt_status kept_copy_fill(kept_copy *copy, size_t offset, size_t size, qrt_error *error)
{
    size_t page = offset / PAGE_BYTES;
    const size_t end = pages_for(offset + size);
    while (page < end && copy->filled[page])
        page++;
    if (page == end)
        return QRT_OK;
    pthread_mutex_lock(&copy->file->filling_lock);
    const qrt_status status = fill_pages(copy, page, end, error);
    pthread_mutex_unlock(&copy->file->filling_lock);
    return status;
}

const void *stored_keep(const void *data, size_t size)
{
    kept_copy *copy = size < LEAST_STORED_BYTES ? NULL : kept_copy_of(data, size);
    if (!copy)
        return data;
    qrt_error error;
    const qrt_status status = kept_copy_fill(copy, 0, size, &error);
    if (status != QRT_OK)
        unwind(status, &error);
    copy->kept_whole = true;
    return copy->data;
}

void stored_forget_pages(const void *data, size_t size)
{
    kept_copy *copy = kept_copy_of(data, size);
    if (!copy || copy->kept_whole)
        return;
    for (size_t page = 0; page < pages_for(size); page++)
        if (copy->filled[page])
            copy->filled[page] = false;
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), lead = -(uintptr_t)copy->data % page;
    if (size > lead)
        madvise(copy->data + lead, (size - lead) / page * page, MADV_DONTNEED);
}
