/* Exporters transpose matrices and fold norms into convolutions, but keep the names and values of
 * most biases. This compares the last such bias, since any fine-tuning changes the last layer. */
#include "core/formats/checkpoint/export_check.h"

#include "core/formats/checkpoint/safetensors.h"

#include <math.h>

/* Over bfloat16's rounding error, as a share of the largest element. */
static const double tolerance = 0.01;

/* A quantizer may have corrected the biases. */
static bool is_quantized(const graph *g)
{
    FOR_EACH_NODE (n, g) {
        for (int slot = 0; slot < n->input_count; slot++) {
            const value *v = n->inputs[slot];
            if (v && v->data && v->rank > 1 && (v->type == QRT_I8 || v->type == QRT_U8))
                return true;
        }
    }
    return false;
}

/* The checkpoint's name for the bias `v`, or NULL. A wrapper module may have added a prefix. */
static const char *saved_name(const safetensors *saved, const value *v)
{
    if (!v || !v->data || !v->name || v->rank != 1 || !type_is_float(v->type) ||
        !path_has_suffix(v->name, ".bias"))
        return NULL;
    const char *inner = strchr(v->name, '.') + 1;
    return safetensors_has(saved, v->name) ? v->name : safetensors_has(saved, inner) ? inner : NULL;
}

static bool differs(safetensors *saved, const char *name, const value *v)
{
    const int64_t count = value_fixed_count(v);
    tensor original;
    const qrt_status status = safetensors_get(saved, name, &count, 1, &original, NULL);
    if (status != QRT_OK)
        return status == QRT_INVALID; /* of another shape */
    double largest = 0, largest_gap = 0;
    for (int64_t i = 0; i < count; i++) {
        const double x = element_real(original.data, original.type, i);
        largest = fmax(largest, fabs(x));
        largest_gap = fmax(largest_gap, fabs(x - element_real(v->data, v->type, i)));
    }
    return largest_gap > tolerance * largest;
}

static const char *last_bias_if_different(safetensors *saved, const graph *g)
{
    for (const node *n = g->last; n; n = n->previous)
        for (int slot = 0; slot < n->input_count; slot++) {
            const value *v = n->inputs[slot];
            const char *name = saved_name(saved, v);
            if (name)
                return differs(saved, name, v) ? name : NULL;
        }
    return NULL;
}

const char *export_differing_weight(arena *a, const char *folder, const graph *g)
{
    arena *scratch = arena_create(a);
    safetensors *saved;
    const bool comparable =
        !is_quantized(g) &&
        safetensors_open(scratch, scratch, folder, &(model){0}, &saved, NULL) == QRT_OK;
    const char *name = comparable ? last_bias_if_different(saved, g) : NULL;
    arena_destroy(scratch);
    return name;
}
