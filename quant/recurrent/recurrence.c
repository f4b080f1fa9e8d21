#include "quant/recurrent/recurrence.h"

#include "core/ops/nn/recurrent.h"
#include "quant/numeric.h"
#include "quant/weights.h"

/* round_weight takes and gives a column for each output channel, and the op has a row for each. */
static tensor with_outputs_as_rows(arena *a, const int8_matrix *m)
{
    int8_t *data = ARENA_NEW(a, int8_t, (m->rows * m->columns));
    for (size_t k = 0; k < m->rows; k++)
        for (size_t n = 0; n < m->columns; n++)
            data[n * m->rows + k] = m->data[k * m->columns + n];
    return (tensor){QRT_I8, 2, {(int64_t)m->columns, (int64_t)m->rows}, data};
}

static const int8_constant *round_recurrent(const scheme_context *ctx, arena *scratch,
                                            const char *name, const matrix *source,
                                            weight_rounding how)
{
    arena *a = ctx->kept;
    const weight_form form = how.form;
    float *ones = ARENA_NEW(scratch, float, (how.groups * source->rows));
    for (size_t k = 0; k < how.groups * source->rows; k++)
        ones[k] = 1;
    how.pre_scale = ones;
    const int8_matrix m = round_weight(scratch, ctx->team, source, &how);
    const qrt_quant quant = {
        .size = sizeof quant,
        .type = QRT_I8,
        .granularity = form.per_tensor ? QRT_PER_TENSOR : QRT_PER_CHANNEL,
        .scales = arena_copy(a, m.scales, m.columns * sizeof *m.scales),
        .zero_points = form.asymmetric
                           ? arena_copy(a, m.zero_points, m.columns * sizeof *m.zero_points)
                           : NULL};
    const int8_constant made = {arena_printf(a, "%s_int8", name), with_outputs_as_rows(a, &m),
                                arena_copy(a, &quant, sizeof quant), NULL};
    return arena_copy(a, &made, sizeof made);
}

qrt_status quantize_recurrence(const scheme_context *ctx, map *known, const planned_layer *layer,
                               const layer_settings *settings, const int8_constant **weight,
                               qrt_error *error)
{
    const value *floats = layer->node->inputs[RECURRENCE_WEIGHT];
    const weight_rounding how = {.form = weight_form_of(settings),
                                 .groups = (size_t)recurrent_directions(layer->node),
                                 .hessian = settings->round_to_nearest ? NULL : layer->states};
    const uint32_t key[] = {floats->id, how.form.per_tensor, how.form.asymmetric,
                            how.hessian != NULL};
    *weight = map_get(known, key, sizeof key);
    if (*weight)
        return QRT_OK;
    arena *scratch = arena_create(ctx->kept);
    matrix source;
    const qrt_status status = read_layer_matrix(ctx, scratch, layer->node, RECURRENCE_WEIGHT, true,
                                                GREATEST_FACTOR, &source, error);
    if (status == QRT_OK) {
        *weight = round_recurrent(ctx, scratch, floats->name, &source, how);
        map_put(ctx->kept, known, arena_copy(ctx->kept, key, sizeof key), sizeof key,
                (void *)*weight);
    }
    arena_destroy(scratch);
    return status;
}
