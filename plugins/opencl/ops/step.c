#include "ops/step.h"

_Static_assert(MAX_AXES == QRT_MAX_RANK, "the kernels take every rank");
_Static_assert((int)TYPE_F32 == QRT_F32 && (int)TYPE_U8 == QRT_U8 && (int)TYPE_I8 == QRT_I8 &&
                   (int)TYPE_I32 == QRT_I32 && (int)TYPE_I64 == QRT_I64 &&
                   (int)TYPE_BOOL == QRT_BOOL,
               "the kernels number their types as qrt does");

size_t type_bytes(qrt_type type)
{
    switch (type) {
    case QRT_U8:
    case QRT_I8:
    case QRT_BOOL:
        return sizeof(int8_t);
    case QRT_F32:
    case QRT_I32:
        return sizeof(int32_t);
    case QRT_I64:
        return sizeof(int64_t);
    default:
        return 0;
    }
}

bool all_inputs_float(const qrt_node *node)
{
    for (size_t i = 0; i < node->input_count; i++)
        if (node->inputs[i] && node->inputs[i]->type != QRT_F32)
            return false;
    return true;
}

size_t constant_count(const qrt_operand *operand)
{
    size_t count = 1;
    for (size_t axis = 0; axis < operand->rank; axis++)
        count *= operand->shape[axis] < 0 ? 1 : operand->shape[axis];
    return count;
}

int64_t constant_integer(const qrt_operand *operand, size_t index)
{
    const char *element = (const char *)operand->constant + index * type_bytes(operand->type);
    if (operand->type == QRT_I32) {
        int32_t narrow = 0;
        memcpy(&narrow, element, sizeof narrow);
        return narrow;
    }
    int64_t wide = 0;
    memcpy(&wide, element, sizeof wide);
    return wide;
}

size_t count_from(const dispatch *d, const qrt_operand *operand, size_t axis)
{
    size_t count = 1;
    for (; axis < operand->rank; axis++)
        count *= extent_of(d, operand, axis);
    return count;
}

qdq uint8_qdq(float scale, float zero_point)
{
    return (qdq){scale, -zero_point, UINT8_MAX - zero_point};
}

qdq qdq_of(const qrt_operand *operand)
{
    const qrt_quant *quant = operand ? operand->quant : NULL;
    return quant ? uint8_qdq(quant->scales[0], (float)(signed_zero_point(quant, 0) - INT8_MIN))
                 : (qdq){0};
}

qrt_status require_kernel(preparation *p, kernel_id id)
{
    p->kernels[id] = true;
    return device_require_kernel(p->device, id, p->error);
}

qrt_status derive_constant(preparation *p, step *s, size_t slot, const void *numbers, size_t count)
{
    if (!numbers)
        return QRT_OK;
    const constant_source source = {.matrix.elements = numbers, .bytes = count * sizeof(int32_t)};
    return constant_acquire(p->device, &source, &s->derived[slot], p->error);
}

static location buffer_at(const dispatch *d, const qrt_operand *operand)
{
    const qrt_memory memory = d->buffers[operand->buffer];
    return (location){memory.handle, memory.offset / larger(type_bytes(operand->type), 1)};
}

location input_at(const dispatch *d, const step *s, size_t slot)
{
    const qrt_operand *operand = qrt_node_input(s->node, slot);
    if (!operand)
        return (location){0};
    return s->constants[slot] ? (location){s->constants[slot]->buffer, 0} : buffer_at(d, operand);
}

location output_at(const dispatch *d, const step *s, size_t slot)
{
    return buffer_at(d, s->node->outputs[slot]);
}

location derived_at(const step *s, size_t slot)
{
    return (location){s->derived[slot] ? s->derived[slot]->buffer : NULL, 0};
}

size_t groups_for(const dispatch *d, kernel_id id, size_t items)
{
    return divide_up(items, d->device->kernels[id].group_size);
}

qrt_status launch(dispatch *d, kernel_id id, size_t groups, const void *arguments,
                  const location *tensors)
{
    return kernel_enqueue(&d->device->kernels[id], d->handles[id], d->queue,
                          &(kernel_launch){groups, arguments, tensors}, next_event(d), d->error);
}

cl_event *next_event(dispatch *d)
{
    if (d->last_event && *d->last_event) {
        if (*d->first_event)
            clReleaseEvent(*d->last_event);
        else
            *d->first_event = *d->last_event;
        *d->last_event = NULL;
    }
    return d->last_event;
}
