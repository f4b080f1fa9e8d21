/* Lists and loads the plugin files, and keeps their drivers from changing the host program. */
#ifndef QRT_RUNTIME_DEVICES_LOADER_H
#define QRT_RUNTIME_DEVICES_LOADER_H

#include "core/base/error.h"
#include "core/base/memory.h"
#include "qrt/plugin.h"

#include <signal.h>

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
 * entries of that folder's plugins.ini or, if it has none, its *.so files. The current directory is
 * searched only if QRT_PLUGIN_PATH names it. */
qrt_status catalog_read(arena *a, catalog *c, qrt_error *error);

/* Loads a plugin for the life of the process. An error names the file and the reason. */
qrt_status plugin_load(const char *path, const qrt_plugin **plugin, qrt_error *error);

typedef struct signal_handlers {
    struct sigaction actions[32]; /* the standard signals, by number */
} signal_handlers;

void signal_handlers_save(signal_handlers *saved);

/* Restores the handlers that were replaced by the plugin which holds the address `plugin_code`, or
 * by a library loaded after it. Handlers that the host program has set meanwhile stay. */
void signal_handlers_restore(const signal_handlers *saved, const void *plugin_code);

/* A driver does not survive fork: its threads are gone, and a call may wait for them for ever. This
 * replaces a plugin's calls with fork stubs, so that a child never reaches its driver. Calls that
 * can fail give QRT_DEVICE, and releases do nothing. For plugins with their own memory. */
void install_fork_stubs(qrt_plugin *table);

#endif
