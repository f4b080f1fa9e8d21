/* A driver does not survive fork: its threads are gone, and a call may wait for them for ever. */
#ifndef QRT_RUNTIME_DEVICES_FORK_STUBS_H
#define QRT_RUNTIME_DEVICES_FORK_STUBS_H

#include "qrt/plugin.h"

/* Replaces a plugin's calls with fork stubs, so that a child never reaches its driver. Calls that
 * can fail give QRT_DEVICE, and releases do nothing. For plugins with their own memory. */
void install_fork_stubs(qrt_plugin *table);

#endif
