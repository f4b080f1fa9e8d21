/* When jansson's parser cannot grow its buffer, it drops a character and goes on, or asserts; other
 * failed allocations it reports as bad syntax. So its allocator is watched. That allocator is the
 * whole process's: the watcher passes every call on, and does no more outside json_parse. */
#include "core/base/json.h"

#include <pthread.h>

enum { SPARE_BYTES = 256 };

typedef struct watch {
    bool on, failed;
    void *spare; /* lets the token at hand end, after which the parser can fail cleanly */
} watch;

static _Thread_local watch parsing;
static json_malloc_t next_malloc;
static json_free_t next_free;

static void *watched_malloc(size_t size)
{
    if (parsing.on && parsing.failed)
        return NULL;
    void *block = next_malloc(size);
    if (block || !parsing.on)
        return block;
    parsing.failed = true;
    if (size <= SPARE_BYTES) {
        block = parsing.spare;
        parsing.spare = NULL;
    }
    return block;
}

static void start_watching(void)
{
    json_get_alloc_funcs(&next_malloc, &next_free);
    json_set_alloc_funcs(watched_malloc, next_free);
}

json_t *json_parse(const void *text, size_t size, size_t flags, json_error_t *problem)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, start_watching);
    parsing = (watch){.spare = next_malloc(SPARE_BYTES)};
    if (!parsing.spare)
        out_of_memory();
    parsing.on = true;
    json_t *json = json_loadb(text, size, flags, problem);
    parsing.on = false;
    if (parsing.spare)
        next_free(parsing.spare);
    if (parsing.failed) {
        json_decref(json);
        out_of_memory();
    }
    return json;
}
