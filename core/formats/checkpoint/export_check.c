/* Exporters transpose matrices and fold norms into convolutions, but keep the names and values of
 * most biases. This compares the last layer that has such a bias, since any fine-tuning changes
 * that layer. */
#include "core/formats/checkpoint/export_check.h"

#include "core/base/stored.h"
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

/* The checkpoint's name for the constant `v`, or NULL. A wrapper module may have added a prefix. */
static const char *saved_name(const safetensors *saved, const value *v)
{
    if (!v || !v->data || !v->name || !type_is_float(v->type) || !strchr(v->name, '.'))
        return NULL;
    const char *inner = strchr(v->name, '.') + 1;
    return safetensors_has(saved, v->name) ? v->name : safetensors_has(saved, inner) ? inner : NULL;
}

/* The last constant that the checkpoint also has, and whose name ends in `ending`; or NULL. */
static const value *last_saved(const safetensors *saved, const graph *g, const char *ending)
{
    for (const node *n = g->last; n; n = n->previous)
        for (int slot = 0; slot < n->input_count; slot++)
            if (saved_name(saved, n->inputs[slot]) &&
                path_has_suffix(n->inputs[slot]->name, ending))
                return n->inputs[slot];
    return NULL;
}

static bool differs(arena *a, safetensors *saved, const value *v)
{
    const tensor exported = constant_tensor(a, v);
    tensor original;
    const qrt_status status =
        safetensors_get(saved, saved_name(saved, v), exported.shape, v->rank, &original, NULL);
    if (status != QRT_OK) /* of another shape, which an exporter may also give to a matrix */
        return status == QRT_INVALID && v->rank == 1;
    const void *elements = stored_borrow(a, original.data, tensor_bytes(&original));
    double largest = 0, largest_gap = 0;
    for (int64_t i = 0, count = tensor_count(&exported); i < count; i++) {
        const double x = element_real(elements, original.type, i);
        largest = fmax(largest, fabs(x));
        largest_gap = fmax(largest_gap, fabs(x - element_real(exported.data, v->type, i)));
    }
    return largest_gap > tolerance * largest;
}

static const char *find_difference(arena *a, safetensors *saved, const graph *g)
{
    const value *bias = last_saved(saved, g, ".bias");
    if (!bias || differs(a, saved, bias))
        return saved_name(saved, bias);
    const int layer = (int)(strlen(bias->name) - strlen("bias"));
    const value *weight = last_saved(saved, g, arena_printf(a, "%.*sweight", layer, bias->name));
    /* A square matrix may have been transposed under its own name. */
    const bool is_square = weight && weight->rank == 2 && weight->shape[0] == weight->shape[1];
    return weight && !is_square && differs(a, saved, weight) ? saved_name(saved, weight) : NULL;
}

const char *export_differing_weight(arena *a, const char *folder, const graph *g)
{
    arena *scratch = arena_create(a);
    safetensors *saved;
    const bool comparable =
        !is_quantized(g) &&
        safetensors_open(scratch, scratch, folder, &(model){0}, &saved, NULL) == QRT_OK;
    const char *name = comparable ? find_difference(scratch, saved, g) : NULL;
    arena_destroy(scratch);
    return name;
}
