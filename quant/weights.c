#include "quant/weights.h"

#include "core/base/file.h"
#include "quant/numeric.h"
#include "quant/parallel.h"

#include <float.h>
#include <math.h>
#include <stdatomic.h>

/* The rows or columns in one task. Sixteen floats fill a cache line of a transposed source. */
enum { BAND_ROWS = 16, BAND_COLUMNS = 256 };

/* Keeps the scale of an all-zero channel, and its products with other scales, above zero. */
#define MIN_SCALE 1e-20F

static size_t band_count(size_t total, size_t band)
{
    return (total + band - 1) / band;
}

static size_t band_end(size_t total, size_t band, size_t index)
{
    size_t end = (index + 1) * band;
    return end < total ? end : total;
}

/* ---- Reading ---- */

typedef struct reading {
    const uint8_t *source; /* may be unaligned */
    bool transpose;
    matrix matrix;
    float bound;
    atomic_bool out_of_bounds;
} reading;

static void read_band(void *context, size_t band)
{
    reading *r = context;
    const matrix m = r->matrix;
    const uint8_t *source = r->source;
    size_t first = band * BAND_ROWS;
    size_t end = band_end(m.rows, BAND_ROWS, band);
    size_t count = (end - first) * m.columns;
    if (r->transpose) {
        for (size_t column = 0; column < m.columns; column++)
            for (size_t row = first; row < end; row++)
                memcpy(&m.data[row * m.columns + column],
                       source + (column * m.rows + row) * sizeof(float), sizeof(float));
    } else {
        memcpy(&m.data[first * m.columns], source + first * m.columns * sizeof(float),
               count * sizeof(float));
    }
    if (!all_within(&m.data[first * m.columns], count, r->bound))
        r->out_of_bounds = true;
}

qrt_status matrix_read(arena *a, qrt_team *team, const value *constant, bool transpose, float bound,
                       matrix *m, qrt_error *error)
{
    m->rows = dim_fixed(constant->shape[transpose ? 1 : 0]);
    m->columns = dim_fixed(constant->shape[transpose ? 0 : 1]);
    m->data = ARENA_NEW(a, float, (m->rows * m->columns));
    reading r = {.source = constant->data, .transpose = transpose, .matrix = *m, .bound = bound};
    parallel_for(team, band_count(m->rows, BAND_ROWS), read_band, &r);
    file_evict(constant->data, m->rows * m->columns * sizeof(float));
    if (r.out_of_bounds)
        return FAIL(error, QRT_INVALID, "the weights \"%s\" hold NaN or a number beyond %g",
                    constant->name, (double)bound);
    return QRT_OK;
}

/* ---- Rounding ---- */

typedef struct rounding {
    const matrix *source;
    const float *pre_scale;
    int8_matrix result;
    interval *ranges; /* by column; they hold zero */
} rounding;

static float scale_for(float magnitude)
{
    return larger(magnitude / WEIGHT_MAX, MIN_SCALE);
}

static int8_matrix int8_matrix_like(arena *a, const matrix *m, size_t scale_count)
{
    return (int8_matrix){m->rows, m->columns, ARENA_NEW(a, int8_t, (m->rows * m->columns)),
                         ARENA_NEW(a, float, scale_count), NULL};
}

static void find_column_ranges(void *context, size_t band)
{
    const rounding *r = context;
    size_t first = band * BAND_COLUMNS;
    size_t count = band_end(r->source->columns, BAND_COLUMNS, band) - first;
    float low[BAND_COLUMNS] = {0}, high[BAND_COLUMNS] = {0};
    for (size_t k = 0; k < r->source->rows; k++) {
        const float *row = r->source->data + k * r->source->columns + first;
        float factor = 1 / r->pre_scale[k];
        for (size_t n = 0; n < count; n++) {
            low[n] = smaller(low[n], row[n] * factor);
            high[n] = larger(high[n], row[n] * factor);
        }
    }
    for (size_t n = 0; n < count; n++)
        r->ranges[first + n] = (interval){low[n], high[n]};
}

static void set_column_scales(const rounding *r, weight_form form)
{
    interval all = {0, 0};
    for (size_t n = 0; n < r->result.columns; n++)
        all = interval_join(all, r->ranges[n]);
    for (size_t n = 0; n < r->result.columns; n++) {
        const interval range = form.per_tensor ? all : r->ranges[n];
        const float scale =
            scale_for(form.asymmetric ? range.high / 2 - range.low / 2 : interval_magnitude(range));
        r->result.scales[n] = scale;
        if (form.asymmetric)
            r->result.zero_points[n] = (int32_t)nearest_integer(-range.low / scale) - WEIGHT_MAX;
    }
}

static void round_weight_band(void *context, size_t band)
{
    const rounding *r = context;
    const int8_matrix result = r->result;
    for (size_t k = band * BAND_ROWS; k < band_end(result.rows, BAND_ROWS, band); k++) {
        const float *row = r->source->data + k * result.columns;
        int8_t *restrict rounded = result.data + k * result.columns;
        float factor = 1 / r->pre_scale[k];
        for (size_t n = 0; n < result.columns; n++) {
            const int32_t level = (int32_t)nearest_integer(row[n] * factor / result.scales[n]) +
                                  result.zero_points[n];
            /* Rounding the zero point can move the top of the range up by one. */
            rounded[n] = (int8_t)(level - (level > WEIGHT_MAX));
        }
    }
}

int8_matrix round_weight(arena *a, qrt_team *team, const matrix *weight, const float *pre_scale,
                         weight_form form)
{
    arena *scratch = arena_create(a);
    rounding r = {weight, pre_scale, int8_matrix_like(a, weight, weight->columns),
                  ARENA_NEW(scratch, interval, weight->columns)};
    r.result.zero_points = ARENA_NEW(a, int32_t, weight->columns);
    parallel_for(team, band_count(weight->columns, BAND_COLUMNS), find_column_ranges, &r);
    set_column_scales(&r, form);
    parallel_for(team, band_count(weight->rows, BAND_ROWS), round_weight_band, &r);
    arena_destroy(scratch);
    return r.result;
}

static void round_table_band(void *context, size_t band)
{
    const rounding *r = context;
    const int8_matrix result = r->result;
    for (size_t id = band * BAND_ROWS; id < band_end(result.rows, BAND_ROWS, band); id++) {
        const float *row = r->source->data + id * result.columns;
        int8_t *rounded = result.data + id * result.columns;
        float scale = scale_for(greatest_magnitude(row, result.columns));
        result.scales[id] = scale;
        for (size_t n = 0; n < result.columns; n++)
            rounded[n] = (int8_t)nearest_integer(row[n] / scale);
    }
}

int8_matrix round_table(arena *a, qrt_team *team, const matrix *table)
{
    rounding r = {table, NULL, int8_matrix_like(a, table, table->rows), NULL};
    parallel_for(team, band_count(table->rows, BAND_ROWS), round_table_band, &r);
    return r.result;
}
