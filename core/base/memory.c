/* A block from memory_alloc is preceded by a header that says how to free it. Large blocks are
 * mappings of their own, so they start as zeros and take no memory until they are touched. */
#include "core/base/memory.h"

#include "core/base/modes.h"

#include <setjmp.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>

#if ADDRESS_SANITIZER
#include <sanitizer/asan_interface.h>
#define MAPPED_FROM SIZE_MAX /* the sanitizer watches the heap alone */
#define RED_ZONE 16
#else
#define ASAN_POISON_MEMORY_REGION(start, size) ((void)0)
#define ASAN_UNPOISON_MEMORY_REGION(start, size) ((void)0)
#define MAPPED_FROM ((size_t)256 << 10)
#define RED_ZONE 0
#endif

#define LARGEST_BLOCK ((size_t)1 << 39)
#define HUGE_PAGE ((size_t)2 << 20)
enum { BLOCK_ALIGNMENT = 64, ITEM_ALIGNMENT = 16, CHUNK_BYTES = 64 << 10 };

typedef struct block_header {
    void *start;
    size_t mapped_bytes; /* 0 for the heap */
} block_header;

static _Atomic(memory_veto) current_veto;
static atomic_size_t failure_countdown;

void memory_set_veto(memory_veto veto)
{
    current_veto = veto;
}

static bool is_vetoed(bool in_arena)
{
    const memory_veto veto = current_veto;
    return veto && veto(in_arena);
}

static bool failure_is_due(bool in_arena)
{
    size_t left = in_arena ? 0 : atomic_load(&failure_countdown);
    while (left && !atomic_compare_exchange_weak(&failure_countdown, &left, left - 1))
        continue;
    return left == 1;
}

bool memory_fail_nth(size_t n)
{
    memory_set_veto(n ? failure_is_due : NULL);
    return atomic_exchange(&failure_countdown, n) != 0;
}

static size_t round_up(size_t number, size_t multiple)
{
    return (number + multiple - 1) / multiple * multiple;
}

static void advise_huge_pages(void *block, size_t bytes, int advice)
{
    if (bytes >= HUGE_PAGE && bytes >= MAPPED_FROM)
        madvise(block, bytes / HUGE_PAGE * HUGE_PAGE, advice);
}

static void *map_block(size_t bytes)
{
    size_t alignment = bytes >= HUGE_PAGE ? HUGE_PAGE : BLOCK_ALIGNMENT;
    size_t mapped = bytes + alignment;
    char *start = mmap(NULL, mapped, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED)
        return NULL;
    char *block = start + alignment - (uintptr_t)start % alignment;
    /* Huge pages mean fewer faults and TLB misses. A user of the block may advise otherwise. */
    advise_huge_pages(block, bytes, MADV_HUGEPAGE);
    ((block_header *)block)[-1] = (block_header){start, mapped};
    return block;
}

void *memory_alloc(size_t bytes)
{
    if (bytes > LARGEST_BLOCK || is_vetoed(false))
        return NULL;
    if (bytes >= MAPPED_FROM)
        return map_block(bytes);
    void *start = NULL;
    /* An empty block gets a byte: leak checkers ignore a pointer past an allocation's end. */
    if (posix_memalign(&start, BLOCK_ALIGNMENT, BLOCK_ALIGNMENT + (bytes ? bytes : 1)) != 0)
        return NULL;
    char *block = (char *)start + BLOCK_ALIGNMENT;
    ((block_header *)block)[-1] = (block_header){start, 0};
    return block;
}

void *memory_alloc_sparse(size_t bytes)
{
    void *block = memory_alloc(bytes);
    if (block)
        advise_huge_pages(block, bytes, MADV_NOHUGEPAGE);
    return block;
}

void memory_make_dense(void *memory, size_t bytes)
{
    advise_huge_pages(memory, bytes, MADV_HUGEPAGE);
}

void memory_free(void *memory)
{
    if (!memory)
        return;
    block_header header = ((block_header *)memory)[-1];
    if (header.mapped_bytes)
        munmap(header.start, header.mapped_bytes);
    else
        free(header.start);
}

/* ---- Unwinding ---- */

static _Thread_local jmp_buf *innermost_guard;
static _Thread_local qrt_status unwinding_status;
static _Thread_local qrt_error unwinding_error;

qrt_status guarded(qrt_status (*body)(void *context, qrt_error *error), void *context,
                   qrt_error *error)
{
    jmp_buf *outer = innermost_guard;
    const thread_modes before = modes_switch(OWN_MODES);
    jmp_buf guard;
    if (setjmp(guard)) {
        innermost_guard = outer;
        modes_switch(before);
        return FAIL(error, unwinding_status, "%s", unwinding_error.message);
    }
    innermost_guard = &guard;
    qrt_status status = body(context, error);
    innermost_guard = outer;
    modes_switch(before);
    return status;
}

_Noreturn void unwind(qrt_status status, const qrt_error *why)
{
    unwinding_status = status;
    unwinding_error = *why;
    longjmp(*innermost_guard, 1);
}

_Noreturn void out_of_memory(void)
{
    unwind(QRT_NO_MEMORY, &(qrt_error){"out of memory"});
}

/* ---- Arenas ---- */

typedef struct chunk {
    struct chunk *next;
} chunk;

/* A child arena is one of its parent's clean-ups, so both end in reverse order of creation. */
typedef struct cleanup {
    void (*release)(void *resource);
    void *resource;
    struct cleanup *next, **link;
} cleanup;

struct arena {
    chunk *chunks;
    char *free;
    size_t free_bytes;
    cleanup *cleanups;
    cleanup in_parent;
};

static void push_cleanup(arena *a, cleanup *c)
{
    c->next = a->cleanups;
    c->link = &a->cleanups;
    if (c->next)
        c->next->link = &c->next;
    a->cleanups = c;
}

static void unlink_cleanup(cleanup *c)
{
    if (!c->link)
        return;
    *c->link = c->next;
    if (c->next)
        c->next->link = c->link;
    c->link = NULL;
}

static void destroy_child(void *child)
{
    arena_destroy(child);
}

arena *arena_create(arena *parent)
{
    arena *a = memory_alloc(sizeof *a);
    if (!a)
        out_of_memory();
    *a = (arena){.in_parent = {.release = destroy_child, .resource = a}};
    if (parent)
        push_cleanup(parent, &a->in_parent);
    return a;
}

void arena_destroy(arena *a)
{
    if (!a)
        return;
    unlink_cleanup(&a->in_parent);
    while (a->cleanups) {
        cleanup *c = a->cleanups;
        unlink_cleanup(c);
        c->release(c->resource);
    }
    while (a->chunks) {
        chunk *c = a->chunks;
        a->chunks = c->next;
        memory_free(c);
    }
    memory_free(a);
}

static char *add_chunk(arena *a, size_t bytes)
{
    chunk *c = memory_alloc(BLOCK_ALIGNMENT + bytes);
    if (!c)
        return NULL;
    c->next = a->chunks;
    a->chunks = c;
    return (char *)c + BLOCK_ALIGNMENT;
}

static void *try_alloc(arena *a, size_t bytes)
{
    if (is_vetoed(true))
        return NULL;
    if (bytes > CHUNK_BYTES / 4) {
        char *own = add_chunk(a, bytes);
        return own && bytes < MAPPED_FROM ? memset(own, 0, bytes) : own;
    }
    size_t taken = round_up(bytes ? bytes : 1, ITEM_ALIGNMENT) + RED_ZONE;
    if (taken > a->free_bytes) {
        char *fresh = add_chunk(a, CHUNK_BYTES);
        if (!fresh)
            return NULL;
        ASAN_POISON_MEMORY_REGION(fresh, CHUNK_BYTES);
        a->free = fresh;
        a->free_bytes = CHUNK_BYTES;
    }
    char *item = a->free;
    a->free += taken;
    a->free_bytes -= taken;
    ASAN_UNPOISON_MEMORY_REGION(item, bytes);
    return memset(item, 0, bytes);
}

void *arena_alloc(arena *a, size_t count, size_t element_bytes)
{
    size_t bytes = 0;
    bool fits = !__builtin_mul_overflow(count, element_bytes, &bytes) && bytes <= LARGEST_BLOCK;
    void *items = fits ? try_alloc(a, bytes) : NULL;
    if (!items)
        out_of_memory();
    return items;
}

void arena_defer(arena *a, void (*release)(void *resource), void *resource)
{
    cleanup *c = try_alloc(a, sizeof *c);
    if (!c) {
        release(resource);
        out_of_memory();
    }
    c->release = release;
    c->resource = resource;
    push_cleanup(a, c);
}

void *arena_copy(arena *a, const void *data, size_t bytes)
{
    void *copy = arena_alloc(a, bytes, 1);
    return bytes ? memcpy(copy, data, bytes) : copy;
}

char *arena_text(arena *a, const char *text, size_t length)
{
    char *copy = arena_alloc(a, length + 1, 1);
    return length ? memcpy(copy, text, length) : copy;
}

char *arena_printf(arena *a, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): va_start is on the line above */
    int length = vsnprintf(NULL, 0, format, arguments);
    va_end(arguments);
    if (length < 0)
        out_of_memory();
    char *text = arena_alloc(a, (size_t)length + 1, 1);
    va_start(arguments, format);
    vsnprintf(text, (size_t)length + 1, format, arguments);
    va_end(arguments);
    return text;
}

void *arena_reserve(arena *a, void *items, size_t *capacity, size_t total, size_t element_bytes)
{
    if (items && total <= *capacity)
        return items;
    size_t grown = total > 2 * *capacity ? total : 2 * *capacity;
    void *moved = arena_alloc(a, grown, element_bytes);
    if (items)
        memcpy(moved, items, *capacity * element_bytes);
    *capacity = grown;
    return moved;
}
