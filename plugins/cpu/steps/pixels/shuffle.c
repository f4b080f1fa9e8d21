#include "steps/pixels/shuffle.h"

#include "steps/pixels/tail.h"
#include "steps/steps.h"

/* With more groups, the general Transpose is faster. */
enum { MOST_GROUPS = 8 };

typedef struct shuffle {
    const qrt_node *concat, *transpose; /* `concat` may be NULL */
    size_t groups, members;
    slot_id slots[MOST_GROUPS];
    const tail *tail;
} shuffle;

static bool read_transpose(const qrt_node *node, shuffle *op)
{
    const qrt_attribute *perm = qrt_node_attribute(node, "perm");
    if (!is_op(node, "Transpose") || !perm || perm->count < 3)
        return false;
    const qrt_operand *x = node->inputs[0];
    for (size_t axis = 0; axis + 1 < x->rank; axis++)
        if (axis_of(x, perm->ints[axis]) != (axis + 2 < x->rank ? axis : axis + 1))
            return false;
    *op = (shuffle){
        .transpose = node, .groups = fixed_width(node->outputs[0]), .members = fixed_width(x)};
    return x->type == QRT_F32 && op->groups && op->groups <= MOST_GROUPS && op->members &&
           op->members <= TAIL_BLOCK / op->groups;
}

/* If a layer reads rows of `groups` elements, the Transpose makes a sequence channels-last. */
static bool read_shuffle(const lowering *l, shuffle *op)
{
    const qrt_node *const *nodes = l->program->partition->nodes + l->node;
    if (!joins_channels(nodes[0]))
        return read_transpose(nodes[0], op) &&
               l->demands[nodes[0]->outputs[0]->buffer].first.width != op->groups;
    const qrt_operand *joined = nodes[0]->outputs[0];
    if (!dies_at(l, joined, l->node + 1) || !read_transpose(nodes[1], op) ||
        op->groups != nodes[0]->input_count)
        return false;
    for (size_t i = 0; i < op->groups; i++)
        if (fixed_width(nodes[0]->inputs[i]) != op->members)
            return false;
    op->concat = nodes[0];
    return true;
}

bool starts_shuffle(const lowering *l)
{
    return read_shuffle(l, &(shuffle){0});
}

static void shuffle_pixel(const shuffle *op, const worker *w, size_t pixel, float *restrict y)
{
    const size_t groups = op->groups, members = op->members;
    const float *x[MOST_GROUPS] = {0};
    for (size_t g = 0; g < groups; g++)
        x[g] = (const float *)w->addresses[op->slots[g]] +
               (op->concat ? pixel : pixel * groups + g) * members;
    if (groups == 2) { /* a constant count lets the compiler vectorize */
        for (size_t i = 0; i < members; i++) {
            y[2 * i] = x[0][i];
            y[2 * i + 1] = x[1][i];
        }
        return;
    }
    for (size_t g = 0; g < groups; g++)
        for (size_t i = 0; i < members; i++)
            y[i * groups + g] = x[g][i];
}

static void run_shuffle(const step *s, worker *w)
{
    const shuffle *op = s->data;
    const size_t width = op->groups * op->members, most = TAIL_BLOCK / width;
    const size_t pixels = extent(w, op->transpose->outputs[0]->count) / width;
    block_memory shuffled;
    for (size_t row, end; take_span(w, pixels, width * sizeof(float), &row, &end);) {
        for (; row < end; row += most) {
            const tail_block b = {row, smaller(end - row, most), 0, width};
            for (size_t r = 0; r < b.rows; r++)
                shuffle_pixel(op, w, row + r, shuffled + r * width);
            run_tail(op->tail, w, (float_rows){shuffled, width}, &b);
        }
    }
}

bool lower_shuffle(lowering *l)
{
    shuffle *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    read_shuffle(l, op);
    const slot_id whole = op->concat ? 0 : lower_values(l, op->transpose->inputs[0]);
    for (size_t g = 0; g < op->groups; g++)
        op->slots[g] = op->concat ? lower_values(l, op->concat->inputs[g]) : whole;
    const size_t own_nodes = op->concat ? 2 : 1;
    op->tail = lower_tail(l, (head){HEAD_PASSES, op->transpose->outputs[0],
                                    op->groups * op->members, l->node + own_nodes, true});
    lower_step(l, (step){.run = run_shuffle,
                         .data = op,
                         .sized_by = op->transpose->outputs[0],
                         .node_count = own_nodes + tail_nodes(op->tail),
                         .kernel = "shuffle",
                         .precision = "fp32"});
    return true;
}
