/* Which plugin files there are. Never the current directory's, unless QRT_PLUGIN_PATH says so. */
#ifndef QRT_RUNTIME_DEVICES_CATALOG_H
#define QRT_RUNTIME_DEVICES_CATALOG_H

#include "core/base/memory.h"

typedef struct catalog_entry {
    const char *name; /* NULL for a file that no plugins.ini names: the plugin then names itself */
    const char *file;
    LIST(const char *) options; /* key, value, ..., NULL */
} catalog_entry;

typedef struct catalog {
    LIST(catalog_entry) entries;
    LIST(const char *) problems;
} catalog;

/* Those of qrt's own plugins.ini and then, for each folder of QRT_PLUGIN_PATH, those of its
 * plugins.ini or, if it has none, its *.so files. */
qrt_status catalog_read(arena *a, catalog *c, qrt_error *error);

#endif
