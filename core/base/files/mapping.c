#include "core/base/files/input.h"

#include <fcntl.h>
#include <pthread.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

/* Every mapped file is listed, because file_evict's madvise would zero any other kind of memory. */
typedef struct mapping {
    uint8_t *start;
    size_t size;
    struct mapping *next;
} mapping;

static pthread_rwlock_t mappings_lock = PTHREAD_RWLOCK_INITIALIZER;
static mapping *mappings;

static void hold_mappings(void)
{
    pthread_rwlock_rdlock(&mappings_lock);
}

static void release_mappings(void)
{
    pthread_rwlock_unlock(&mappings_lock);
}

static void forget_readers(void)
{
    pthread_rwlock_init(&mappings_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(hold_mappings, release_mappings, forget_readers);
}

static void unmap(void *resource)
{
    mapping *m = resource;
    pthread_rwlock_wrlock(&mappings_lock);
    mapping **link = &mappings;
    while (*link != m)
        link = &(*link)->next;
    *link = m->next;
    pthread_rwlock_unlock(&mappings_lock);
    munmap(m->start, m->size);
}

static qrt_status map_descriptor(int fd, const char *path, mapping *m, qrt_error *error)
{
    struct stat info;
    if (fstat(fd, &info) != 0)
        return fail_errno(path, errno, error);
    if (!S_ISREG(info.st_mode))
        return FAIL(error, QRT_INVALID, "%s: not a regular file", path);
    m->size = (size_t)info.st_size;
    m->start = m->size ? mmap(NULL, m->size, PROT_READ, MAP_PRIVATE, fd, 0) : NULL;
    return m->start == MAP_FAILED ? fail_errno(path, errno, error) : QRT_OK;
}

qrt_status file_map(arena *a, const char *path, bytes *content, qrt_error *error)
{
    mapping *m = ARENA_NEW(a, mapping, 1);
    int fd = open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return fail_errno(path, errno, error);
    qrt_status status = map_descriptor(fd, path, m, error);
    close(fd);
    TRY(status);
    *content = (bytes){m->size ? m->start : (const uint8_t *)"", m->size};
    if (!m->size)
        return QRT_OK;
    pthread_rwlock_wrlock(&mappings_lock);
    m->next = mappings;
    mappings = m;
    pthread_rwlock_unlock(&mappings_lock);
    arena_defer(a, unmap, m);
    return refuse_lfs_pointer(path, *content, error);
}

void file_evict(const void *data, size_t size)
{
    size_t page = (size_t)sysconf(_SC_PAGESIZE);
    pthread_rwlock_rdlock(&mappings_lock);
    for (const mapping *m = mappings; m; m = m->next) {
        size_t offset = (uintptr_t)data - (uintptr_t)m->start;
        if (offset >= m->size || size > m->size - offset)
            continue;
        size_t begin = (offset + page - 1) / page * page;
        size_t end = (offset + size) / page * page;
        if (begin < end)
            madvise(m->start + begin, end - begin, MADV_DONTNEED);
    }
    pthread_rwlock_unlock(&mappings_lock);
}
