/* FP32 Gather. Copies one slice per index, for each group (each position along the outer axes). */
#include "steps/steps.h"

enum input { DATA, INDICES };

typedef struct gather {
    const qrt_node *node;
    slot_id data, indices, result;
    size_t axis;
} gather;

/* `width` is the elements in a slice, and `bound` is the extent of the gathered axis. */
typedef struct slicing {
    size_t width, bound;
} slicing;

/* False if an index is out of range. */
static bool copy_slices(const gather *g, const worker *w, slicing s, const float *group,
                        size_t first, size_t end, float *y)
{
    const void *indices = w->addresses[g->indices];
    const bool wide = g->node->inputs[INDICES]->type == QRT_I64;
    for (size_t i = first; i < end; i++, y += s.width) {
        const int64_t given = wide ? ((const int64_t *)indices)[i] : ((const int32_t *)indices)[i];
        const size_t index = (size_t)given + (given < 0 ? s.bound : 0);
        if (index >= s.bound)
            return false;
        if (s.width == 1)
            *y = group[index];
        else
            memcpy(y, group + index * s.width, s.width * sizeof *y);
    }
    return true;
}

static void run_gather(const step *s, worker *w)
{
    const gather *g = s->data;
    const qrt_operand *x = g->node->inputs[DATA];
    const size_t total = extent(w, g->node->outputs[0]->count);
    if (!total)
        return;
    slicing slices = {1, extent(w, x->dims[g->axis])};
    for (size_t axis = g->axis + 1; axis < x->rank; axis++)
        slices.width *= extent(w, x->dims[axis]);
    const size_t count = extent(w, g->node->inputs[INDICES]->count);
    const float *data = w->addresses[g->data];
    float *y = w->addresses[g->result];
    for (size_t at, end; take_span(w, total / slices.width, slices.width * sizeof *y, &at, &end);) {
        for (size_t taken; at < end; at += taken) {
            const size_t first = at % count;
            taken = smaller(count - first, end - at);
            if (!slices.bound ||
                !copy_slices(g, w, slices, data + at / count * slices.bound * slices.width, first,
                             first + taken, y + at * slices.width))
                w->problem = "an index is out of range";
        }
    }
}

const char *claim_gather(const qrt_node *node)
{
    return node->inputs[DATA]->type == QRT_F32 ? NULL : "no kernel for data that is not FP32";
}

bool lower_gather(lowering *l, const qrt_node *node)
{
    gather *g = lower_alloc(l, sizeof *g);
    if (!g)
        return false;
    const int64_t axis = qrt_node_int(node, "axis", 0);
    *g = (gather){node, lower_values(l, node->inputs[DATA]), lower_values(l, node->inputs[INDICES]),
                  lower_values(l, node->outputs[0]),
                  (size_t)(axis < 0 ? axis + (int64_t)node->inputs[DATA]->rank : axis)};
    lower_fp32_step(l, run_gather, g, "gather");
    return true;
}
