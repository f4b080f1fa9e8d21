#include "quant/linear/tied.h"

#include "core/passes/rewrite.h"
#include "quant/numeric.h"

/* A table is smoothed only if some column would grow by WORTHWHILE_GROWTH or more. */
#define WORTHWHILE_GROWTH 2
#define MAX_GROWTH 1024

enum { NORM_SCALE = 1, NORM_BIAS };

const value *factors_after_lookup(const node *embedding)
{
    const value *rows = embedding->outputs[0];
    const node *product = sole_consumer(rows, OP_MUL);
    const value *factors = product ? other_input(product, rows) : NULL;
    return factors && is_channel_vector(factors, rows) ? factors : NULL;
}

/* The norm that produces the head's input, ignoring any scaling by a scalar; or NULL. */
static const node *norm_before(const node *head)
{
    const value *x = head->inputs[LINEAR_X];
    const node *n = past_views(x)->producer;
    while (n && (n->op == OP_MUL || n->op == OP_DIV)) {
        const bool scalar_first = n->op == OP_MUL && is_scalar(n->inputs[0], &(double){0});
        if (!scalar_first && !is_scalar(n->inputs[1], &(double){0}))
            return NULL;
        n = past_views(n->inputs[scalar_first])->producer;
    }
    if (!n || (n->op != OP_RMS_NORM && n->op != OP_LAYER_NORM))
        return NULL;
    const value *scale = node_input(n, NORM_SCALE), *bias = node_input(n, NORM_BIAS);
    return scale && is_channel_vector(scale, x) && (!bias || is_channel_vector(bias, x)) ? n : NULL;
}

/* Skips summed embeddings: one table's scale cannot be undone after the addition. Also skips a Mul
 * that would be read back as a Linear's pre-scale, or be confused with the model's own Mul. */
static bool can_undo_after(const node *embedding)
{
    FOR_EACH_USE (u, embedding->outputs[0])
        if (u->node->op == OP_LINEAR && u->slot == LINEAR_X)
            return false;
    return embedding->input_count == 2 && !factors_after_lookup(embedding);
}

bool can_smooth_table(const linear_group *group)
{
    const planned_layer *head = group->layers.items[0];
    if (group->layers.count > 1 || !head->tied || !norm_before(head->node))
        return false;
    FOR_EACH_USE (u, head->node->inputs[LINEAR_WEIGHT])
        if (u->node->op == OP_EMBEDDING && !can_undo_after(u->node))
            return false;
    return true;
}

/* The root mean square of each output channel of the norm, assuming equally distributed inputs. */
static const double *channel_sizes(arena *a, const node *norm, size_t channels)
{
    const value *scale = norm->inputs[NORM_SCALE], *bias = node_input(norm, NORM_BIAS);
    double *sizes = ARENA_NEW(a, double, channels);
    for (size_t k = 0; k < channels; k++)
        sizes[k] = hypot(element_real(scale->data, QRT_F32, (int64_t)k),
                         bias ? element_real(bias->data, QRT_F32, (int64_t)k) : 0);
    return sizes;
}

static const double *column_peaks(arena *a, const matrix *table)
{
    double *heights = ARENA_NEW(a, double, table->columns);
    for (size_t id = 0; id < table->rows; id++) {
        const float *row = table->data + id * table->columns;
        for (size_t k = 0; k < table->columns; k++)
            heights[k] = larger((float)heights[k], fabsf(row[k]));
    }
    return heights;
}

/* A large input channel is scaled down towards the median, but only until its table column peaks as
 * high as the median column. Beyond that, the column would enlarge the scales of the table's
 * rows. */
const float *smooth_table(arena *a, const node *head, const matrix *table)
{
    const size_t channels = table->columns;
    const double *sizes = channel_sizes(a, norm_before(head), channels);
    const double *heights = column_peaks(a, table);
    const double typical_size = median_of_positive(a, sizes, channels);
    const double typical_peak = median_of_positive(a, heights, channels);
    float *pre_scale = ARENA_NEW(a, float, channels);
    for (size_t k = 0; k < channels; k++) {
        const double growth = fmin(sizes[k] / typical_size, typical_peak / heights[k]);
        pre_scale[k] = (float)(1 / fmin(fmax(growth, 1), MAX_GROWTH));
    }
    if (interval_of(pre_scale, channels).low * WORTHWHILE_GROWTH > 1)
        return NULL;
    for (size_t id = 0; id < table->rows; id++)
        for (size_t k = 0; k < channels; k++)
            table->data[id * channels + k] /= pre_scale[k];
    return pre_scale;
}
