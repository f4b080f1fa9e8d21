#include "quant/thresholds.h"

#include "core/ops/math/quantize.h"
#include "core/ops/nn/recurrent.h"
#include "quant/metadata.h"

#define PROPERTY "qrt.output_thresholds"

/* Enough digits to round-trip a float. */
#define DUMP_FLAGS (JSON_COMPACT | JSON_REAL_PRECISION(9))

approach layer_approach(const node *layer)
{
    const qrt_quant *input = layer->input_quant[0];
    if (layer->op == OP_RECURRENCE && recurrence_is_int8(layer))
        return APPROACH_DYNAMIC;
    if (layer->op != OP_EMBEDDING && input)
        return input->scales ? APPROACH_STATIC : APPROACH_DYNAMIC;
    for (int slot = 0; slot < layer->input_count; slot++)
        if (layer->input_quant[slot])
            return APPROACH_WEIGHTS;
    return APPROACH_FLOAT;
}

/* Symmetric activations and all int8 weights use -127 to 127. */
static interval span_of(const qrt_quant *q, int64_t channel)
{
    const int32_t zero_point = quant_zero_point(q, channel);
    const int32_t least = q->type == QRT_U8 ? 0 : -INT8_MAX;
    const int32_t greatest = q->type == QRT_U8 ? UINT8_MAX : INT8_MAX;
    const float scale = quant_scale(q, channel);
    return (interval){(float)(least - zero_point) * scale, (float)(greatest - zero_point) * scale};
}

bool input_threshold(const node *layer, interval *range)
{
    const qrt_quant *q = layer->inputs[0]->data ? NULL : node_quant(layer, 0);
    if (!q || q->granularity != QRT_PER_TENSOR)
        return false;
    *range = span_of(q, 0);
    if (q->type == QRT_I8 && quant_zero_point(q, 0) != 0)
        range->low -= q->scales[0];
    return true;
}

bool weight_threshold(const node *layer, interval *range)
{
    bool found = false;
    *range = (interval){0, 0};
    for (int slot = 0; slot < layer->input_count; slot++) {
        const value *weight = layer->inputs[slot];
        const qrt_quant *q = node_quant(layer, slot);
        if (!q || weight->type != q->type)
            continue;
        found = true;
        const bool per_channel = q->granularity == QRT_PER_CHANNEL;
        for (int64_t i = 0; i < (per_channel ? dim_fixed(weight->shape[q->axis]) : 1); i++)
            *range = interval_join(*range, span_of(q, i));
    }
    return found;
}

json_t *output_thresholds(arena *a, const graph *g)
{
    return metadata_object(a, g, PROPERTY);
}

bool output_threshold(const json_t *thresholds, const node *layer, interval *range)
{
    const json_t *pair = json_object_get(thresholds, layer->name);
    const json_t *low = json_array_get(pair, 0), *high = json_array_get(pair, 1);
    *range = (interval){(float)json_number_value(low), (float)json_number_value(high)};
    return json_is_number(low) && json_is_number(high);
}

void set_output_threshold(json_t *thresholds, const node *layer, interval range)
{
    if (isfinite(range.low) && isfinite(range.high))
        metadata_set_layer(thresholds, layer, json_pack("[ff]", range.low, range.high));
}

void store_output_thresholds(graph *g, const json_t *thresholds)
{
    if (json_object_size(thresholds) == 0)
        return;
    graph_set_property(g, PROPERTY, json_text(g->arena, thresholds, DUMP_FLAGS));
}
