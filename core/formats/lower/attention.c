/* Lowers ONNX's and ONNX Runtime's attention ops to the plain ops that an exporter would write. The
 * fusion pass then decides what becomes qrt's Attention, whatever the types, caches and masks. */
#include "core/formats/lower/source_node.h"
#include "core/graph/assumptions.h"
#include "core/ops/nn/heads.h"

#include <float.h>
#include <math.h>

enum { BATCH, HEADS, ROWS, DEPTH, MAX_BIASES = 3 };
enum { SCALED, CAPPED, BIASED, NORMALIZED, SCORE_STAGES };

/* q, k and v are [batch, heads, rows, depth]. Only source_attention gives them other ranks. */
typedef struct attention {
    value *q, *k, *v;
    double scale; /* 0 for the default, 1 / sqrt(depth) */
    double softcap;
    value *biases[MAX_BIASES]; /* any may be NULL */
    bool may_mask_all; /* a query may have every key at minus infinity; it then gives zeros */
    bool shows_scores; /* as output 3 */
    int64_t shown_stage;
} attention;

static value *split_heads(source_node *src, value *x, int64_t heads)
{
    if (!source_rank(src, x, 3, 3))
        return x;
    if (heads < 1 || source_extent(src, x, 2) % heads != 0)
        return source_fail(src, QRT_INVALID, "\"%s\" does not divide into %lld heads", x->name,
                           (long long)heads);
    return heads_split(&src->builder, x, heads);
}

/* Grouped-query attention: repeats each key or value head for the query heads that share it. */
static value *share_heads(builder *b, value *x, const value *q)
{
    const dim *heads = q->shape[HEADS];
    if (x->rank != HEADS_RANK || q->rank != HEADS_RANK || x->shape[HEADS] == heads ||
        dim_is(heads, 1))
        return x;
    const dim *repeated[] = {x->shape[BATCH], x->shape[HEADS], dim_div(heads, x->shape[HEADS]),
                             x->shape[ROWS], x->shape[DEPTH]};
    const dim *shape[] = {x->shape[BATCH], heads, x->shape[ROWS], x->shape[DEPTH]};
    x = BUILD(b, OP_UNSQUEEZE, x, graph_int64s(b->graph, (int64_t[]){2}, 1));
    x = BUILD(b, OP_EXPAND, x, build_dims(b, repeated, COUNT_OF(repeated)));
    return build_reshape(b, x, shape, HEADS_RANK);
}

static value *attend(source_node *src, const attention *a)
{
    builder *b = source_part(src, NULL);
    if (!source_ok(src))
        return a->q;
    double scale =
        a->scale != 0 ? a->scale : 1 / sqrt((double)source_extent(src, a->q, a->q->rank - 1));
    value *k = share_heads(b, a->k, a->q);
    value *v = share_heads(b, a->v, a->q);
    value *scores = BUILD(b, OP_MATMUL, a->q, build_move_axis(b, k, k->rank - 1, k->rank - 2));
    scores = BUILD(b, OP_MUL, scores, number_like(b, scores, scale));
    value *stages[SCORE_STAGES] = {[SCALED] = scores};
    if (a->softcap > 0) {
        value *cap = number_like(b, scores, a->softcap);
        scores = BUILD(b, OP_MUL, BUILD(b, OP_TANH, BUILD(b, OP_DIV, scores, cap)), cap);
    }
    stages[CAPPED] = scores;
    for (int i = 0; i < MAX_BIASES; i++)
        if (source_rank(src, a->biases[i], 0, scores->rank))
            scores = plus(b, scores, a->biases[i]);
    value *weights = BUILD(b, OP_SOFTMAX, scores);
    if (a->may_mask_all)
        weights =
            BUILD(b, OP_WHERE, BUILD(b, OP_IS_NAN, weights), number_like(b, scores, 0), weights);
    stages[BIASED] = scores;
    stages[NORMALIZED] = weights;
    if (a->shows_scores)
        source_set_output(src, 3, stages[a->shown_stage]);
    return BUILD(b, OP_MATMUL, weights, v);
}

static value *bias_of(builder *b, const attention *a, value *open, double masked)
{
    return BUILD(b, OP_WHERE, open, number_like(b, a->q, 0), number_like(b, a->q, masked));
}

/* How far each key lies after each query, when the first query is at position `offset`. */
static value *key_distances(builder *b, const attention *a, value *offset)
{
    value *queries = plus(b, build_positions(b, a->q->shape[a->q->rank - 2], 1), offset);
    return BUILD(b, OP_SUB, build_positions(b, a->k->shape[a->k->rank - 2], 0), queries);
}

static value *causal_bias(builder *b, const attention *a, value *offset, double masked)
{
    value *zero = graph_scalar(b->graph, QRT_I64, 0);
    return bias_of(b, a, BUILD(b, OP_LESS_OR_EQUAL, key_distances(b, a, offset), zero), masked);
}

static value *as_bias(builder *b, const attention *a, value *mask)
{
    return mask->type == QRT_BOOL ? bias_of(b, a, mask, -INFINITY)
                                  : build_cast(b, mask, a->q->type);
}

value *source_attention(source_node *src, value *q, value *k, value *v, value *mask, double scale,
                        bool causal)
{
    builder *b = &src->builder;
    attention a = {q, k, v, scale, .may_mask_all = mask != NULL};
    a.biases[0] = mask ? as_bias(b, &a, mask) : NULL;
    a.biases[1] = causal ? causal_bias(b, &a, NULL, -INFINITY) : NULL;
    return attend(src, &a);
}

/* Whether each key is among the first `lengths` of its sample, as [batch, 1, 1, keys]. */
static value *within_lengths(builder *b, const attention *a, value *lengths)
{
    value *open = BUILD(b, OP_LESS, build_positions(b, a->k->shape[ROWS], 0),
                        along_axis(b, build_cast(b, lengths, QRT_I64), 0, 2));
    return BUILD(b, OP_UNSQUEEZE, open, graph_int64s(b->graph, (int64_t[]){1, 2}, 2));
}

/* Puts the cached keys and values before the new ones, and makes them outputs 1 and 2. Returns the
 * position of the first query, or NULL for 0. */
static value *join_past(source_node *src, attention *a, value *keys, value *values)
{
    builder *b = &src->builder;
    value *offset = NULL;
    if (!keys != !values)
        source_fail(src, QRT_INVALID, "needs past keys and past values together");
    if (keys && values && source_rank(src, keys, HEADS_RANK, HEADS_RANK)) {
        offset = build_dim(b, keys->shape[ROWS], QRT_I64);
        a->k = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", ROWS)), keys, a->k);
        a->v = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", ROWS)), values, a->v);
    }
    source_set_output(src, 1, a->k);
    source_set_output(src, 2, a->v);
    return offset;
}

/* ---- ONNX's ---- */

static value *window_bias(source_node *src, const attention *a, value *offset)
{
    builder *b = &src->builder;
    int64_t before = source_int(src, "left_window_size", -1);
    int64_t after = source_int(src, "right_window_size", -1);
    if (source_int(src, "is_causal", 0))
        after = 0;
    if (before < 0 && after < 0)
        return NULL;
    value *distances = key_distances(b, a, offset), *open = NULL;
    if (after >= 0)
        open = BUILD(b, OP_LESS_OR_EQUAL, distances, graph_int64s(b->graph, &after, 1));
    if (before >= 0) {
        value *near = BUILD(b, OP_GREATER_OR_EQUAL, distances,
                            graph_int64s(b->graph, (int64_t[]){-before}, 1));
        open = open ? BUILD(b, OP_AND, open, near) : near;
    }
    return bias_of(b, a, open, -INFINITY);
}

/* Turns a mask into an additive bias. If it is too short, the remaining keys are masked. */
static value *mask_bias(source_node *src, const attention *a, value *mask)
{
    builder *b = &src->builder;
    if (!mask || !source_rank(src, mask, 1, HEADS_RANK))
        return NULL;
    int last = mask->rank - 1;
    int64_t width = dim_fixed(mask->shape[last]), keys = dim_fixed(a->k->shape[ROWS]);
    value *bias = as_bias(b, a, mask);
    if (width < 0 || width >= keys)
        return bias;
    int64_t pads[2 * HEADS_RANK] = {0};
    pads[mask->rank + last] = keys - width;
    return BUILD(b, OP_PAD, bias, graph_int64s(b->graph, pads, 2 * mask->rank),
                 number_like(b, bias, -INFINITY));
}

static value *lower_onnx_attention(source_node *src)
{
    enum { Q, K, V, MASK, PAST_KEYS, PAST_VALUES, LENGTHS };
    builder *b = &src->builder;
    attention a = {source_required(src, Q), source_required(src, K), source_required(src, V),
                   .scale = source_float(src, "scale", 0),
                   .softcap = source_float(src, "softcap", 0)};
    int64_t heads = source_int(src, "q_num_heads", 0),
            key_heads = source_int(src, "kv_num_heads", 0);
    source_ignore(src, "softmax_precision");
    a.shows_scores = true;
    a.shown_stage = source_int(src, "qk_matmul_output_mode", SCALED);
    if (a.shown_stage < 0 || a.shown_stage >= SCORE_STAGES)
        return source_fail(src, QRT_INVALID, "qk_matmul_output_mode must be from 0 to 3");
    bool joined = a.q->rank == 3;
    value **operands[] = {&a.q, &a.k, &a.v};
    for (int i = Q; i <= V; i++) {
        if (joined)
            *operands[i] = split_heads(src, *operands[i], i == Q ? heads : key_heads);
        source_rank(src, *operands[i], HEADS_RANK, HEADS_RANK);
    }
    value *offset =
        join_past(src, &a, source_input(src, PAST_KEYS), source_input(src, PAST_VALUES));
    value *lengths = source_input(src, LENGTHS);
    if (!source_ok(src))
        return a.q;
    if (lengths) {
        a.biases[0] = bias_of(b, &a, within_lengths(b, &a, lengths), -INFINITY);
        offset = BUILD(b, OP_SUB, along_axis(b, lengths, BATCH, HEADS_RANK),
                       build_dim(b, a.q->shape[ROWS], QRT_I64));
    }
    a.biases[1] = mask_bias(src, &a, source_input(src, MASK));
    a.biases[2] = window_bias(src, &a, offset);
    a.may_mask_all = a.biases[0] || a.biases[1] || a.biases[2];
    value *y = attend(src, &a);
    return joined ? heads_join(&src->builder, y) : y;
}

/* [batch, 1, rows, half], from a table by position or from [batch, rows, half]. */
static value *rotation_factors(source_node *src, value *cache, value *positions)
{
    builder *b = &src->builder;
    value *rows = positions ? BUILD(b, OP_GATHER, cache, positions) : cache;
    source_rank(src, rows, 3, 3);
    return BUILD(b, OP_UNSQUEEZE, rows, graph_int64s(b->graph, (int64_t[]){HEADS}, 1));
}

/* Rotates pairs on the last axis: neighbours if `interleaved`, else one element from each half. */
static value *rotate(builder *b, value *x, value *cosines, value *sines, bool interleaved)
{
    graph *g = b->graph;
    const dim *two = dim_constant(g->dims, 2), *half = dim_div(x->shape[DEPTH], two);
    const dim *paired[] = {x->shape[BATCH], x->shape[HEADS], x->shape[ROWS],
                           interleaved ? half : two, interleaved ? two : half};
    int64_t axis = DEPTH + interleaved;
    value *pairs = build_reshape(b, x, paired, COUNT_OF(paired)), *parts[2];
    for (int i = 0; i < 2; i++)
        parts[i] = BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", axis)), pairs,
                              graph_scalar(g, QRT_I64, i));
    value *turned[2];
    for (int i = 0; i < 2; i++) {
        value *kept = BUILD(b, OP_MUL, parts[i], cosines);
        value *mixed = BUILD(b, i ? OP_ADD : OP_SUB, kept, BUILD(b, OP_MUL, parts[!i], sines));
        turned[i] = BUILD(b, OP_UNSQUEEZE, mixed, graph_int64s(g, &axis, 1));
    }
    value *y = build(b, OP_CONCAT, ATTRS(ATTR_INT("axis", axis)), turned, 2);
    return build_reshape(b, y, x->shape, HEADS_RANK);
}

static value *lower_rotary_embedding(source_node *src)
{
    enum { X, COSINES, SINES, POSITIONS };
    builder *b = &src->builder;
    dim_table *dims = b->graph->dims;
    value *x = source_required(src, X);
    int64_t heads = source_int(src, "num_heads", 0),
            width = source_int(src, "rotary_embedding_dim", 0);
    bool joined = x->rank == 3, interleaved = source_int(src, "interleaved", 0);
    if (joined)
        x = split_heads(src, x, heads);
    if (!source_rank(src, x, HEADS_RANK, HEADS_RANK))
        return x;
    const dim *end = width > 0 ? dim_constant(dims, width) : x->shape[DEPTH];
    value *cosines =
        rotation_factors(src, source_input(src, COSINES), source_input(src, POSITIONS));
    value *sines = rotation_factors(src, source_input(src, SINES), source_input(src, POSITIONS));
    value *y = build_slice(b, x, DEPTH, dim_constant(dims, 0), end);
    if (source_ok(src))
        y = rotate(b, y, cosines, sines, interleaved);
    if (end != x->shape[DEPTH])
        y = BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", DEPTH)), y,
                       build_slice(b, x, DEPTH, end, x->shape[DEPTH]));
    return joined ? heads_join(&src->builder, y) : y;
}

/* ---- ONNX Runtime's ---- */

/* Whether each key is open, for a mask that is a vector. It starts with each sample's end. Each
 * sample's start follows if it is twice as long as the batch. If it has 3 * batch + 2 numbers, the
 * rest are offsets that matter only to packed rows. */
static value *within_bounds(source_node *src, const attention *a, value *mask)
{
    builder *b = &src->builder;
    dim_table *table = b->graph->dims;
    const dim *batch = dim_resolve(a->q->shape[BATCH]), *count = dim_resolve(mask->shape[0]);
    const bool are_axes = count->kind == DIM_SYMBOL && batch->kind == DIM_SYMBOL;
    if (count == batch || (are_axes && dim_assume_equal(count, batch, src->name)))
        return within_lengths(b, a, mask);
    const dim *twice = dim_add(batch, batch);
    const dim *packed = dim_add(dim_add(twice, batch), dim_constant(table, 2));
    const dim *misfit =
        dim_mul(dim_mul(dim_sub(count, batch), dim_sub(count, twice)), dim_sub(count, packed));
    if (!dim_require_equal(misfit, dim_constant(table, 0), src->name))
        return source_fail(src, QRT_INVALID, "the length of its mask does not fit the batch");
    mask = build_cast(b, mask, QRT_I64);
    value *samples = build_positions(b, batch, 0), *size = build_dim(b, batch, QRT_I64);
    value *has_starts = build_cast(
        b, BUILD(b, OP_EQUAL, build_dim(b, count, QRT_I64), build_dim(b, twice, QRT_I64)), QRT_I64);
    value *starts = BUILD(b, OP_GATHER, mask, plus(b, samples, BUILD(b, OP_MUL, size, has_starts)));
    value *too_early = within_lengths(b, a, BUILD(b, OP_MUL, starts, has_starts));
    return BUILD(b, OP_AND, within_lengths(b, a, BUILD(b, OP_GATHER, mask, samples)),
                 BUILD(b, OP_NOT, too_early));
}

/* `mask` is a vector, [batch, keys] or [batch, queries, keys]. One column stands for no mask. */
static value *attend_as_runtime(source_node *src, attention *a, value *mask, value *offset)
{
    const double lowest_half = -65504;
    builder *b = source_part(src, "mask");
    double lowest = a->q->type == QRT_F16 ? lowest_half : -FLT_MAX;
    double masked = fmax(source_float(src, "mask_filter_value", MASKED_BIAS), lowest);
    bool causal = source_int(src, "unidirectional", 0);
    a->scale = source_float(src, "scale", 0);
    if (!source_rank(src, mask, 1, 3))
        return a->q;
    if (mask && mask->rank == 1) {
        a->biases[0] = bias_of(b, a, within_bounds(src, a, mask), masked);
    } else if (mask && !(mask->rank == 2 && dim_is(mask->shape[1], 1))) {
        value *open = BUILD(b, OP_GREATER, mask, number_like(b, mask, 0));
        value *axes = graph_int64s(b->graph, (int64_t[]){HEADS, ROWS}, HEADS_RANK - mask->rank);
        a->biases[0] = bias_of(b, a, BUILD(b, OP_UNSQUEEZE, open, axes), masked);
    }
    a->biases[2] = causal ? causal_bias(b, a, offset, lowest) : NULL;
    return heads_join(&src->builder, attend(src, a));
}

/* Slices the last axis. Returns `v` itself if it is NULL or has a single element. */
static value *columns_of(builder *b, value *v, int64_t first, int64_t count)
{
    if (!v || v->rank == 0 || value_fixed_count(v) == 1)
        return v;
    dim_table *dims = b->graph->dims;
    return build_slice(b, v, v->rank - 1, dim_constant(dims, first),
                       dim_constant(dims, first + count));
}

/* The query, key and value weights, side by side. `scales` is NULL for float weights. */
typedef struct joint_weights {
    value *matrix, *bias, *scales, *zero_points;
} joint_weights;

static attention project(source_node *src, value *x, const joint_weights *w)
{
    static const char *const roles[] = {"query", "key", "value"};
    attribute sizes = source_take(src, "qkv_hidden_sizes", ATTRIBUTE_INTS);
    int64_t heads = source_int(src, "num_heads", 0), first = 0;
    source_refuse_flag(src, "do_rotary");
    source_refuse_flag(src, "past_present_share_buffer");
    source_ignore(src, "rotary_embedding_dim");
    int64_t total = source_rank(src, w->matrix, 2, 2) ? source_extent(src, w->matrix, 1) : 0;
    value *parts[COUNT_OF(roles)] = {x, x, x};
    for (size_t i = 0; i < COUNT_OF(roles) && source_ok(src); i++) {
        builder *b = source_part(src, roles[i]);
        int64_t width =
            sizes.count == COUNT_OF(roles) ? ((const int64_t *)sizes.data)[i] : total / 3;
        if (width < 1 || width > total - first)
            break;
        value *weight = columns_of(b, w->matrix, first, width);
        if (w->scales)
            weight = BUILD(b, OP_DEQUANTIZE, weight, columns_of(b, w->scales, first, width),
                           columns_of(b, w->zero_points, first, width));
        value *y = plus(b, BUILD(b, OP_MATMUL, x, weight), columns_of(b, w->bias, first, width));
        parts[i] = split_heads(src, y, heads);
        first += width;
    }
    if (first != total || parts[2] == x)
        source_fail(src, QRT_INVALID, "the weights do not divide into queries, keys and values");
    return (attention){parts[0], parts[1], .v = parts[2]};
}

static value *lower_runtime_attention(source_node *src)
{
    enum { X, WEIGHTS, BIAS, MASK, PAST, ATTENTION_BIAS_INPUT };
    source_refuse_input(src, PAST, "past");
    attention a =
        project(src, source_required(src, X),
                &(joint_weights){source_required(src, WEIGHTS), .bias = source_input(src, BIAS)});
    a.biases[1] = source_input(src, ATTENTION_BIAS_INPUT);
    return attend_as_runtime(src, &a, source_input(src, MASK), NULL);
}

static value *lower_quantized_attention(source_node *src)
{
    enum { X, WEIGHTS, BIAS, X_SCALE, WEIGHT_SCALE, MASK, X_ZERO_POINT, WEIGHT_ZERO_POINT, PAST };
    source_refuse_input(src, PAST, "past");
    value *x = BUILD(&src->builder, OP_DEQUANTIZE, source_input(src, X), source_input(src, X_SCALE),
                     source_input(src, X_ZERO_POINT));
    attention a = project(src, x,
                          &(joint_weights){source_required(src, WEIGHTS), source_input(src, BIAS),
                                           source_input(src, WEIGHT_SCALE),
                                           source_input(src, WEIGHT_ZERO_POINT)});
    return attend_as_runtime(src, &a, source_input(src, MASK), NULL);
}

static value *lower_multi_head_attention(source_node *src)
{
    enum { Q, K, V, BIAS, MASK, ATTENTION_BIAS_INPUT, PAST_KEYS, PAST_VALUES, PAST_LENGTH };
    builder *b = &src->builder;
    int64_t heads = source_int(src, "num_heads", 0), first = 0;
    source_refuse_input(src, PAST_LENGTH, "past_sequence_length");
    value *parts[] = {source_required(src, Q), source_input(src, K), source_input(src, V)};
    if (!parts[K] || !parts[V])
        return source_fail(src, QRT_UNSUPPORTED,
                           "packed queries, keys and values are not supported");
    for (int i = Q; i <= V; i++) {
        /* Keys and values that are already split into heads already include their bias. */
        if ((i > Q && parts[i]->rank == HEADS_RANK) || !source_rank(src, parts[i], 3, 3))
            continue;
        int64_t width = source_extent(src, parts[i], 2);
        value *bias = columns_of(b, source_input(src, BIAS), first, width);
        parts[i] = split_heads(src, plus(b, parts[i], bias), heads);
        first += width;
    }
    attention a = {parts[Q], parts[K], parts[V],
                   .biases[1] = source_input(src, ATTENTION_BIAS_INPUT)};
    value *offset =
        join_past(src, &a, source_input(src, PAST_KEYS), source_input(src, PAST_VALUES));
    return attend_as_runtime(src, &a, source_input(src, MASK), offset);
}

#define NO_PAST "without `past`, `present` or rotary embeddings"

const lowered_op attention_ops[] = {
    {"Attention", 3, 7, 4, lower_onnx_attention, NULL},
    {"RotaryEmbedding", 3, 4, 1, lower_rotary_embedding, NULL},
    {MICROSOFT "Attention", 2, 7, 2, lower_runtime_attention, NO_PAST},
    {MICROSOFT "QAttention", 5, 9, 2, lower_quantized_attention, NO_PAST},
    {MICROSOFT "MultiHeadAttention", 1, 9, 4, lower_multi_head_attention,
     "without packed operands, a shared cache or `qk`"},
    {0},
};
