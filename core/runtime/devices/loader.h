/* Loads one plugin file, and keeps its drivers from changing the host program. */
#ifndef QRT_RUNTIME_DEVICES_LOADER_H
#define QRT_RUNTIME_DEVICES_LOADER_H

#include "core/base/error.h"
#include "qrt/plugin.h"

#include <signal.h>

/* Loads a plugin for the life of the process. An error names the file and the reason. */
qrt_status plugin_load(const char *path, const qrt_plugin **plugin, qrt_error *error);

typedef struct signal_handlers {
    struct sigaction actions[32]; /* the standard signals, by number */
} signal_handlers;

void signal_handlers_save(signal_handlers *saved);

/* Restores the handlers that were replaced by the plugin which holds the address `plugin_code`, or
 * by a library loaded after it. Handlers that the host program has set meanwhile stay. */
void signal_handlers_restore(const signal_handlers *saved, const void *plugin_code);

#endif
