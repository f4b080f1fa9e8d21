/* For tests that call the kernels directly. */
#ifndef QRT_TESTS_CPU_FENCED_H
#define QRT_TESTS_CPU_FENCED_H

#include "isa.h"
#include "tests/support/test.h"

#include <math.h>
#include <sys/mman.h>
#include <unistd.h>

enum { GUARD_BYTE = 0x5A };

typedef struct mapping {
    char *start;
    size_t bytes;
} mapping;

static inline void unmap(void *resource)
{
    const mapping *m = resource;
    munmap(m->start, m->bytes);
}

/* Memory full of GUARD_BYTE that ends where the address space does, so that even a read past it,
 * which no sanitizer sees in an intrinsic, stops the test. */
static inline void *fenced(size_t bytes)
{
    const size_t page = (size_t)sysconf(_SC_PAGESIZE), usable = round_up(bytes, page);
    mapping *m = ARENA_NEW(test_arena, mapping, 1);
    m->bytes = usable + page;
    m->start = mmap(NULL, m->bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_true(m->start != MAP_FAILED);
    arena_defer(test_arena, unmap, m);
    assert_int_equal(mprotect(m->start + usable, page, PROT_NONE), 0);
    return memset(m->start + usable - bytes, GUARD_BYTE, bytes);
}

static inline float *fenced_floats(size_t count, float low, float high)
{
    float *x = fenced(count * sizeof *x);
    for (size_t i = 0; i < count; i++)
        x[i] = test_uniform(low, high);
    return x;
}

/* The kernels that this CPU runs, ending in NULL. */
static inline const kernel_set *const *native_kernels(void)
{
    const kernel_set **sets = ARENA_NEW(test_arena, const kernel_set *, ISA_COUNT + 1);
    isa list[ISA_COUNT];
    isa_list(list);
    for (size_t i = 0, count = 0; i < ISA_COUNT; i++)
        if (list[i].kernels)
            sets[count++] = list[i].kernels;
    return sets;
}

/* NOLINTNEXTLINE(bugprone-macro-parentheses): the argument is a name to declare */
#define FOR_EACH_SET(k) for (const kernel_set *const *sets = native_kernels(), *k; ((k) = *sets++);)

static inline void assert_near(double got, double expected, double tolerance)
{
    if (!(fabs(got - expected) <= tolerance))
        fail_msg("got %.9g, expected %.9g within %g", got, expected, tolerance);
}

#endif
