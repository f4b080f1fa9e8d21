/* One huge weight makes its column's step so coarse that most of the column rounds to zero, and a
 * single such column can hold most of a model's error. Inputs are correlated, so other integers can
 * make up for part of it. This is coordinate descent on the squared error of the column's outputs,
 * plus a penalty on each weight's own error, which stands for the rows that were not sampled. */
#include "quant/compensate.h"

enum { MAX_COLUMNS = 8, SWEEPS = 2 };

/* A column is loud if its step, times its importance, is this many times the geometric mean. */
#define LOUD 4.0

/* The penalty's share in the cost, against 1 for the sampled rows. */
#define PENALTY 0.5F

/* Columns are side by side, so that the loops over them vectorise. Unused ones stay zero. */
typedef struct descent {
    size_t columns[MAX_COLUMNS], count;
    float (*errors)[MAX_COLUMNS];                 /* by channel: exact less rounded, in steps */
    float residuals[RESERVOIR_ROWS][MAX_COLUMNS]; /* what those errors add up to in each row */
    float input[RESERVOIR_ROWS];                  /* the channel at hand, centred and pre-scaled */
    size_t rows;
} descent;

static void find_loud_columns(arena *a, const layer_weight *weight, const int8_matrix *rounded,
                              descent *d)
{
    double *loudness = ARENA_NEW(a, double, rounded->columns);
    double mean = 0;
    for (size_t n = 0; n < rounded->columns; n++) {
        loudness[n] = log((double)rounded->scales[n] * weight->importance[n]);
        mean += loudness[n] / (double)rounded->columns;
    }
    while (d->count < MAX_COLUMNS) {
        size_t loudest = 0;
        for (size_t n = 1; n < rounded->columns; n++)
            loudest = loudness[n] > loudness[loudest] ? n : loudest;
        if (loudness[loudest] < mean + log(LOUD))
            return;
        loudness[loudest] = -INFINITY;
        d->columns[d->count++] = loudest;
    }
}

/* Returns the channel's sum of squares. */
static float load_channel(descent *d, const statistics *s, size_t k, float factor)
{
    const float mean = (float)statistics_mean(s, k);
    float squares = 0;
    for (size_t row = 0; row < d->rows; row++) {
        d->input[row] = (s->reservoir[row * s->channels + k] - mean) * factor;
        squares += d->input[row] * d->input[row];
    }
    return squares;
}

static void change_errors(descent *d, size_t k, const float change[restrict MAX_COLUMNS])
{
    for (size_t i = 0; i < MAX_COLUMNS; i++)
        d->errors[k][i] += change[i];
    for (size_t row = 0; row < d->rows; row++)
        for (size_t i = 0; i < MAX_COLUMNS; i++)
            d->residuals[row][i] += d->input[row] * change[i];
}

static void improve_channel(descent *d, const statistics *s, size_t k, float factor,
                            const int8_matrix *rounded)
{
    const float penalty =
        PENALTY * (float)(statistics_variance(s, k) * factor * factor * (double)d->rows);
    const float curvature = load_channel(d, s, k, factor) + penalty;
    if (!isnormal(curvature))
        return;
    float slopes[MAX_COLUMNS] = {0}, change[MAX_COLUMNS] = {0};
    for (size_t row = 0; row < d->rows; row++)
        for (size_t i = 0; i < MAX_COLUMNS; i++)
            slopes[i] += d->input[row] * d->residuals[row][i];
    for (size_t i = 0; i < d->count; i++) {
        int8_t *integer = &rounded->data[k * rounded->columns + d->columns[i]];
        const float best = (float)*integer + (slopes[i] + penalty * d->errors[k][i]) / curvature;
        const float moved = nearest_integer(clamp(best, -WEIGHT_MAX, WEIGHT_MAX));
        change[i] = (float)*integer - moved;
        *integer = (int8_t)moved;
    }
    if (greatest_magnitude(change, MAX_COLUMNS) > 0)
        change_errors(d, k, change);
}

void compensate_loud_columns(arena *scratch, const statistics *s, const float *pre_scale,
                             const layer_weight *weight, const int8_matrix *rounded)
{
    descent *d = ARENA_NEW(scratch, descent, 1);
    find_loud_columns(scratch, weight, rounded, d);
    if (d->count == 0)
        return;
    d->rows = statistics_reservoir_rows(s);
    d->errors = arena_alloc(scratch, s->channels, sizeof *d->errors);
    for (size_t k = 0; k < s->channels; k++) {
        float errors[MAX_COLUMNS] = {0};
        for (size_t i = 0; i < d->count; i++) {
            const size_t n = d->columns[i], at = k * rounded->columns + n;
            errors[i] = weight->matrix.data[at] / pre_scale[k] / rounded->scales[n] -
                        (float)(rounded->data[at] - rounded->zero_points[n]);
        }
        load_channel(d, s, k, pre_scale[k]);
        change_errors(d, k, errors);
    }
    for (int sweep = 0; sweep < SWEEPS; sweep++)
        for (size_t k = 0; k < s->channels; k++)
            improve_channel(d, s, k, pre_scale[k], rounded);
}
