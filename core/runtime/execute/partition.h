/* Decides which device runs each node, and in what order. */
#ifndef QRT_RUNTIME_EXECUTE_PARTITION_H
#define QRT_RUNTIME_EXECUTE_PARTITION_H

#include "core/runtime/devices/registry.h"
#include "core/runtime/execute/frozen.h"

/* Nodes that one device runs together. Views belong to no stage, since nothing runs them. */
typedef struct stage {
    const device *device;
    LIST(const node *) nodes;
} stage;
typedef LIST(stage) stage_list;

/* Gives `first` the nodes that it claims. With `use_cpu`, the CPU plugin is opened in `a` and
 * offered the others. REFERENCE gets the rest. The stages can run in order, and none is empty. */
stage_list partition_graph(arena *a, const frozen_graph *f, const device *first, bool use_cpu);

static inline bool has_own_memory(const device *d)
{
    return d->plugin && d->plugin->alloc;
}

#endif
