/* The record is {"factors": [[exponent, ...], ...], "layers": {name: [input, output]}}. A factor is
 * 2 to the power of its exponent over STEPS_PER_OCTAVE. A layer gives two indices, or -1. */
#include "quant/conv/factor_record.h"

#include "core/base/map.h"
#include "core/base/report.h"
#include "quant/metadata.h"
#include "quant/plan.h"

#include <math.h>

#define PROPERTY "qrt.channel_factors"

enum { STEPS_PER_OCTAVE = 32, MAX_EXPONENT = 40 * STEPS_PER_OCTAVE };

static float factor_of(double exponent)
{
    return (float)exp2(exponent / STEPS_PER_OCTAVE);
}

float factor_at_most(double limit)
{
    return factor_of(floor(log2(limit) * STEPS_PER_OCTAVE));
}

/* ---- Writing ---- */

typedef struct writer {
    arena *arena;
    json_t *factors;
    map indices; /* by the address of the factors */
} writer;

static json_int_t index_of(writer *w, const float *factors, size_t channels)
{
    if (!factors)
        return -1;
    const json_int_t *known = map_get(&w->indices, &factors, sizeof factors);
    if (known)
        return *known;
    const json_int_t index = (json_int_t)json_array_size(w->factors);
    map_put(w->arena, &w->indices, arena_copy(w->arena, &factors, sizeof factors), sizeof factors,
            arena_copy(w->arena, &index, sizeof index));
    json_t *exponents = append(w->factors, json_array());
    for (size_t c = 0; c < channels; c++)
        append(exponents, json_integer(lrintf(log2f(factors[c]) * STEPS_PER_OCTAVE)));
    return index;
}

void record_factors(graph *g, const layer_factors *factors_by_node, size_t count)
{
    arena *scratch = arena_create(g->arena);
    json_t *record = read_factor_record(scratch, g);
    writer w = {scratch, .factors = json_object_get(record, "factors")};
    FOR_EACH_NODE (n, g) {
        if (n->id >= count || n->op != OP_CONV ||
            !(factors_by_node[n->id].input || factors_by_node[n->id].output))
            continue;
        const json_int_t input =
            index_of(&w, factors_by_node[n->id].input, channels_of(n->inputs[CONV_X]));
        const json_int_t output =
            index_of(&w, factors_by_node[n->id].output, channels_of(n->outputs[0]));
        metadata_set_layer(json_object_get(record, "layers"), n, json_pack("[II]", input, output));
    }
    if (json_array_size(w.factors) > 0)
        graph_set_property(g, PROPERTY, json_text(scratch, record, JSON_COMPACT));
    arena_destroy(scratch);
}

/* ---- Reading ---- */

json_t *read_factor_record(arena *a, const graph *g)
{
    json_t *record = metadata_object(a, g, PROPERTY);
    if (json_is_array(json_object_get(record, "factors")) &&
        json_is_object(json_object_get(record, "layers")))
        return record;
    return json_keep(a, json_pack("{s[]s{}}", "factors", "layers"));
}

static const float *read_factors(arena *a, const json_t *record, const json_t *index,
                                 const value *v)
{
    const json_t *all = json_object_get(record, "factors");
    const double at = json_is_number(index) ? json_number_value(index) : -1;
    const json_t *exponents =
        at >= 0 && at < (double)json_array_size(all) ? json_array_get(all, (size_t)at) : NULL;
    if (json_array_size(exponents) != channels_of(v))
        return NULL;
    float *factors = ARENA_NEW(a, float, channels_of(v));
    for (size_t c = 0; c < channels_of(v); c++) {
        const double exponent = json_number_value(json_array_get(exponents, c));
        factors[c] = factor_of(fmin(fmax(exponent, 0), MAX_EXPONENT));
    }
    return factors;
}

layer_factors factors_of_layer(arena *a, const json_t *record, const node *conv)
{
    const qrt_quant *weight = conv->input_quant[CONV_WEIGHT];
    const value *bias = conv->inputs[CONV_BIAS];
    const bool scalable =
        weight && (weight->granularity == QRT_PER_CHANNEL || channels_of(conv->outputs[0]) == 1) &&
        bias && bias->data;
    const json_t *pair = json_object_get(json_object_get(record, "layers"), conv->name);
    return (layer_factors){
        read_factors(a, record, json_array_get(pair, 0), conv->inputs[CONV_X]),
        scalable ? read_factors(a, record, json_array_get(pair, 1), conv->outputs[0]) : NULL};
}
