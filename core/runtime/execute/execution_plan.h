/* An execution plan is a graph compiled for one device and its fallbacks: the steps to run, and
 * where each tensor lives between them. Immutable, and shared by all of a session's streams. */
#ifndef QRT_RUNTIME_EXECUTE_EXECUTION_PLAN_H
#define QRT_RUNTIME_EXECUTE_EXECUTION_PLAN_H

#include "core/runtime/devices/registry.h"
#include "core/runtime/execute/constants.h"

typedef LIST(const value *) value_list;

typedef struct late_place {
    size_t space;
    const value *storage;
} late_place;

/* One partition on a plugin, or one node on REFERENCE. Its lists hold storages, never views. */
typedef struct step {
    const device *device;
    const node *const *nodes;
    size_t node_count;

    void *program;
    size_t space;        /* the index of the space that holds `boundary` */
    value_list boundary; /* the partition's inputs, then its outputs */
    size_t input_count;
    value_list uploads, downloads;
    LIST(paged_table) paged_tables;

    value_list resident_reads, resident_writes;

    const tensor *constants; /* on REFERENCE: aligned constants, by input slot */

    /* See late.h. A partition with late extents is bound when the run reaches it. */
    dim_id_list late_dims;
    LIST(late_place) late_places; /* get their memory before the step */
    /* What can be evaluated and checked once this step has decided its extents. */
    dim_id_list decides, sizes;
    check_list checks;
    value_list large_tensors;
    const struct execution_plan **bodies; /* one for each of node_bodies */
} step;

/* The host's memory, which is space 0, or a device's own. Each is a single allocation, apart from
 * its late storages, whose blocks are empty. */
typedef struct space {
    const device *device; /* NULL for the host */
    value_list values;
    LIST(qrt_block) blocks; /* their lifetimes, in steps */
    size_t *block_of;       /* by value id: the index in both lists plus 1, or 0 */
} space;

typedef struct execution_plan {
    const frozen_graph *frozen;
    const device *device;
    LIST(step) steps;
    size_t shape_only_steps; /* the first steps, which are skipped while the shapes stay the same */
    LIST(space) spaces;
    size_t node_count;    /* over all steps */
    size_t widest;        /* the most tensors that one step touches */
    const char *slow_ops; /* names the ops that the device left to REFERENCE */
} execution_plan;

/* The programs are released with `a`. See partition_graph for `use_cpu`. */
qrt_status execution_plan_compile(arena *a, const frozen_graph *f, const device *d, bool use_cpu,
                                  qrt_team *team, const execution_plan **compiled,
                                  qrt_error *error);

/* Nodes that one device runs together. Views belong to no stage, since nothing runs them. */
typedef struct plan_stage {
    const device *device;
    LIST(const node *) nodes;
    bool shape_only; /* these stages come first */
} plan_stage;
typedef LIST(plan_stage) stage_list;

/* Decides which device runs each node, and in what order. Gives `first` the nodes that it claims.
 * With `use_cpu`, the CPU plugin is opened in `a` and offered the others. REFERENCE gets the rest.
 * The stages can run in order, and none is empty. */
stage_list partition_graph(arena *a, const frozen_graph *f, const device *first, bool use_cpu);

static inline bool has_own_memory(const device *d)
{
    return d->plugin && d->plugin->alloc;
}

#endif
