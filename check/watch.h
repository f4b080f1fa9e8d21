/* A device that stands between core and a plugin, passes each call on, and observes the plugin.
 *
 * The plugin runs on copies of its inputs and outputs that lie between guard bytes, in its own
 * memory if it has any. A run fails if the plugin has written where it should not. */
#ifndef QRT_CHECK_WATCH_H
#define QRT_CHECK_WATCH_H

#include "core/runtime/devices/registry.h"

#include <stdatomic.h>

typedef enum plugin_call { CALL_NONE, CALL_COMPILE, CALL_BIND, CALL_RUN } plugin_call;

typedef struct watch {
    device device; /* for session_options.sole_device */
    const device *watched;

    /* Allocation number `nth` of the call `starved` fails, once. CALL_RUN stays in force, since a
     * run may never allocate. Set these only while a single thread is running. */
    plugin_call starved;
    size_t nth;
    bool allocation_failed;

    const char *refusal; /* the latest reason given for declining a subject node */
    qrt_error overclaim; /* empty, unless the plugin has claimed a version that it cannot know */
    atomic_bool subject_compiled;
} watch;

watch *watch_create(arena *a, const device *watched);

#endif
