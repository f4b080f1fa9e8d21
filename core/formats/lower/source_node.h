/* A source node is a node as a model file gives it. A lowering is a function that rewrites one as
 * the graph's ops. The ONNX and OpenVINO readers share both.
 *
 * After a failure the builder returns scalar placeholders. So a lowering either takes extents from
 * its inputs, after checking their ranks, or calls source_ok before it reads a built value's
 * shape. */
#ifndef QRT_FORMATS_LOWER_SOURCE_NODE_H
#define QRT_FORMATS_LOWER_SOURCE_NODE_H

#include "core/ops/builder.h"
#include "core/ops/rule.h"

#include <limits.h>

typedef LIST(attribute) attribute_list;

typedef struct lowered_op lowered_op;

typedef struct source_node {
    builder builder;
    arena *scratch;
    /* Another format's lowering, which may leave attributes unread; NULL for an ONNX op. */
    const lowered_op *row;
    int64_t opset;
    const char *op; /* prefixed with its domain, unless that is ONNX's */
    const char *name;
    LIST(value *) inputs;
    attribute_list attributes; /* those not yet read; in an ONNX op, any left over is an error */
    size_t output_count;
    value **outputs;
} source_node;

struct lowered_op {
    const char *name;
    int min_inputs, max_inputs; /* the first min_inputs must be present */
    int max_outputs;
    /* Returns output 0, and sets any further outputs with source_set_output. */
    value *(*lower)(source_node *src);
    const char *limits; /* for docs/operators.md, or NULL */
};

#define MICROSOFT "com.microsoft."
#define ONNX_ML "ai.onnx.ml."

/* One family of lowerings for each file. Each array ends in a row with no name. */
extern const lowered_op basic_ops[], math_ops[], indexing_ops[], einsum_ops[], norm_ops[],
    attention_ops[], quantized_ops[], spatial_ops[], fused_ops[], recurrent_ops[];
extern const lowered_op random_ops[], sampling_ops[], signal_ops[], bit_ops[], grid_ops[],
    patch_ops[], series_ops[], feature_ops[], loss_ops[], predictor_ops[];

/* ---- canonical.c ---- */

/* The families above, NULL-terminated. */
extern const lowered_op *const lowered_families[];

/* NULL if none of the NULL-terminated families has it. */
const lowered_op *find_lowered(const lowered_op *const *families, const char *op);

bool is_known_op(const char *op);

/* Appends the graph nodes for a source node, as its opset defines it, and sets its outputs to new
 * values. A failure's message starts with the model's path. */
qrt_status add_source_node(const source_node *src);

/* Builds any known ONNX op, lowered or not, as the newest opset defines it. Returns output 0. */
value *build_onnx(builder *b, const char *op, const attribute *attributes, value *const *inputs,
                  int input_count);

/* build_onnx, passing on all of the source node's unread attributes. */
value *source_delegate(source_node *src, const char *op, value *const *inputs, int input_count);

/* ---- spatial.c and transposed_conv.c ---- */

/* The lowering for a Resize that is not in the graph's form; otherwise NULL. */
const lowered_op *resize_lowering(const source_node *src);

value *lower_transposed_conv(source_node *src);

/* ---- attention.c ---- */

/* softmax(q k' scale + mask) v over the last two axes. The other axes broadcast, and so does
 * `mask`, which may be NULL or bool. A `scale` of 0 is 1 / sqrt(depth). */
value *source_attention(source_node *src, value *q, value *k, value *v, value *mask, double scale,
                        bool causal);

/* ---- tensor/computed_axes.c and tensor/blocks.c ---- */

/* The lowering for an `op` whose axes are not constants; otherwise NULL. It needs a builder that
 * `measures`. */
const lowered_op *computed_axes_lowering(const source_node *src, op_id op);

/* The lowering for a QuantizeLinear or DequantizeLinear that has blocks; otherwise NULL. */
const lowered_op *block_lowering(const source_node *src);

/* ---- random.c ---- */

/* FP32 numbers that are standard normal, or uniform in [0, 1). Reads the attribute `seed`. */
value *source_random(source_node *src, bool normal, value *shape);

/* ---- recurrent.c ---- */

/* Reads the attribute `activations`, as names in ONNX's spelling with commas between them. Returns
 * NULL if it is absent or lists the defaults. */
const char *source_activations(source_node *src, op_id op);

/* Builds RNN, GRU or LSTM from RECURRENT_INPUTS inputs and sets the source node's outputs. If the
 * input and states are batch-first, `batch_first` is output 0's permutation; otherwise it is
 * NULL. */
value *build_recurrent(source_node *src, op_id op, const attribute *attributes, value *const *given,
                       const int64_t *batch_first);

/* ---- refold_shapes.c ---- */

/* Infers every shape again, and constant-folds the nodes whose results are small. */
qrt_status refold_shapes(graph *g, qrt_error *error);

/* refold_shapes for just the nearby small values that feed the source node; often enough. */
void refold_inputs(const source_node *src);

/* ---- source_node.c ---- */

static inline bool source_ok(const source_node *src)
{
    return src->builder.status == QRT_OK;
}

static inline value *source_input(const source_node *src, size_t slot)
{
    return slot < src->inputs.count ? src->inputs.items[slot] : NULL;
}

/* One of the first min_inputs inputs, which are never NULL when a lowering is called. */
static inline value *source_required(const source_node *src, size_t slot)
{
    return src->inputs.items[slot];
}

/* Records a failure, unless one is already recorded, and returns a placeholder. */
value *source_fail(source_node *src, qrt_status status, const char *format, ...) PRINTF_LIKE(3);

/* These record a failure unless `status` is QRT_OK, or `v` is NULL or has a rank in range, or is
 * NULL or of a float type. They return source_ok. */
bool source_check(source_node *src, qrt_status status, const qrt_error *why);
bool source_rank(source_node *src, const value *v, int min, int max);
bool source_floats(source_node *src, const value *v);

/* These fail as unsupported if the input is present, or if the attribute is not 0. */
void source_refuse_input(source_node *src, size_t slot, const char *what);
void source_refuse_flag(source_node *src, const char *name);

/* These read and remove an attribute, failing if its kind is wrong. Absent, `name` is NULL. */
attribute source_take(source_node *src, const char *name, attribute_kind kind);
int64_t source_int(source_node *src, const char *name, int64_t absent);
float source_float(source_node *src, const char *name, float absent);
const char *source_text(source_node *src, const char *name, const char *absent);
void source_ignore(source_node *src, const char *name);

/* Hands over all unread attributes, for a node whose shape rule validates them. */
const attribute *source_take_rest(source_node *src);

/* Finds an attribute and leaves it unread; NULL if it is absent. */
attribute *source_peek(const source_node *src, const char *name);

/* `axis`, counted from the front; 0 after a failure. */
int source_checked_axis(source_node *src, int64_t axis, int rank);

/* The attribute `axis`, counted from the front; 0 after a failure. */
int source_axis(source_node *src, int64_t absent, int rank);

/* The extent of an existing axis. Fails, returning 1, unless it is fixed and above 0. */
int64_t source_extent(source_node *src, const value *v, int axis);

/* The elements of a required input that lists from `least` to `most` extents. After a failure, the
 * rank is 0. */
dim_shape source_shape(source_node *src, size_t slot, int least, int most);

/* Casts `x` to the element type in the attribute `name`. */
value *source_cast(source_node *src, value *x, const char *name, qrt_type absent);

/* Does nothing if the node has no such output. */
void source_set_output(source_node *src, size_t slot, value *v);

/* Returns the builder, set to name new nodes "<node>/<role>", or "<node>" if `role` is NULL. */
builder *source_part(source_node *src, const char *role);

/* ---- Small subgraphs that lowerings share ---- */

/* A scalar of the type that `like` has. */
value *number_like(builder *b, const value *like, double number);

/* The int64 range [0, count), shaped [count, 1, ...] with `trailing` axes of 1. */
value *build_positions(builder *b, const dim *count, int trailing);

value *build_slice(builder *b, value *x, int axis, const dim *start, const dim *end);

/* These add an axis of 1, and remove one. */
value *with_axis(builder *b, value *x, int64_t axis);
value *without_axis(builder *b, value *x, int64_t axis);

/* Reverses the order along axis 0. */
value *build_reversed(builder *b, value *x);

/* Reshapes a vector so that it broadcasts along `axis` of a tensor of `rank`. */
value *along_axis(builder *b, value *vector, int axis, int rank);

/* `x` * `factor`, or `x` if that is 1. */
value *times(builder *b, value *x, double factor);

value *offset_by(builder *b, value *x, double number);

/* `x` + `y`, or `x` if `y` is NULL. */
value *plus(builder *b, value *x, value *y);

#endif
