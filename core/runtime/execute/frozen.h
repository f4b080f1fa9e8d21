/* A frozen graph is a graph with the tables that running it needs. It never changes, so all threads
 * and all devices' execution plans can read it at once. */
#ifndef QRT_RUNTIME_EXECUTE_FROZEN_H
#define QRT_RUNTIME_EXECUTE_FROZEN_H

#include "core/graph/graph.h"

typedef struct value_facts {
    const value *storage; /* the value that owns the bytes: this one, or a view's source */
    qrt_dim count;
    size_t resident; /* the resident's number, from 1, or 0; set on inputs and outputs' storages */
    bool late;       /* a storage that gets its memory during the run: see late.h */
} value_facts;

typedef LIST(qrt_dim) dim_id_list;
typedef LIST(dim_check) check_list;

typedef struct node_facts {
    bool shape_only;       /* its results depend only on constants and on the inputs' shapes */
    dim_id_list late_dims; /* the late extents that it uses, besides those that it decides */
    dim_id_list decides;   /* the dims whose `decider` it is, in order */
    const struct frozen_graph **bodies; /* one for each of node_bodies */
} node_facts;

typedef struct frozen_graph {
    const graph *graph;
    size_t dim_count;
    value_facts *values; /* by value id */
    node_facts *nodes;   /* by node id */
    bool *prepares;      /* by node id: the host runs it, to prepare masks or indices */
    int64_t *id_limits;  /* by input; see input_id_limit */
    bool reads_tokens;   /* it has an Attention, so a negative id is taken for a mistake */
    /* Every extent and count that a value has, and the resolved checks. Those with a late extent
     * are listed apart. */
    dim_id_list sizes, late_sizes;
    check_list checks, late_checks;
    const node **decider;     /* by dim id: for a late extent, the last node that it waits for */
    size_t node_count;        /* an upper bound, which includes the bodies' nodes */
    LIST(const node *) packs; /* the Pack nodes */
    uint64_t fingerprint;     /* of the structure, not the weights */
} frozen_graph;

/* With `verbatim`, ids go unchecked and devices are offered every node that they could run. */
frozen_graph *graph_freeze(graph *g, bool verbatim);

static inline const value *storage_of(const frozen_graph *f, const value *v)
{
    return f->values[v->id].storage;
}

static inline size_t resident_number(const frozen_graph *f, const value *v)
{
    return f->values[storage_of(f, v)->id].resident;
}

static inline size_t value_bytes(const frozen_graph *f, const value *v, const int64_t *extents)
{
    return (size_t)extents[f->values[v->id].count] * type_bytes(v->type);
}

/* The number of rows in the smallest embedding table that graph input `index` looks up, or 0 if it
 * is not known to index a table. A session refuses ids outside that table. */
int64_t input_id_limit(const graph *g, size_t index);

/* The symbol for the number of tokens that a Pack node keeps. */
const dim *pack_tokens(const node *pack);

/* Describes a node for a plugin. `buffers`, unless NULL, gives each storage's buffer by id. */
const qrt_node *node_for_plugin(arena *a, const frozen_graph *f, const qrt_plugin *plugin,
                                const node *n, const int32_t *buffers);

#endif
