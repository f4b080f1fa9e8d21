/* The cache on disk: QRT_CACHE_DIR, else $XDG_CACHE_HOME/qrt, else ~/.cache/qrt. It may be absent,
 * read-only, damaged or shared with other processes; none of that is an error. */
#ifndef QRT_RUNTIME_DEVICES_CACHE_H
#define QRT_RUNTIME_DEVICES_CACHE_H

#include <stddef.h>

/* As qrt_host's calls of the same names. Loaded data is followed by a NUL. Neither unwinds. */
void *cache_load(const char *key, size_t *size);
void cache_store(const char *key, const void *data, size_t size);

#endif
