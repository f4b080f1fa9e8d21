/* The allocator, and arenas on top of it.
 *
 * An arena holds everything of one lifetime. Arenas form a tree, and destroying one destroys its
 * children and runs its deferred clean-ups. Arena calls never return NULL: when memory runs out
 * they unwind to the thread's innermost `guarded`, which every entry point (an API function, main,
 * a thread) sets up. So across an arena call, hold a resource only through `arena_defer`, hold no
 * lock, and do not be inside another library's callback without a `guarded` of your own.
 * An arena and its children belong to one thread at a time. */
#ifndef QRT_BASE_MEMORY_H
#define QRT_BASE_MEMORY_H

#include "core/base/error.h"

/* GCC and Clang announce AddressSanitizer differently. */
#ifndef __has_feature
#define __has_feature(feature) 0
#endif
#if defined(__SANITIZE_ADDRESS__) || __has_feature(address_sanitizer)
#define ADDRESS_SANITIZER 1
#else
#define ADDRESS_SANITIZER 0
#endif

/* Uninitialised and aligned to 64 bytes, or NULL. Large blocks go straight back to the system. */
void *memory_alloc(size_t bytes);
void memory_free(void *memory);

/* As memory_alloc, for a block of which little may be written: it gets no huge pages, until
 * memory_make_dense says that all of it will be. */
void *memory_alloc_sparse(size_t bytes);
void memory_make_dense(void *memory, size_t bytes);

/* For testing failure paths. Unless NULL, `veto` is called before each memory_alloc and each
 * allocation in an arena, and makes that allocation fail by returning true. */
typedef bool (*memory_veto)(bool in_arena);
void memory_set_veto(memory_veto veto);

/* Makes the nth memory_alloc from now fail, once; 0 cancels. Returns true if the failure set by the
 * previous call had not yet happened. */
bool memory_fail_nth(size_t n);

typedef struct arena arena;

/* Calls `body` and returns its status, or QRT_NO_MEMORY if an arena call inside ran out of memory.
 * `body` runs in the "C" locale and the default floating-point modes; see modes.h. */
qrt_status guarded(qrt_status (*body)(void *context, qrt_error *error), void *context,
                   qrt_error *error);

/* Unwinds to the innermost `guarded`; for when another library's allocation has failed. */
_Noreturn void out_of_memory(void);

/* Unwinds to the innermost `guarded`, which fails with this status and message. */
_Noreturn void unwind(qrt_status status, const qrt_error *why);

/* `parent` may be NULL. A child may be destroyed before its parent. Destroying accepts NULL. */
arena *arena_create(arena *parent);
void arena_destroy(arena *a);

/* Calls `release(resource)` when the arena is destroyed, in reverse order of registration. If
 * memory has run out, calls it at once and unwinds. */
void arena_defer(arena *a, void (*release)(void *resource), void *resource);

/* `count` zeroed elements, aligned to 16 bytes. */
void *arena_alloc(arena *a, size_t count, size_t element_bytes) __attribute__((returns_nonnull));
#define ARENA_NEW(a, type, count) ((type *)arena_alloc(a, count, sizeof(type)))

void *arena_copy(arena *a, const void *data, size_t bytes) __attribute__((returns_nonnull));
char *arena_text(arena *a, const char *text, size_t length) __attribute__((returns_nonnull));
char *arena_printf(arena *a, const char *format, ...) PRINTF_LIKE(2)
    __attribute__((returns_nonnull));

/* A growing array, zero-initialised: LIST(int) ids = {0}; LIST_PUSH(a, ids, 7). */
#define LIST(type)                                                                                 \
    struct {                                                                                       \
        type *items;                                                                               \
        size_t count, capacity;                                                                    \
    }
#define LIST_RESERVE(a, list, total)                                                               \
    ((list).items = arena_reserve(a, (list).items, &(list).capacity, total, sizeof *(list).items))
#define LIST_PUSH(a, list, ...)                                                                    \
    (LIST_RESERVE(a, list, (list).count + 1), (list).items[(list).count] = (__VA_ARGS__),          \
     (void)(list).count++)

/* Returns `items`, reallocated if needed to hold `total` elements. New elements are zeroed. */
void *arena_reserve(arena *a, void *items, size_t *capacity, size_t total, size_t element_bytes)
    __attribute__((returns_nonnull));

#endif
