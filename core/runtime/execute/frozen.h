/* A graph made ready to run. Nothing in it changes afterwards, so every thread and every device's
 * plan can read it at once. */
#ifndef QRT_RUNTIME_EXECUTE_FROZEN_H
#define QRT_RUNTIME_EXECUTE_FROZEN_H

#include "core/graph/graph.h"

typedef struct value_facts {
    const value *storage; /* whose bytes these are: itself, unless a view made it */
    qrt_dim count;
    size_t resident; /* of an input or an output's storage: which resident it is, from 1; else 0 */
} value_facts;

typedef struct frozen_graph {
    const graph *graph;
    size_t dim_count;
    value_facts *values; /* by value id */
    bool *prepares;      /* by node id: works on masks and indices, which is the host's run_state */
    int64_t *id_limits;  /* by input; see input_id_limit */
    LIST(qrt_dim) sizes; /* every extent and count that a value has */
    LIST(dim_check) checks;   /* resolved */
    LIST(const node *) packs; /* the Pack nodes */
    uint64_t fingerprint;     /* of the structure, not the weights */
} frozen_graph;

/* `verbatim` leaves ids unchecked and offers devices every node that they could run. */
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

/* A node as plugins see it. `buffers` gives the buffer of each storage by value id, or is NULL. */
const qrt_node *node_for_plugin(arena *a, const frozen_graph *f, const node *n,
                                const int32_t *buffers);

#endif
