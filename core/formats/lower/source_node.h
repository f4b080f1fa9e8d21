/* A node on its way into the graph, and the ops that are spelled in the graph's as they are read.
 *
 * A failure sticks in the builder, and what is built after it is a scalar placeholder. So a
 * lowering takes extents from its inputs, whose ranks it has checked, or asks source_ok first. */
#ifndef QRT_FORMATS_LOWER_SOURCE_NODE_H
#define QRT_FORMATS_LOWER_SOURCE_NODE_H

#include "core/ops/builder.h"

#include <limits.h>

typedef LIST(attribute) attribute_list;

typedef struct lowered_op lowered_op;

typedef struct source_node {
    builder builder;
    arena *scratch;
    /* NULL for an ONNX op. With another format's row, attributes may be left over. */
    const lowered_op *row;
    int64_t opset;
    const char *op; /* with its domain before it, unless that is ONNX's */
    const char *name;
    LIST(value *) inputs;
    attribute_list attributes; /* those not yet taken; one that is left over is an error */
    size_t output_count;
    value **outputs;
} source_node;

struct lowered_op {
    const char *name;
    int min_inputs, max_inputs; /* the first min_inputs must be present */
    int max_outputs;
    /* Returns output 0, and sets the others that the node has. */
    value *(*lower)(source_node *d);
    const char *limits; /* for docs/operators.md, or NULL */
};

#define MICROSOFT "com.microsoft."

/* Each ends in a row with no name. */
extern const lowered_op basic_ops[], math_ops[], indexing_ops[], einsum_ops[], norm_ops[],
    attention_ops[], quantized_ops[], spatial_ops[], fused_ops[], recurrent_ops[];

/* ---- canonical.c ---- */

/* The families above, NULL-terminated. */
extern const lowered_op *const lowered_families[];

/* NULL if none of the NULL-terminated families has it. */
const lowered_op *find_lowered(const lowered_op *const *families, const char *op);

bool is_known_op(const char *op);

/* Appends what the draft's op, which is known, means in its opset, and fills its outputs with
 * values of their own. A failure's message starts with the graph's source. */
qrt_status add_source_node(const source_node *d);

/* Output 0 of a known op in the newest opset. */
value *build_onnx(builder *b, const char *op, const attribute *attributes, value *const *inputs,
                  int input_count);

/* The same, with all the attributes that the draft has left. */
value *source_delegate(source_node *d, const char *op, value *const *inputs, int input_count);

/* ---- spatial.c and transposed_conv.c ---- */

/* For a Resize that is not in the graph's form; else NULL. */
const lowered_op *resize_lowering(const source_node *d);

value *lower_transposed_conv(source_node *d);

/* ---- recurrent.c ---- */

/* Takes the attribute `activations`, and fails unless they are those that `op` has without it. */
void source_default_activations(source_node *d, op_id op);

/* Sets the draft's outputs, from RECURRENT_INPUTS inputs. Unless `batch_first` is NULL, the input
 * and the states have the batch first, and it is the permutation of the first output. */
value *build_recurrent(source_node *d, op_id op, const attribute *attributes, value *const *given,
                       const int64_t *batch_first);

/* ---- settle.c ---- */

/* Infers every shape again, and turns small results of constants into constants. */
qrt_status refold_shapes(graph *g, qrt_error *error);

/* The same for the few small values that the draft's inputs come from, which is often enough. */
void refold_inputs(const source_node *d);

/* ---- draft.c ---- */

static inline bool source_ok(const source_node *d)
{
    return d->builder.status == QRT_OK;
}

static inline value *source_input(const source_node *d, size_t slot)
{
    return slot < d->inputs.count ? d->inputs.items[slot] : NULL;
}

/* One of the row's first min_inputs, which are present before a lowering is called. */
static inline value *source_required(const source_node *d, size_t slot)
{
    return d->inputs.items[slot];
}

/* Fails, unless the draft already has, and returns a placeholder. */
value *source_fail(source_node *d, qrt_status status, const char *format, ...) PRINTF_LIKE(3);

/* Each fails the draft unless its condition holds, and returns source_ok. They accept NULL. */
bool source_rank(source_node *d, const value *v, int min, int max);
bool source_floats(source_node *d, const value *v);

/* Fails if the input is present, or the attribute is not 0. */
void source_refuse_input(source_node *d, size_t slot, const char *what);
void source_refuse_flag(source_node *d, const char *name);

/* These take an attribute out of the draft. An absent one has no name; one of another kind fails.
 */
attribute source_take(source_node *d, const char *name, attribute_kind kind);
int64_t source_int(source_node *d, const char *name, int64_t absent);
float source_float(source_node *d, const char *name, float absent);
const char *source_text(source_node *d, const char *name, const char *absent);
void source_ignore(source_node *d, const char *name);

/* The attribute `axis`, counted from the front; 0 after a failure. */
int source_axis(source_node *d, int64_t absent, int rank);

/* The extent of an axis that exists, which must be fixed and above 0; 1 after a failure. */
int64_t source_extent(source_node *d, const value *v, int axis);

/* Does nothing if the node has no such output. */
void source_set_output(source_node *d, size_t slot, value *v);

/* The builder, set to name its nodes "<node>/<role>", or as the node if `role` is NULL. */
builder *source_part(source_node *d, const char *role);

/* ---- Spellings that lowerings share ---- */

/* A scalar of the type that `like` has. */
value *number_like(builder *b, const value *like, double number);

value *build_cast(builder *b, value *x, qrt_type type);

/* 0, 1, ... below `count`, as int64, with `trailing` axes of 1 after that one. */
value *build_positions(builder *b, const dim *count, int trailing);

value *build_slice(builder *b, value *x, int axis, const dim *start, const dim *end);

/* A vector shaped to follow `axis` of a tensor of `rank`. */
value *along_axis(builder *b, value *vector, int axis, int rank);

/* `x` + `y`, or `x` if `y` is NULL. */
value *plus(builder *b, value *x, value *y);

#endif
