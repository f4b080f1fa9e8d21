#include "jobs/measure/errors.h"

#include "core/base/order.h"
#include "quant/calibrate/statistics.h"

#include <math.h>

/* A channel's variance counts as at least this share of its power. Otherwise an output that is
 * nearly the same for every sample would make any error look huge. */
#define LEAST_VARIANCE 1e-3

/* A value this large on which both models agree is a mask's fill value, and would hide the rest. */
#define LEAST_MASK_VALUE 1e4

/* Fewer values than this cannot estimate a channel's mean and variance. */
enum { FEWEST_IN_A_CHANNEL = 8 };

const char *const compared_as_names[] = {"numbers", "rows", "frames", "spectra", "count"};

double error_ratio(double error, double signal)
{
    return error > 0 ? sqrt(error / signal) : 0;
}

void error_sums_add(error_sums *total, const error_sums *part)
{
    total->original += part->original;
    total->changed += part->changed;
    total->product += part->product;
    total->error += part->error;
    total->greatest = fmax(total->greatest, part->greatest);
    total->count += part->count;
}

/* An axis whose size varies between samples holds positions, so its sums merge into one channel. */
static void fit_channels(arena *a, error_meter *m, size_t channels)
{
    if (m->channels.count == 0) {
        LIST_RESERVE(a, m->channels, channels);
        m->channels.count = channels;
    }
    if (m->channels.count == channels)
        return;
    channel_sums *all = m->channels.items;
    for (const channel_sums *c = all + 1; c < all + m->channels.count; c++)
        *all = (channel_sums){all->sum + c->sum, all->squares + c->squares, all->error + c->error,
                              all->count + c->count};
    m->channels.count = 1;
}

qrt_status errors_add(arena *a, error_meter *m, const sample_output *original,
                      const sample_output *changed, qrt_error *error)
{
    if (!m->name)
        m->name = arena_printf(a, "%s", original->name);
    m->is_float = original->is_float;
    m->has_positions |= original->count > original->channels;
    m->latest = 0;
    if (original->count == 0)
        return QRT_OK;
    fit_channels(a, m, original->channels);
    error_sums own = {0};
    for (size_t i = 0, channel = 0, step = 0; i < original->count; i++) {
        const double expected = original->numbers[i], got = changed->numbers[i];
        channel_sums *c = &m->channels.items[channel];
        if (++step == original->stride) {
            step = 0;
            channel = channel + 1 == m->channels.count ? 0 : channel + 1;
        }
        if (!isfinite(expected) ||
            (original->is_float && got == expected && fabs(got) >= LEAST_MASK_VALUE))
            continue;
        if (!isfinite(got))
            return FAIL(error, QRT_INVALID, "the model gives %g where the original gives %g", got,
                        expected);
        const double power = expected * expected, squared = (got - expected) * (got - expected);
        m->unequal += got != expected;
        error_sums_add(&own, &(error_sums){power, got * got, expected * got, squared,
                                           fabs(got - expected), 1});
        *c =
            (channel_sums){c->sum + expected, c->squares + power, c->error + squared, c->count + 1};
    }
    error_sums_add(&m->sums, &own);
    m->latest = error_ratio(own.error, own.original);
    if (own.count > 0)
        LIST_PUSH(a, m->samples,
                  (sample_power){own.original / (double)own.count, own.error / (double)own.count});
    return QRT_OK;
}

void errors_add_lengths(error_meter *m, const sample_output *original, const sample_output *changed)
{
    const size_t step = greatest_size(original->length ? original->count / original->length : 0, 1);
    const size_t change = greatest_size(original->count, changed->count) -
                          least_size(original->count, changed->count);
    m->length += original->count;
    m->length_change += change - least_size(change, original->length > 1 ? step : 0);
}

const char *output_title(arena *a, const output_error *e)
{
    static const char *const notes[] = {[COMPARED_AS_NUMBERS] = "",
                                        [COMPARED_AS_ROWS] = " (matched rows)",
                                        [COMPARED_AS_FRAMES] = " (aligned frames)",
                                        [COMPARED_AS_SPECTRA] = " (loudness spectra)",
                                        [COMPARED_AS_COUNT] = ""};
    return arena_printf(a, "%s%s", e->name, notes[e->basis]);
}

static double worst_error(const error_meter *m)
{
    double worst = 0;
    for (size_t i = 0; i < m->samples.count; i++) {
        const sample_power *s = &m->samples.items[i];
        const double average = m->sums.original / (double)m->sums.count;
        worst = fmax(worst, error_ratio(s->error, fmax(s->original, average)));
    }
    return worst;
}

static double balanced_error(arena *a, const error_meter *m)
{
    const size_t count = m->channels.count;
    if (m->sums.count < FEWEST_IN_A_CHANNEL * count)
        return error_ratio(m->sums.error, m->sums.original);
    double *spread = ARENA_NEW(a, double, count);
    for (size_t i = 0; i < count; i++) {
        const channel_sums *c = &m->channels.items[i];
        const double offset = c->count == 0 ? 0 : c->sum * c->sum / (double)c->count;
        spread[i] = fmax(c->squares - offset, LEAST_VARIANCE * c->squares);
    }
    const double median = median_of_positive(a, spread, count);
    double signal = 0, noise = 0;
    for (size_t i = 0; i < count; i++) {
        const double weight = spread[i] > median ? median / spread[i] : 1;
        signal += weight * spread[i];
        noise += weight * m->channels.items[i].error;
    }
    return error_ratio(noise, signal);
}

output_error errors_finish(arena *a, const error_meter *m)
{
    output_error e = {arena_printf(a, "%s", m->name), m->is_float, .basis = m->basis,
                      .length_error = (double)m->length_change / fmax((double)m->length, 1)};
    if (m->samples.count == 0)
        return e;
    e.has_positions = m->has_positions;
    e.relative = error_ratio(m->sums.error, m->sums.original);
    e.worst = worst_error(m);
    e.balanced = balanced_error(a, m);
    e.compared = m->sums.count;
    e.unequal = m->unequal;
    return e;
}
