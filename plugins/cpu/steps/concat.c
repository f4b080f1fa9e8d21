/* Concat of floats, a row at a time, so that it can also quantize for the layer that follows. */
#include "steps/row_step.h"
#include "steps/steps.h"

typedef struct joining {
    row_step rows;
    const qrt_node *node;
    size_t axis;
    slot_id parts[];
} joining;

const char *claim_concat(const qrt_node *node)
{
    return fixed_width(node->outputs[0]) ? NULL : "the last axis must have a fixed extent";
}

static size_t elements_from(const worker *w, const qrt_operand *x, size_t axis)
{
    size_t count = 1;
    for (; axis < x->rank; axis++)
        count *= extent(w, x->dims[axis]);
    return count;
}

static void join_row(const row_step *s, worker *w, size_t row, float *y)
{
    const joining *op = (const joining *)s;
    const size_t whole = elements_from(w, op->node->outputs[0], op->axis);
    const size_t outer = row * s->outlet.width / whole;
    size_t at = row * s->outlet.width % whole;
    for (size_t i = 0, wanted = s->outlet.width; wanted; i++) {
        const size_t length = elements_from(w, op->node->inputs[i], op->axis);
        if (at >= length) {
            at -= length;
            continue;
        }
        const size_t count = smaller(length - at, wanted);
        memcpy(y, (const float *)w->addresses[op->parts[i]] + outer * length + at,
               count * sizeof *y);
        y += count;
        wanted -= count;
        at = 0;
    }
}

bool lower_concat(lowering *l, const qrt_node *node)
{
    joining *op = lower_alloc(l, sizeof *op + node->input_count * sizeof *op->parts);
    if (!op)
        return false;
    const int64_t rank = (int64_t)node->outputs[0]->rank;
    op->rows.make_row = join_row;
    op->node = node;
    op->axis = (size_t)((qrt_node_int(node, "axis", 0) + rank) % rank);
    for (size_t i = 0; i < node->input_count; i++)
        op->parts[i] = lower_values(l, node->inputs[i]);
    lower_row_step(l, &op->rows, node->outputs[0], fixed_width(node->outputs[0]), "concat");
    return true;
}
