/* The small row-wise ops: normalizations, gating Muls, GatherRows and quantization. */
#include "steps/row_step.h"
#include "steps/steps.h"

#define DEFAULT_EPSILON 1e-5F

static bool along_last_axis(const qrt_node *node)
{
    const int64_t axis = qrt_node_int(node, "axis", -1);
    return node->inputs[0]->rank && (axis == -1 || axis == (int64_t)node->inputs[0]->rank - 1);
}

/* ---- LayerNormalization and RMSNormalization ---- */

typedef struct layer_norm {
    row_step rows;
    norm norm;
} layer_norm;

static bool is_constant_row(const qrt_operand *x, size_t width)
{
    for (size_t axis = 0; axis + 1 < x->rank; axis++)
        if (x->shape[axis] != 1)
            return false;
    return x->constant && fixed_width(x) == width;
}

const char *claim_layer_norm(const qrt_node *node)
{
    const size_t width = fixed_width(node->inputs[0]);
    const qrt_operand *beta = qrt_node_input(node, 2);
    if (!along_last_axis(node) || !width)
        return "only the last axis can be normalised, and its extent must be fixed";
    if (!is_constant_row(node->inputs[1], width) || (beta && !is_constant_row(beta, width)))
        return "the scale and the bias must be constant rows";
    return claim_any_layer_norm(node);
}

static void normalize_row(const row_step *s, worker *w, size_t row, float *y)
{
    const layer_norm *n = (const layer_norm *)s;
    const float *x = w->addresses[s->sources[0]];
    w->kernels->normalize(&n->norm, x + row * n->norm.width, y);
}

bool lower_layer_norm(lowering *l, const qrt_node *node)
{
    layer_norm *n = lower_alloc(l, sizeof *n);
    if (!n)
        return false;
    const size_t width = fixed_width(node->inputs[0]);
    const qrt_operand *beta = qrt_node_input(node, 2);
    n->rows.make_row = normalize_row;
    n->rows.sources[0] = lower_values(l, node->inputs[0]);
    n->norm = (norm){.width = width,
                     .gamma = lower_floats(l, node->inputs[1]->constant, width, 1),
                     .beta = lower_floats(l, beta ? beta->constant : NULL, width, 0),
                     .epsilon = qrt_node_float(node, "epsilon", DEFAULT_EPSILON),
                     .uncentred = strcmp(node->op, "RMSNormalization") == 0};
    lower_in_place(l, node->inputs[0], node->outputs[0]);
    lower_row_step(l, &n->rows, node->outputs[0], width,
                   n->norm.uncentred ? "rms_norm" : "layer_norm");
    return true;
}

/* ---- Gates ---- */

static void gate_row(const row_step *s, worker *w, size_t row, float *y)
{
    const size_t width = s->output.width;
    const float *a = w->addresses[s->sources[0]], *b = w->addresses[s->sources[1]];
    w->kernels->binary(BINARY_MUL, a + row * width, 1, b + row * width, 1, width, y);
}

bool lower_gate(lowering *l, const qrt_node *node, size_t width)
{
    row_step *s = lower_alloc(l, sizeof *s);
    if (!s)
        return false;
    s->make_row = gate_row;
    for (size_t i = 0; i < ROW_SOURCES; i++)
        s->sources[i] = lower_values(l, node->inputs[i]);
    lower_row_step(l, s, node->outputs[0], width, "gate");
    return true;
}

/* ---- GatherRows ---- */

typedef struct gather {
    row_step rows;
    slot_id x, index;
} gather;

/* The elements in a row, or 0 if that is not fixed. */
static size_t gathered_width(const qrt_operand *x)
{
    size_t width = 1;
    for (size_t axis = 2; axis < x->rank; axis++)
        width *= x->shape[axis] > 0 ? (size_t)x->shape[axis] : 0;
    return width;
}

const char *claim_gather_rows(const qrt_node *node)
{
    return gathered_width(node->inputs[0]) ? NULL : "the rows must have a fixed length";
}

static void gather_row(const row_step *s, worker *w, size_t row, float *y)
{
    const gather *g = (const gather *)s;
    const float *x = w->addresses[g->x];
    const int32_t *index = w->addresses[g->index];
    const size_t width = s->output.width;
    if (index[row] < 0)
        memset(y, 0, width * sizeof *y);
    else
        memcpy(y, x + (size_t)index[row] * width, width * sizeof *y);
}

bool lower_gather_rows(lowering *l, const qrt_node *node)
{
    gather *g = lower_alloc(l, sizeof *g);
    if (!g)
        return false;
    g->rows.make_row = gather_row;
    g->x = lower_values(l, node->inputs[0]);
    g->index = lower_values(l, node->inputs[1]);
    lower_row_step(l, &g->rows, node->outputs[0], gathered_width(node->inputs[0]), "gather_rows");
    return true;
}

/* ---- Quantizing ---- */

void lower_quantize(lowering *l, const qrt_operand *input, const quantized_form *quantized)
{
    row_step *s = lower_alloc(l, sizeof *s);
    if (!s)
        return;
    *s = (row_step){.sources = {lower_values(l, input)},
                    .count = input->count,
                    .output = {quantized->width, .quantized = quantized->slot,
                               .quantizer = quantized->quantizer}};
    add_row_step(l, s, NULL);
}
