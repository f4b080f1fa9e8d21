/* A driver does not survive fork: its threads are gone, and a call may wait for them for ever. */
#ifndef QRT_RUNTIME_DEVICES_FORK_STUBS_H
#define QRT_RUNTIME_DEVICES_FORK_STUBS_H

#include "qrt/plugin.h"

/* Rewrites the table of a plugin with its own memory, so that nothing reaches the plugin again:
 * what can fail gives QRT_DEVICE, and releases do nothing. */
void install_fork_stubs(qrt_plugin *table);

#endif
