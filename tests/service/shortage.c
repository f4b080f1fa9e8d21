#include "tests/service/shortage.h"

#include "core/base/map.h"

#include <errno.h>
#include <execinfo.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/mman.h>

enum { OWN_FRAMES = 3, MOST_FRAMES = 64, SLOTS = 1 << 16, DESCRIPTORS = 32 };

static _Thread_local bool counting;
static size_t requests, failing;
static bool struck;
static atomic_size_t held;

static int survey_depth;
static uint64_t chains[SLOTS]; /* a set of hashes, with linear probing */
static size_t firsts[SLOTS / 2], first_count;

static void note_chain(void)
{
    void *frames[OWN_FRAMES + MOST_FRAMES];
    counting = false;
    const int found = backtrace(frames, OWN_FRAMES + survey_depth);
    counting = true;
    const uint64_t chain = hash_bytes(frames, (size_t)found * sizeof *frames);
    size_t slot = chain % SLOTS;
    while (chains[slot] && chains[slot] != chain)
        slot = (slot + 1) % SLOTS;
    if (!chains[slot] && first_count < COUNT_OF(firsts)) {
        chains[slot] = chain;
        firsts[first_count++] = requests;
    }
}

static bool must_fail(bool in_arena)
{
    if (!counting)
        return false;
    requests++;
    if (survey_depth)
        note_chain();
    if (requests != failing)
        return false;
    struck = true;
    errno = ENOMEM;
    return true;
}

void shortage_at(size_t n, void (*work)(void))
{
    requests = 0;
    failing = n;
    struck = false;
    memory_set_veto(must_fail);
    counting = true;
    work();
    counting = false;
}

request_numbers shortage_survey(void (*work)(void), int depth)
{
    memset(chains, 0, sizeof chains);
    first_count = 0;
    survey_depth = depth < MOST_FRAMES ? depth : MOST_FRAMES;
    shortage_at(0, work);
    survey_depth = 0;
    request_numbers numbers = {0};
    for (size_t i = 0; i < (depth ? first_count : requests); i++)
        LIST_PUSH(test_arena, numbers, depth ? firsts[i] : i + 1);
    return numbers;
}

bool shortage_struck(void)
{
    const bool has = struck;
    struck = false;
    return has;
}

/* ---- What the linker's --wrap sends here ---- */

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker and the C library chose these names */
void *__real_mmap(void *start, size_t size, int protection, int flags, int file, off_t offset);
int __real_munmap(void *start, size_t size);
int __real_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *context);
int __real_pthread_join(pthread_t thread, void **result);

void *__wrap_mmap(void *start, size_t size, int protection, int flags, int file, off_t offset)
{
    void *mapped =
        must_fail(false) ? MAP_FAILED : __real_mmap(start, size, protection, flags, file, offset);
    held += mapped == MAP_FAILED ? 0 : size;
    return mapped;
}

int __wrap_munmap(void *start, size_t size)
{
    held -= size;
    return __real_munmap(start, size);
}

int __wrap_pthread_create(pthread_t *thread, const pthread_attr_t *attributes,
                          void *(*body)(void *), void *context)
{
    const int code =
        must_fail(false) ? EAGAIN : __real_pthread_create(thread, attributes, body, context);
    held += code == 0;
    return code;
}

int __wrap_pthread_join(pthread_t thread, void **result)
{
    held--;
    return __real_pthread_join(thread, result);
}

/* ---- The heap ---- */

#ifndef QRT_SANITIZED
void *__libc_malloc(size_t size);
void *__libc_calloc(size_t count, size_t size);
void *__libc_realloc(void *block, size_t size);
void *__libc_memalign(size_t alignment, size_t size);
void __libc_free(void *block);

static void *counted(void *block)
{
    held += block != NULL;
    return block;
}

QRT_API void *malloc(size_t size)
{
    return must_fail(false) ? NULL : counted(__libc_malloc(size));
}

QRT_API void *calloc(size_t count, size_t size)
{
    return must_fail(false) ? NULL : counted(__libc_calloc(count, size));
}

QRT_API void *realloc(void *block, size_t size)
{
    if (!block)
        return malloc(size);
    return must_fail(false) ? NULL : __libc_realloc(block, size);
}

/* memory_alloc has asked its veto already. */
QRT_API int posix_memalign(void **block, size_t alignment, size_t size)
{
    *block = counted(__libc_memalign(alignment, size));
    return *block ? 0 : ENOMEM;
}

QRT_API void free(void *block)
{
    held -= block != NULL;
    __libc_free(block);
}
#endif
/* NOLINTEND(bugprone-reserved-identifier) */

size_t resources_held(void)
{
    size_t open = 0;
    for (int descriptor = 0; descriptor < DESCRIPTORS; descriptor++)
        open += fcntl(descriptor, F_GETFD) >= 0;
    return held + open;
}
