/* Lists the plugin files. The current directory is searched only if QRT_PLUGIN_PATH names it. */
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

/* Lists the plugins in qrt's own plugins.ini, then those in each folder of QRT_PLUGIN_PATH: the
 * entries of that folder's plugins.ini or, if it has none, its *.so files. */
qrt_status catalog_read(arena *a, catalog *c, qrt_error *error);

#endif
