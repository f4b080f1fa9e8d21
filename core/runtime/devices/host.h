/* The services of qrt_host that core uses too: the memory planner and the cache on disk. */
#ifndef QRT_RUNTIME_HOST_H
#define QRT_RUNTIME_HOST_H

#include "qrt/plugin.h"

/* As qrt_host's `plan`: turns blocks' lifetimes into offsets in one allocation. Never unwinds. */
qrt_status plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total_bytes);

/* As qrt_host's calls of the same names. Loaded data is followed by a NUL. Neither unwinds. The
 * cache is QRT_CACHE_DIR, else $XDG_CACHE_HOME/qrt, else ~/.cache/qrt. It may be absent, read-only,
 * damaged or shared with other processes; none of that is an error. */
void *cache_load(const char *key, size_t *size);
void cache_store(const char *key, const void *data, size_t size);

#endif
