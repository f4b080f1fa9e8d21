/* Loads one plugin file, and keeps its drivers from changing the host program. */
#ifndef QRT_RUNTIME_DEVICES_LOADER_H
#define QRT_RUNTIME_DEVICES_LOADER_H

#include "core/base/error.h"
#include "qrt/plugin.h"

#include <signal.h>

/* The plugin stays loaded for good. The error names the file and why it is no plugin. */
qrt_status plugin_load(const char *path, const qrt_plugin **plugin, qrt_error *error);

typedef struct signal_handlers {
    struct sigaction actions[32]; /* the standard signals, by number */
} signal_handlers;

void signal_handlers_save(signal_handlers *saved);

/* Puts back the handlers that `plugin`, or a library loaded after it, has replaced. Those that the
 * host program has set meanwhile stay. */
void signal_handlers_restore(const signal_handlers *saved, const void *plugin_code);

#endif
