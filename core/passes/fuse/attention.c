/* Fuses MatMul(Softmax(scores), v) as Attention, where the scores are MatMul(q, k) scaled, shifted
 * and masked in any order.
 *
 * The matcher ignores how the heads were split. It transposes q, k, v and the result between the
 * graph's layout and Attention's, and cancel_layout removes the transposes that undo each other.
 * Nor does it interpret masks: each term that is added to the scores keeps its original nodes,
 * which sink_expand has reduced to the axes along which the term varies. A term that varies only by
 * sample and key becomes the key bias.
 *
 * The axes before the last two may be merged and split along the way, as in models that multiply
 * [batch * heads] matrices, or that mask each window of an image. */
#include "core/passes/qdq/pairs.h"
#include "core/passes/rewrite.h"

#include <float.h>
#include <math.h>

enum { MAX_STEPS = 8, MATRIX_AXES = 2 };

/* In FP32, adding an ordinary bias leaves the first unchanged, and adding any score the second. */
#define HIGHEST_FILL (-1e9)
#define ABSORBING_FILL (-1e15)
#define LOWEST_LOWERED (-1e29) /* above the fills of -1e30 and -FLT_MAX; see made_absorbing */

/* A term adds `source` * `factor` to the scores. For a Where, `source` is the condition, and `fill`
 * * `factor` replaces the masked scores. */
typedef struct score_term {
    value *source;
    double factor;
    bool is_condition, masks_when_true;
    double fill;
    const value *frame; /* the scores, in the shape that `source` broadcasts to */
} score_term;

typedef struct attention_match {
    const node *scores, *mix; /* MatMul(q, k) and MatMul(weights, v) */
    const dim *samples, *heads;
    double scale;
    byte_mapping score_qdq, weight_qdq; /* scale 0 if there is no QDQ pair */
    int term_count;
    score_term terms[MAX_STEPS];
} attention_match;

/* ---- Matching ---- */

/* If `v` is a tensor times a scalar, multiplies `factor` by the scalar and returns the tensor. */
static value *unscaled(const value *v, double *factor)
{
    const node *n = v->producer;
    double number = 0;
    for (int i = 1; n && (n->op == OP_MUL || n->op == OP_DIV) && i >= (n->op == OP_DIV); i--) {
        if (is_scalar(n->inputs[i], &number) && isnormal(number) && same_shape(n->inputs[!i], v)) {
            *factor *= n->op == OP_MUL ? number : 1 / number;
            return n->inputs[!i];
        }
    }
    return NULL;
}

/* If `v` is a view that keeps the last two axes of its source, returns that source. */
static const value *regrouped(const value *v)
{
    const value *x =
        v->producer && op_has(v->producer->op, TRAIT_VIEW) ? v->producer->inputs[0] : NULL;
    for (int back = 1; x && back <= MATRIX_AXES; back++)
        if (x->rank <= MATRIX_AXES || v->rank <= MATRIX_AXES ||
            x->shape[x->rank - back] != v->shape[v->rank - back])
            return NULL;
    return x;
}

static bool trace_scores(const value *v, attention_match *m, int steps);

static bool trace_past(const value *v, const value *rest, score_term term, attention_match *m,
                       int steps)
{
    attention_match tried = *m;
    term.frame = v;
    tried.terms[tried.term_count++] = term;
    if (!same_shape(rest, v) || !trace_scores(rest, &tried, steps + 1))
        return false;
    *m = tried;
    return true;
}

static bool trace_scores(const value *v, attention_match *m, int steps)
{
    const node *n = v->producer;
    if (!n || steps == MAX_STEPS)
        return false;
    const node *quantized = producer_of(qdq_source(v, NULL), OP_MATMUL);
    if (n->op == OP_MATMUL || quantized) {
        m->scores = quantized ? quantized : n;
        qdq_source(v, &m->score_qdq);
        return true;
    }
    for (int i = 0; i < 2 && n->op == OP_ADD; i++)
        if (trace_past(v, n->inputs[i], (score_term){.source = n->inputs[!i], .factor = m->scale},
                       m, steps))
            return true;
    for (int i = 1; i < 3 && n->op == OP_WHERE; i++) {
        score_term term = {n->inputs[0], m->scale, .is_condition = true, .masks_when_true = i == 1};
        if (is_scalar(n->inputs[i], &term.fill) && term.fill * m->scale <= MASKED_BIAS)
            return trace_past(v, n->inputs[3 - i], term, m, steps);
    }
    const value *rest = regrouped(v) ? regrouped(v) : unscaled(v, &m->scale);
    return rest && trace_scores(rest, m, steps + 1);
}

/* PyTorch turns the NaNs of a wholly masked row into zeros, which Attention gives anyway. */
static const value *past_nan_guard(const value *weights)
{
    FOR_EACH_USE (u, weights) {
        const node *n = u->node;
        const node *test = n->op == OP_WHERE ? sole_producer(n->inputs[0], OP_IS_NAN) : NULL;
        if (test && test->inputs[0] == weights && u->slot == 2 && weights->use_count == 2 &&
            !weights->output_count && is_number(n->inputs[1], 0))
            return n->outputs[0];
    }
    return weights;
}

static const value *past_regrouping(const value *weights)
{
    const value *next =
        weights->use_count == 1 && !weights->output_count ? weights->uses->node->outputs[0] : NULL;
    return next && regrouped(next) == weights ? next : weights;
}

static bool same_groups(const value *a, const value *b)
{
    return a->rank == b->rank &&
           memcmp(a->shape, b->shape, (size_t)(a->rank - MATRIX_AXES) * sizeof *a->shape) == 0;
}

/* Values that were reshaped from [batch, heads, ...] to one axis still show the head count. */
static void count_heads(attention_match *m)
{
    const value *v = m->mix->inputs[1];
    if (v->rank == 3 && regrouped(v))
        v = regrouped(v);
    dim_table *table = v->shape[0]->table;
    const bool has_heads = v->rank > 3 && dim_fixed(v->shape[v->rank - 3]) > 0;
    m->heads = has_heads ? v->shape[v->rank - 3] : dim_constant(table, 1);
    m->samples = dim_product(table, v->shape, v->rank - MATRIX_AXES - has_heads);
}

static const char *check_operands(const attention_match *m)
{
    const value *q = m->scores->inputs[0], *k = m->scores->inputs[1], *v = m->mix->inputs[1];
    if (q->rank <= MATRIX_AXES || !same_groups(q, k) || !same_groups(m->mix->inputs[0], v))
        return "its keys or values are shared between heads or samples";
    if (dim_fixed(q->shape[q->rank - 1]) < 1 || dim_fixed(v->shape[v->rank - 1]) < 1)
        return "the size of its heads is not fixed";
    return NULL;
}

/* Whether a Where that is not the sole term fills in more than `limit`. */
static bool has_fill_above(const attention_match *m, double limit)
{
    for (int i = 0; m->term_count > 1 && i < m->term_count; i++)
        if (m->terms[i].is_condition && m->terms[i].fill * m->terms[i].factor > limit)
            return true;
    return false;
}

/* NULL for a match, else the reason. */
static const char *match(const node *softmax, attention_match *m)
{
    const value *scores = softmax->inputs[0];
    *m = (attention_match){.scale = 1};
    const value *weights = past_regrouping(past_nan_guard(softmax->outputs[0]));
    weights = past_regrouping(past_qdq(weights, &m->weight_qdq));
    m->mix = sole_consumer(weights, OP_MATMUL);
    if (!m->mix || m->mix->inputs[0] != weights)
        return "its result is not the left operand of exactly one MatMul";
    if (scores->type != QRT_F32 || scores->rank <= MATRIX_AXES ||
        node_axis(softmax, -1) != scores->rank - 1)
        return "it is not along the last axis of an FP32 tensor of rank 3 or more";
    if (!trace_scores(scores, m, 0))
        return "its input is not a MatMul with only scaling, addition and masking after it";
    if (has_fill_above(m, HIGHEST_FILL))
        return "it has several masks, and one fills in a number above -1e9";
    return check_operands(m);
}

const char *why_not_attention(const node *softmax)
{
    attention_match m;
    bool is_head = softmax->outputs[0]->output_count && !softmax->outputs[0]->use_count;
    return !is_head && softmax->inputs[0]->rank > 2 ? match(softmax, &m) : NULL;
}

/* ---- Building ---- */

/* Reshapes `v`, which broadcasts to `frame`, to [batch, heads, rows, columns]. The batch axis and
 * the head axis stay at 1 if `v` is constant along them. q, k and v are their own frames. */
static value *with_heads(builder *b, const attention_match *m, value *v, const value *frame)
{
    dim_table *table = b->graph->dims;
    const dim *one = dim_constant(table, 1);
    const int groups = frame->rank - MATRIX_AXES, missing = frame->rank - v->rank;
    const dim *shape[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < frame->rank; axis++)
        shape[axis] = axis < missing ? one : v->shape[axis - missing];
    v = build_reshape(b, v, shape, frame->rank);
    const bool apart = frame->shape[groups - 1] == m->heads;
    const int joined = groups - apart;
    const bool follows = dim_product(table, shape, joined) != one;
    if (follows && memcmp(shape, frame->shape, (size_t)joined * sizeof *shape) != 0) {
        memcpy(shape, frame->shape, (size_t)joined * sizeof *shape);
        v = BUILD(b, OP_EXPAND, v, build_dims(b, shape, frame->rank));
    }
    const dim *heads = follows ? m->heads : one;
    const dim *result[] = {follows ? m->samples : one, apart ? shape[joined] : heads, shape[groups],
                           shape[groups + 1]};
    return build_reshape(b, v, result, COUNT_OF(result));
}

static value *merge_heads(builder *b, const attention_match *m, value *v,
                          const int64_t *permutation)
{
    value *t = build_transpose(b, with_heads(b, m, v, v), permutation);
    if (b->status != QRT_OK)
        return t;
    return build_reshape(
        b, t, (const dim *[]){t->shape[0], t->shape[1], dim_mul(t->shape[2], t->shape[3])}, 3);
}

static value *split_heads(builder *b, const attention_match *m, value *v, const value *like)
{
    const dim *shape[] = {m->samples, like->shape[like->rank - 2], m->heads,
                          like->shape[like->rank - 1]};
    value *t = build_transpose(b, build_reshape(b, v, shape, 4), (int64_t[]){0, 2, 1, 3});
    return build_reshape(b, t, like->shape, like->rank);
}

/* Either may be NULL. */
static value *sum_of(builder *b, value *x, value *y)
{
    return x && y ? BUILD(b, OP_ADD, x, y) : x ? x : y;
}

/* Builds a Where as a bias. It replaces the `earlier` terms, as it does the scores. If it is the
 * only term, the lowest float replaces its fill: masked keys then get no weight, or equal weight if
 * all are masked. */
static value *build_mask(builder *b, const attention_match *m, const score_term *term,
                         value *earlier)
{
    graph *g = b->graph;
    double fill = term->fill * term->factor;
    value *low = graph_scalar(g, QRT_F32, m->term_count == 1 && !isinf(fill) ? -FLT_MAX : fill);
    value *kept = earlier ? earlier : graph_scalar(g, QRT_F32, 0);
    value *condition = with_heads(b, m, term->source, term->frame);
    return BUILD(b, OP_WHERE, condition, term->masks_when_true ? low : kept,
                 term->masks_when_true ? kept : low);
}

static value *build_addend(builder *b, const attention_match *m, const score_term *term,
                           value *addend)
{
    if (term->factor != 1)
        addend = BUILD(b, OP_MUL, addend, graph_scalar(b->graph, QRT_F32, term->factor));
    return with_heads(b, m, addend, term->frame);
}

static bool follows_keys_alone(const value *term)
{
    return term->rank == 4 && dim_is(term->shape[1], 1) && dim_is(term->shape[2], 1);
}

/* T5 adds its mask to its position bias before it adds both to the scores. Returns how many
 * `parts` the term has. */
static int build_term(builder *b, const attention_match *m, const score_term *term, value **parts)
{
    const node *sum = producer_of(term->source, OP_ADD);
    const bool splits = sum && term->frame->rank == 4 &&
                        follows_keys_alone(sum->inputs[0]) != follows_keys_alone(sum->inputs[1]) &&
                        !follows_keys_alone(term->source);
    for (int i = 0; i <= splits; i++)
        parts[i] = build_addend(b, m, term, splits ? sum->inputs[i] : term->source);
    return 1 + splits;
}

/* A Where discards the scores that it masks, but a fill such as -1e9 does not absorb a score above
 * 32. That matters to a query whose keys are all masked. So this lowers the biases below -5e8 until
 * they absorb any score. It keeps their order, and leaves all other biases as they are. */
static value *made_absorbing(builder *b, value *bias)
{
    graph *g = b->graph;
    value *excess = BUILD(b, OP_SUB, bias, graph_scalar(g, QRT_F32, HIGHEST_FILL / 2));
    value *lowered =
        BUILD(b, OP_MUL, excess, graph_scalar(g, QRT_F32, 2 * ABSORBING_FILL / HIGHEST_FILL));
    value *finite = BUILD(b, OP_MAX, lowered, graph_scalar(g, QRT_F32, LOWEST_LOWERED));
    return BUILD(b, OP_MIN, bias, finite);
}

static void add_biases(builder *b, const attention_match *m, value **inputs)
{
    value *by_key = NULL;
    value *other = NULL;
    for (int i = m->term_count - 1; i >= 0; i--) {
        const score_term *term = &m->terms[i];
        value *parts[2] = {0};
        int count = 1;
        if (term->is_condition) {
            parts[0] = build_mask(b, m, term, sum_of(b, by_key, other));
            by_key = other = NULL;
        } else {
            count = build_term(b, m, term, parts);
        }
        for (int part = 0; part < count; part++) {
            value **sum = follows_keys_alone(parts[part]) ? &by_key : &other;
            *sum = sum_of(b, *sum, parts[part]);
        }
    }
    if (has_fill_above(m, ABSORBING_FILL)) {
        value **all = other ? &other : &by_key;
        value *sum = made_absorbing(b, sum_of(b, by_key, other));
        by_key = NULL;
        *all = sum;
    }
    inputs[ATTENTION_BIAS] = other;
    if (!by_key || b->status != QRT_OK)
        return;
    const value *scores = m->scores->outputs[0];
    const dim *key_shape[] = {m->samples, scores->shape[scores->rank - 1]};
    by_key = build_reshape(b, by_key, (const dim *[]){by_key->shape[0], by_key->shape[3]}, 2);
    inputs[ATTENTION_KEY_BIAS] = BUILD(b, OP_EXPAND, by_key, build_dims(b, key_shape, 2));
}

/* Moves the scalar factors of `v` into `scale`, from before or after the split into heads. */
static value *without_scaling(builder *b, value *v, double *scale, int steps)
{
    const node *layout = v->producer;
    if (steps == MAX_STEPS)
        return v;
    if (!is_layout(layout)) {
        value *factor = unscaled(v, scale);
        return factor ? without_scaling(b, factor, scale, steps + 1) : v;
    }
    value *rest = without_scaling(b, layout->inputs[0], scale, steps + 1);
    if (rest == layout->inputs[0])
        return v;
    builder same_place = *b;
    const node *copy = build_with_input(&same_place, layout, 0, rest);
    b->status = same_place.status;
    return copy ? copy->outputs[0] : v;
}

static void set_qdq_attribute(graph *g, node *attention, const char *name, byte_mapping mapping)
{
    const float numbers[] = {mapping.scale, (float)mapping.zero_point};
    if (attention && mapping.scale != 0)
        node_set_attribute(g, attention,
                           (attribute){name, ATTRIBUTE_FLOATS, COUNT_OF(numbers), numbers});
}

bool fuse_attention(builder *b, node *n)
{
    attention_match m;
    if (n->op != OP_SOFTMAX || match(n, &m))
        return false;
    count_heads(&m);
    b->before = (node *)m.mix;
    value *q = m.scores->inputs[0], *k = m.scores->inputs[1];
    if (m.score_qdq.scale == 0) {
        q = without_scaling(b, q, &m.scale, 0);
        k = without_scaling(b, k, &m.scale, 0);
    }
    value *inputs[ATTENTION_INPUTS] = {
        merge_heads(b, &m, q, (int64_t[]){0, 2, 1, 3}),
        merge_heads(b, &m, k, (int64_t[]){0, 3, 1, 2}),
        merge_heads(b, &m, m.mix->inputs[1], (int64_t[]){0, 2, 1, 3})};
    add_biases(b, &m, inputs);
    value *attended =
        build(b, OP_ATTENTION,
              ATTRS(ATTR_INT("heads", m.heads->value), ATTR_FLOAT("scale", (float)m.scale)), inputs,
              ATTENTION_INPUTS);
    set_qdq_attribute(b->graph, attended->producer, "score_grid", m.score_qdq);
    set_qdq_attribute(b->graph, attended->producer, "weight_grid", m.weight_qdq);
    value *result = m.mix->outputs[0];
    return replace_value(b, result, split_heads(b, &m, attended, result));
}
