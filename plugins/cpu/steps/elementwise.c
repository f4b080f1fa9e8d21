/* FP32 ops in which each element of the result comes from one element of each input. */
#include "steps/steps.h"

#include <strings.h>

enum { MAX_INPUTS = 2 };

typedef struct elementwise {
    const qrt_node *node;
    slot_id inputs[MAX_INPUTS], output;
    unary_op unary;
    binary_op binary;
    size_t order[QRT_MAX_RANK]; /* for Transpose: the input's axis for each of the result's */
} elementwise;

/* The result's axes, innermost first, with each input's stride along them. */
typedef struct walk {
    size_t rank;
    size_t lengths[QRT_MAX_RANK], strides[QRT_MAX_RANK][MAX_INPUTS];
} walk;

const char *claim_floats(const qrt_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != QRT_F32)
            return "only FP32 inputs have kernels";
    return NULL;
}

bool find_unary(const char *name, unary_op *op)
{
    static const char *const names[] = {
        [UNARY_NONE] = "none",           [UNARY_RELU] = "relu", [UNARY_GELU] = "gelu",
        [UNARY_GELU_TANH] = "gelu_tanh", [UNARY_TANH] = "tanh", [UNARY_SILU] = "silu",
        [UNARY_SIGMOID] = "sigmoid",     [UNARY_ERF] = "erf",   [UNARY_SQRT] = "sqrt"};
    for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
        if (strcasecmp(name, names[i]) == 0) {
            *op = (unary_op)i;
            return true;
        }
    }
    return false;
}

/* Adds an axis outside the others, merging it with the last where the strides allow. */
static void add_axis(walk *k, size_t length, size_t first_stride, size_t second_stride)
{
    if (length == 1)
        return;
    const size_t last = k->rank - 1;
    if (k->rank && first_stride == k->strides[last][0] * k->lengths[last] &&
        second_stride == k->strides[last][1] * k->lengths[last]) {
        k->lengths[last] *= length;
        return;
    }
    k->lengths[k->rank] = length;
    k->strides[k->rank][0] = first_stride;
    k->strides[k->rank++][1] = second_stride;
}

/* Finds the inputs' elements for the result's `index`; gives how many follow in its row. */
static size_t locate(const walk *k, size_t index, size_t offsets[MAX_INPUTS])
{
    const size_t rest = k->lengths[0] - index % k->lengths[0];
    offsets[0] = offsets[1] = 0;
    for (size_t axis = 0; axis < k->rank; index /= k->lengths[axis++])
        for (size_t i = 0; i < MAX_INPUTS; i++)
            offsets[i] += index % k->lengths[axis] * k->strides[axis][i];
    return rest;
}

static bool take_elements(worker *w, const elementwise *op, size_t *first, size_t *end)
{
    return take_span(w, extent(w, op->node->outputs[0]->count), sizeof(float), first, end);
}

static void run_unary(const step *s, worker *w)
{
    const elementwise *op = s->data;
    const float *x = w->addresses[op->inputs[0]];
    float *y = w->addresses[op->output];
    for (size_t first, end; take_elements(w, op, &first, &end);)
        w->kernels->unary(op->unary, x + first, end - first, y + first);
}

static walk broadcast_walk(const qrt_node *node, const worker *w)
{
    const qrt_operand *y = node->outputs[0];
    walk k = {.lengths = {1}};
    size_t inner[MAX_INPUTS] = {1, 1};
    for (size_t back = 1; back <= y->rank; back++) {
        size_t strides[MAX_INPUTS];
        for (size_t i = 0; i < MAX_INPUTS; i++) {
            const qrt_operand *x = node->inputs[i];
            const size_t length = back <= x->rank ? extent(w, x->dims[x->rank - back]) : 1;
            strides[i] = length == 1 ? 0 : inner[i];
            inner[i] *= length;
        }
        add_axis(&k, extent(w, y->dims[y->rank - back]), strides[0], strides[1]);
    }
    return k;
}

static void run_binary(const step *s, worker *w)
{
    const elementwise *op = s->data;
    const float *a = w->addresses[op->inputs[0]], *b = w->addresses[op->inputs[1]];
    float *y = w->addresses[op->output];
    const walk k = broadcast_walk(op->node, w);
    for (size_t index, end; take_elements(w, op, &index, &end);) {
        for (size_t at[MAX_INPUTS], count; index < end; index += count) {
            count = smaller(locate(&k, index, at), end - index);
            w->kernels->binary(op->binary, a + at[0], k.strides[0][0], b + at[1], k.strides[0][1],
                               count, y + index);
        }
    }
}

static walk transpose_walk(const elementwise *op, const worker *w)
{
    const qrt_operand *x = op->node->inputs[0];
    size_t strides[QRT_MAX_RANK];
    for (size_t axis = x->rank, inner = 1; axis--; inner *= extent(w, x->dims[axis]))
        strides[axis] = inner;
    walk k = {.lengths = {1}};
    for (size_t axis = x->rank; axis--;)
        add_axis(&k, extent(w, x->dims[op->order[axis]]), strides[op->order[axis]], 0);
    return k;
}

static void run_transpose(const step *s, worker *w)
{
    const elementwise *op = s->data;
    const float *x = w->addresses[op->inputs[0]];
    float *y = w->addresses[op->output];
    const walk k = transpose_walk(op, w);
    const size_t stride = k.strides[0][0];
    for (size_t index, end; take_elements(w, op, &index, &end);) {
        for (size_t at[MAX_INPUTS], count; index < end; index += count) {
            count = smaller(locate(&k, index, at), end - index);
            for (size_t i = 0; i < count; i++)
                y[index + i] = x[at[0] + i * stride];
        }
    }
}

static elementwise *lower_elementwise(lowering *l, const qrt_node *node,
                                      void (*run)(const step *, worker *), const char *kernel)
{
    elementwise *op = lower_alloc(l, sizeof *op);
    if (!op)
        return NULL;
    op->node = node;
    for (size_t i = 0; i < MAX_INPUTS; i++)
        op->inputs[i] = lower_values(l, qrt_node_input(node, i));
    op->output = lower_values(l, node->outputs[0]);
    lower_fp32_step(l, run, op, kernel);
    return op;
}

bool lower_unary(lowering *l, const qrt_node *node)
{
    elementwise *op = lower_elementwise(l, node, run_unary, "elementwise");
    const bool approximate = strcmp(qrt_node_text(node, "approximate", "none"), "tanh") == 0;
    return op && find_unary(approximate ? "gelu_tanh" : node->op, &op->unary);
}

bool lower_binary(lowering *l, const qrt_node *node)
{
    static const char *const names[] = {
        [BINARY_ADD] = "Add", [BINARY_SUB] = "Sub", [BINARY_MUL] = "Mul", [BINARY_DIV] = "Div"};
    elementwise *op = lower_elementwise(l, node, run_binary, "elementwise");
    for (size_t i = 0; op && i < sizeof names / sizeof *names; i++)
        if (strcmp(node->op, names[i]) == 0)
            op->binary = (binary_op)i;
    return op != NULL;
}

bool lower_transpose(lowering *l, const qrt_node *node)
{
    elementwise *op = lower_elementwise(l, node, run_transpose, "transpose");
    const qrt_attribute *perm = qrt_node_attribute(node, "perm");
    const int64_t rank = (int64_t)node->inputs[0]->rank;
    for (int64_t axis = 0; op && axis < rank; axis++)
        op->order[axis] = (size_t)(perm ? (perm->ints[axis] + rank) % rank : rank - 1 - axis);
    return op != NULL;
}
