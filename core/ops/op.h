/* The op table. A row holds an op's signature, its shape rule and its reference kernel, which
 * serves constant folding, the REFERENCE device and the checking of plugins.
 *
 * Linear, Conv and Attention nodes always have all their input slots. No plugin sees these ops:
 *
 *   Dims() -> the attribute `values` (dims), as a tensor of type `to` and of fixed `shape`.
 *
 *   RandomKey() -> an int64 scalar for Random, which is new each time that the node runs. It
 *       follows from the run's noise_source and the float attribute `seed`, if there is one.
 *
 *   Pack(key_bias [B, S], needed...)
 *           -> rows [1, T], positions [1, T], offsets [B + 1], slots [B, S]
 *       Drops padding: the tokens whose bias is at least 1e4 below the greatest in their sample,
 *       unless a `needed` lists them as b * S + s (int32, any shape) or gives them a weight other
 *       than 0 (FP32, B * S elements). For each kept token, `rows` holds b * S + s and `positions`
 *       holds s. `slots` is the inverse of `rows`, with -1 for a dropped token. The outputs are
 *       int32. T is the symbol in the attribute `tokens`: the executor sets it to B * S to run this
 *       node, and to offsets[B] afterwards.
 *
 * Plugins decline these two, which they do not know:
 *
 *   Broadcast(x, shape) -> Expand(x, shape), where a varying extent of x may be 1 in one request
 * and that of `shape` in the next. In every other op, only a constant extent of 1 is repeated.
 *
 *   Default(x) -> the constant x, hidden from the passes. It stands for the optional input that the
 *       attribute `index` picks among the graph's `defaults`, in a graph that will be written. */
#ifndef QRT_OPS_OP_H
#define QRT_OPS_OP_H

#include "core/graph/graph.h"

#define MASKED_BIAS (-1e4F)
#define ONNX_EPSILON 1e-5F /* the default `epsilon` of ONNX's normalization ops */

/* Where a run's random numbers come from. With `seeded`, they follow from `seed` alone. Otherwise a
 * node with a seed of its own combines it with `run`, and any other node asks the system. */
typedef struct noise_source {
    bool seeded;
    uint64_t seed;
    uint64_t run;  /* how many runs the session started before this one */
    uint64_t keys; /* how many keys this run has drawn */
} noise_source;

typedef struct kernel_call {
    const node *node;
    const tensor *inputs;   /* one for each slot, aligned; type 0 where absent */
    const tensor *outputs;  /* allocated with the inferred shapes; may have no elements */
    const int64_t *extents; /* by dim id; NULL when folding, where every dim is constant */
    qrt_error *error;
    noise_source *noise; /* NULL outside a run */
} kernel_call;

struct sizing_call;

enum op_trait {
    TRAIT_RANDOM = 16,     /* differs from run to run, so it is never folded, merged or hoisted */
    TRAIT_ELEMENTWISE = 1, /* an output element depends on that element of each broadcast input */
    TRAIT_VIEW = 2,        /* the output is input 0's bytes under another shape */
    TRAIT_OWN = 4          /* qrt's own op or own form of an op; not read from files as it is */
};

typedef struct op_row {
    const char *name; /* ONNX's */
    unsigned traits;
    int min_inputs, max_inputs; /* the first min_inputs must be present */
    int max_outputs;
    const char *attributes; /* the accepted names, separated by spaces; NULL for none */
    /* The shape rule. Sets each output's type, shape and, where it can, elements (elements.h).
     * Validates inputs and attributes, so that `run` is safe for all extents that pass the recorded
     * dim checks. May run again on the same node. The caller adds the node's name to an error. */
    qrt_status (*infer)(graph *g, node *n, qrt_error *error);
    /* The reference kernel: single-threaded, no allocation. Fails on bad data, such as an index. */
    qrt_status (*run)(const kernel_call *call);
    /* The lowest version of the op that expresses the node, as plugin.h defines the versions.
     * NULL for an op that has only version 1. */
    uint32_t (*version)(const node *n);

    /* For the ops of math/unary.c: the types that the op takes, and its function of an element. */
    const struct unary *unary;

    /* In place of `run`, for an op whose output shapes depend on data: see dynamic/sizing.h. */
    qrt_status (*size_and_run)(const struct sizing_call *call);
} op_row;

const op_row *op_row_of(op_id op);

/* The ONNX op of that name, or OP_COUNT. */
op_id op_find(const char *name);

static inline uint32_t node_version(const node *n)
{
    const op_row *row = op_row_of(n->op);
    return row->version ? row->version(n) : 1;
}

static inline bool op_has(op_id op, enum op_trait trait)
{
    return (op_row_of(op)->traits & trait) != 0;
}

/* Whether the op does many operations for each element that it reads. */
static inline bool op_is_product(op_id op)
{
    return op == OP_LINEAR || op == OP_CONV || op == OP_ATTENTION || op == OP_CACHED_ATTENTION ||
           op == OP_MATMUL || op == OP_GEMM || op == OP_RECURRENCE;
}

static inline bool op_has_window(op_id op)
{
    return op == OP_CONV || op == OP_MAX_POOL || op == OP_AVERAGE_POOL;
}

/* The axis of a Transpose's input that becomes `axis` of its output. */
int64_t transpose_source(const node *n, int axis);

/* Applies the arithmetic or comparison node `n` to one pair of elements. */
double binary_real(const node *n, double a, double b);

/* Checks the node against its row, runs its shape rule, and checks the sizes that come out. */
qrt_status node_infer(graph *g, node *n, qrt_error *error);

/* Infers every node, repeating until a pass neither substitutes nor bounds any symbol. */
qrt_status graph_infer(graph *g, qrt_error *error);

#endif
