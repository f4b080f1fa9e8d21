#include "core/ops/kernel.h"

#include <math.h>

double smaller_real(double a, double b)
{
    return a < b || isnan(a) ? a : b;
}

double larger_real(double a, double b)
{
    return a > b || isnan(a) ? a : b;
}

float dot_product(const float *a, const float *b, int64_t count)
{
    enum { LANES = 8 }; /* separate sums, which a compiler may keep in vectors */
    float lanes[LANES] = {0}, sum = 0;
    int64_t i = 0;
    for (; i + LANES <= count; i += LANES)
        for (int lane = 0; lane < LANES; lane++)
            lanes[lane] += a[i + lane] * b[i + lane];
    for (; i < count; i++)
        sum += a[i] * b[i];
    for (int lane = 0; lane < LANES; lane++)
        sum += lanes[lane];
    return sum;
}

void copy_elements(const tensor *to, int64_t to_index, const tensor *from, int64_t from_index,
                   int64_t count)
{
    size_t width = type_bytes(to->type);
    if (count > 0)
        memmove((char *)to->data + to_index * width, (const char *)from->data + from_index * width,
                count * width);
}

const tensor *optional_input(const kernel_call *call, int slot)
{
    return node_input(call->node, slot) ? &call->inputs[slot] : NULL;
}

qrt_status read_index(const tensor *indices, int64_t at, int64_t bound, int64_t *index,
                      qrt_error *error)
{
    int64_t given = integer_at(indices, at);
    if (given < -bound || given >= bound)
        return FAIL(error, QRT_INVALID, "index %lld is out of range for an axis of size %lld",
                    (long long)given, (long long)bound);
    *index = given < 0 ? given + bound : given;
    return QRT_OK;
}

int64_t extent_product(const tensor *t, int first, int end)
{
    int64_t product = 1;
    for (int i = first; i < end; i++)
        product = wrapping_mul(product, t->shape[i]);
    return product;
}

lines lines_along(const tensor *t, int axis)
{
    int64_t length = t->shape[axis];
    return (lines){.count = length ? tensor_count(t) / length : 0,
                   .length = length,
                   .step = axis_stride(t, axis)};
}

void walk_add_axis(walk *w, int64_t extent, const int64_t stride[WALK_OPERANDS])
{
    w->empty |= extent == 0;
    if (w->empty || extent == 1)
        return;
    /* Merge the axis into the previous axis if the two are contiguous in every operand. */
    bool joins = w->rank > 0;
    for (int k = 0; joins && k < WALK_OPERANDS; k++)
        joins = w->axes[w->rank - 1].stride[k] == wrapping_mul(stride[k], extent);
    if (joins)
        extent = wrapping_mul(extent, w->axes[--w->rank].extent);
    struct walk_axis *axis = &w->axes[w->rank++];
    axis->extent = extent;
    memcpy(axis->stride, stride, sizeof axis->stride);
    memcpy(w->step, stride, sizeof w->step);
}

walk broadcast_walk(const tensor *shape, const tensor *a, const tensor *b, const tensor *c)
{
    const tensor *operands[WALK_OPERANDS] = {a, b, c};
    walk w = {0};
    for (int i = 0; i < shape->rank; i++) {
        int64_t stride[WALK_OPERANDS] = {0};
        for (int k = 0; k < WALK_OPERANDS; k++) {
            const tensor *t = operands[k];
            int axis = t ? i - (shape->rank - t->rank) : -1;
            if (axis >= 0 && t->shape[axis] != 1)
                stride[k] = axis_stride(t, axis);
        }
        walk_add_axis(&w, shape->shape[i], stride);
    }
    return w;
}

bool walk_next(walk *w)
{
    if (!w->started) {
        w->position = 0;
        w->length = w->rank ? w->axes[w->rank - 1].extent : 1;
        w->started = !w->empty;
        return w->started;
    }
    w->position += w->length;
    for (int i = w->rank - 2; i >= 0; i--) {
        struct walk_axis *axis = &w->axes[i];
        bool wraps = axis->index + 1 == axis->extent;
        int64_t move = wraps ? -axis->index : 1;
        axis->index += move;
        for (int k = 0; k < WALK_OPERANDS; k++)
            w->offset[k] += move * axis->stride[k];
        if (!wraps)
            return true;
    }
    w->started = false;
    return false;
}

void copy_walk(const tensor *to, const tensor *from, int64_t start, walk *w)
{
    while (walk_next(w)) {
        if (w->step[0] == 1)
            copy_elements(to, w->position, from, start + w->offset[0], w->length);
        else if (to->type == QRT_F32) /* whole weight matrices are transposed here */
            for (int64_t i = 0; i < w->length; i++)
                ((float *)to->data)[w->position + i] =
                    ((const float *)from->data)[start + walk_at(w, 0, i)];
        else
            for (int64_t i = 0; i < w->length; i++)
                copy_elements(to, w->position + i, from, start + walk_at(w, 0, i), 1);
    }
}
