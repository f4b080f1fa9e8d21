#include "quant/weights.h"

#include "core/base/order.h"
#include "core/base/stored.h"
#include "quant/numeric.h"
#include "quant/parallel.h"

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
    return least_size((index + 1) * band, total);
}

/* ---- Reading ---- */

typedef struct reading {
    const uint8_t *source; /* to transpose; may be unaligned */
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
    }
    if (!all_within(&m.data[first * m.columns], count, r->bound))
        r->out_of_bounds = true;
}

qrt_status matrix_read(arena *a, qrt_team *team, const value *constant, bool transpose, float bound,
                       matrix *m, qrt_error *error)
{
    const tensor layout = value_layout(constant);
    const size_t outer = layout.shape[0], inner = shape_count(layout.shape + 1, layout.rank - 1);
    m->rows = transpose ? inner : outer;
    m->columns = transpose ? outer : inner;
    m->data = ARENA_NEW(a, float, (m->rows * m->columns));
    arena *scratch = arena_create(a);
    reading r = {.transpose = transpose, .matrix = *m, .bound = bound};
    if (transpose)
        r.source = stored_borrow(scratch, constant->data, tensor_bytes(&layout));
    else
        stored_copy(m->data, constant->data, tensor_bytes(&layout));
    parallel_for(team, band_count(m->rows, BAND_ROWS), read_band, &r);
    arena_destroy(scratch);
    if (r.out_of_bounds)
        return FAIL(error, QRT_INVALID, "the weights \"%s\" hold NaN or a number beyond %g",
                    constant->name, (double)bound);
    return QRT_OK;
}

/* ---- Rounding ---- */

typedef struct rounding {
    const matrix *source;
    const weight_rounding *how;
    int8_matrix result;
    interval *ranges; /* by column; each includes zero */
} rounding;

static float scale_for(float magnitude, int32_t limit)
{
    return larger(magnitude / (float)limit, MIN_SCALE);
}

static int8_matrix int8_matrix_like(arena *a, const matrix *m, size_t scale_count)
{
    return (int8_matrix){m->rows, m->columns, ARENA_NEW(a, int8_t, (m->rows * m->columns)),
                         ARENA_NEW(a, float, scale_count), NULL};
}

/* Also finds the ranges of the band's columns. */
static void divide_by_pre_scale(void *context, size_t band)
{
    const rounding *r = context;
    const matrix m = *r->source;
    const size_t first = band * BAND_COLUMNS, end = band_end(m.columns, BAND_COLUMNS, band);
    const size_t group_columns = m.columns / r->how->groups;
    for (size_t start = first, stop; start < end; start = stop) {
        const size_t group = start / group_columns;
        stop = band_end(end, group_columns, group);
        float low[BAND_COLUMNS] = {0}, high[BAND_COLUMNS] = {0};
        for (size_t k = 0; k < m.rows; k++) {
            float *row = m.data + k * m.columns + start;
            const float factor = 1 / r->how->pre_scale[group * m.rows + k];
            for (size_t n = 0; n < stop - start; n++) {
                row[n] *= factor;
                low[n] = smaller(low[n], row[n]);
                high[n] = larger(high[n], row[n]);
            }
        }
        for (size_t n = start; n < stop; n++)
            r->ranges[n] = (interval){low[n - start], high[n - start]};
    }
}

static void set_column_scales(const rounding *r)
{
    const weight_form form = r->how->form;
    const float *least_scales = r->how->least_scales;
    const size_t columns = r->result.columns;
    const float least_of_all = least_scales ? greatest_magnitude(least_scales, columns) : 0;
    interval all = {0, 0};
    for (size_t n = 0; n < columns; n++)
        all = interval_join(all, r->ranges[n]);
    for (size_t n = 0; n < columns; n++) {
        const interval range = form.per_tensor ? all : r->ranges[n];
        const float reach =
            form.asymmetric ? range.high / 2 - range.low / 2 : interval_magnitude(range);
        const float least = least_scales && !form.per_tensor ? least_scales[n] : least_of_all;
        const float scale = larger(scale_for(reach, weight_limit(form)), least);
        r->result.scales[n] = scale;
        if (form.asymmetric)
            r->result.zero_points[n] =
                (int32_t)nearest_integer(-range.low / scale) - weight_limit(form);
    }
}

static void round_band_to_nearest(void *context, size_t band)
{
    const rounding *r = context;
    const int8_matrix result = r->result;
    const int32_t limit = weight_limit(r->how->form);
    for (size_t k = band * BAND_ROWS; k < band_end(result.rows, BAND_ROWS, band); k++) {
        const float *row = r->source->data + k * result.columns;
        int8_t *restrict rounded = result.data + k * result.columns;
        for (size_t n = 0; n < result.columns; n++) {
            const int32_t level =
                (int32_t)nearest_integer(row[n] / result.scales[n]) + result.zero_points[n];
            /* Rounding the zero point can move the top of the range up by one. */
            rounded[n] = (int8_t)(level - (level > limit));
        }
    }
}

int8_matrix round_weight(arena *a, qrt_team *team, const matrix *weight, const weight_rounding *how)
{
    arena *scratch = arena_create(a);
    rounding r = {weight, how, int8_matrix_like(a, weight, weight->columns),
                  ARENA_NEW(scratch, interval, weight->columns)};
    r.result.zero_points = ARENA_NEW(a, int32_t, weight->columns);
    parallel_for(team, band_count(weight->columns, BAND_COLUMNS), divide_by_pre_scale, &r);
    set_column_scales(&r);
    if (how->hessian && how->hessian->rows > 0)
        round_compensated(scratch, team, weight, how, &r.result);
    else
        parallel_for(team, band_count(weight->rows, BAND_ROWS), round_band_to_nearest, &r);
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
        float scale = scale_for(greatest_magnitude(row, result.columns), WEIGHT_MAX);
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
