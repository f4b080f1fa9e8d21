/* The ops whose result is a strided view of their input, or a formula: Slice, Split, Expand, Tile,
 * ConstantOfShape and Range. */
#include "steps/steps.h"
#include "steps/tensor/range_step.h"
#include "steps/tensor/walk.h"

/* ---- Slice and Split ---- The result's shape tells where a slice ends. */

enum slice_input { X, STARTS, ENDS, AXES, STEPS };

typedef struct slice_axis {
    int64_t start, step;
} slice_axis;

static void read_slice(const range_step *s, const worker *w, slice_axis *axes)
{
    const qrt_operand *x = s->node->inputs[X];
    for (size_t axis = 0; axis < x->rank; axis++)
        axes[axis] = (slice_axis){0, 1};
    if (s->node->input_count <= ENDS) { /* a Split */
        for (size_t i = 0; i < s->output; i++)
            axes[s->axis].start += w->extents[s->node->outputs[i]->dims[s->axis]];
        return;
    }
    for (size_t i = 0; i < extent(w, s->node->inputs[STARTS]->count); i++) {
        const size_t axis = axis_of(x, input_integer(s, w, AXES, i, (int64_t)i));
        if (axis < x->rank)
            axes[axis] =
                (slice_axis){input_integer(s, w, STARTS, i, 0), input_integer(s, w, STEPS, i, 1)};
    }
}

size_t start_within(int64_t start, size_t length)
{
    const int64_t from_front = start < 0 ? start + (int64_t)length : start;
    return from_front < 0 ? 0 : smaller((size_t)from_front, length - 1);
}

static void make_slice(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    const qrt_operand *x = s->node->inputs[X];
    slice_axis axes[QRT_MAX_RANK];
    read_slice(s, w, axes);
    walk k;
    start_walk(&k);
    size_t offset = 0;
    for (size_t axis = x->rank, inner = 1; axis--; inner *= extent(w, x->dims[axis])) {
        const size_t whole = extent(w, x->dims[axis]), length = extent(w, s->y->dims[axis]);
        const size_t start = start_within(axes[axis].start, whole), pace = (size_t)axes[axis].step;
        const bool backwards = axes[axis].step < 0;
        size_t reach;
        if (start >= whole ||
            __builtin_mul_overflow(length - 1, backwards ? -pace : pace, &reach) ||
            reach > (backwards ? start : whole - 1 - start)) {
            w->problem = "the slice reaches past the end of its input";
            return;
        }
        offset += start * inner;
        add_axis(&k, length, pace * inner);
    }
    gather_walk(&k, s->bytes, (const char *)input_data(s, w, X) + offset * s->bytes, first,
                end - first, y);
}

bool lower_sliced_output(lowering *l, const qrt_node *node, size_t output)
{
    return lower_range_step(l, node, output, make_slice, "slice");
}

const char *claim_any_slice(const qrt_node *node)
{
    for (size_t i = STARTS; i < node->input_count; i++)
        if (node->inputs[i] && !is_index_type(node->inputs[i]))
            return "the bounds must be int32 or int64";
    return claim_split(node);
}

bool lower_any_slice(lowering *l, const qrt_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (!lower_sliced_output(l, node, i))
            return false;
    return true;
}

/* ---- Expand and Tile ---- */

/* Expand is the Tile that repeats only axes of extent 1. */
static void make_repeats(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    const qrt_operand *x = s->node->inputs[0];
    walk k;
    start_walk(&k);
    for (size_t back = 1, inner = 1; back <= s->y->rank; back++) {
        const size_t length = back <= x->rank ? extent(w, x->dims[x->rank - back]) : 1;
        add_axis(&k, length, inner);
        add_axis(&k, extent(w, s->y->dims[s->y->rank - back]) / length, 0);
        inner *= length;
    }
    gather_walk(&k, s->bytes, input_data(s, w, 0), first, end - first, y);
}

bool lower_repeat(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_repeats, "repeat");
}

/* ---- ConstantOfShape and Range ---- */

const char *claim_fill(const qrt_node *node)
{
    const qrt_operand *y = node->outputs[0];
    const bool small = is_op(node, "ConstantOfShape") && (is_byte(y) || y->type == QRT_BOOL);
    return y->type == QRT_F32 || is_index_type(y) || small ? NULL : "no kernel for this type";
}

static void make_constant(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes must come first");
    (void)w;
    const float real = qrt_node_float(s->node, "value", 0);
    const int64_t integer = qrt_node_int(s->node, "value", 0);
    copy_block(&(block_copy){.rows = 1, .width = end - first}, s->bytes,
               s->y->type == QRT_F32 ? (const void *)&real : &integer, y);
}

bool lower_constant_of_shape(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_constant, "fill");
}

static void make_range(const range_step *s, worker *w, size_t first, size_t end, char *y)
{
    enum { START, LIMIT, DELTA };
    if (s->y->type == QRT_F32) {
        const double start = *(const float *)input_data(s, w, START);
        const double delta = *(const float *)input_data(s, w, DELTA);
        for (size_t i = first; i < end; i++)
            ((float *)y)[i - first] = (float)(start + (double)i * delta);
        return;
    }
    const uint64_t start = (uint64_t)input_integer(s, w, START, 0, 0);
    const uint64_t delta = (uint64_t)input_integer(s, w, DELTA, 0, 0);
    const bool wide = s->y->type == QRT_I64;
    for (size_t i = first; i < end; i++) {
        if (wide)
            ((uint64_t *)y)[i - first] = start + i * delta;
        else
            ((uint32_t *)y)[i - first] = (uint32_t)(start + i * delta);
    }
}

bool lower_range(lowering *l, const qrt_node *node)
{
    return lower_range_step(l, node, 0, make_range, "fill");
}
