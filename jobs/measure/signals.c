/* Compares outputs whose length the model chooses.
 *
 * One changed duration or a drift of phase makes two waveforms differ everywhere, though they sound
 * the same. So a waveform becomes a series of loudness spectra, and the frames of the two models
 * are aligned by dynamic time warping. */
#include "jobs/measure/sample.h"

#include "core/base/order.h"

#include <complex.h>
#include <math.h>

/* At the sample rates of speech, a window is 20 to 30 ms long. */
enum { WINDOW = 512, HOP = 128, BANDS = 40 };

/* A signal with more channels already has frames, as a spectrogram does. */
enum { MOST_SOUND_CHANNELS = 7 };

/* Bands have equal widths up to about this bin, and then widen in proportion, as mel bands do. */
#define KNEE_BIN 16.0

/* How many frames the alignment may stray from an even stretch of one signal over the other. */
enum { MOST_SHIFT = 32, SHIFTS = 2 * MOST_SHIFT + 1 };

/* ---- Spectra ---- */

/* `turns` has the WINDOW-th roots of unity, and `step` is WINDOW / count. */
static void fourier(const double *from, size_t step, size_t count, const double complex *turns,
                    double complex *to)
{
    if (count == 1) {
        *to = *from;
        return;
    }
    const size_t half = count / 2;
    fourier(from, 2 * step, half, turns, to);
    fourier(from + step, 2 * step, half, turns, to + half);
    for (size_t i = 0; i < half; i++) {
        const double complex odd = turns[i * step] * to[half + i];
        to[half + i] = to[i] - odd;
        to[i] += odd;
    }
}

/* Loudness grows with about the fourth root of a band's power. */
static void loudness_by_band(const double complex *bins, float *bands)
{
    const double range = log1p(WINDOW / 2.0 / KNEE_BIN);
    for (size_t band = 0, bin = 0; band < BANDS; band++) {
        const double end = KNEE_BIN * expm1(range * (double)(band + 1) / BANDS);
        double power = 0;
        for (; (double)bin < end; bin++)
            power += creal(bins[bin] * conj(bins[bin]));
        bands[band] = (float)sqrt(sqrt(power));
    }
}

static void make_spectra(arena *a, sample_output *sound)
{
    const size_t frames = (sound->length + HOP - 1) / HOP, channels = sound->channels;
    float *spectra = ARENA_NEW(a, float, (frames * channels * BANDS));
    double *windowed = ARENA_NEW(a, double, WINDOW);
    double complex *turns = ARENA_NEW(a, double complex, WINDOW);
    double complex *bins = ARENA_NEW(a, double complex, WINDOW);
    for (size_t i = 0; i < WINDOW; i++)
        turns[i] = cexp(-2 * M_PI * I * (double)i / WINDOW);
    for (size_t n = 0; n < frames * channels; n++) {
        for (size_t i = 0; i < WINDOW; i++) {
            const size_t at = n / channels * HOP + i - WINDOW / 2; /* wraps before the start */
            const double hann = (1 - creal(turns[i])) / 2;
            windowed[i] =
                at < sound->length ? hann * sound->numbers[at * channels + n % channels] : 0;
        }
        fourier(windowed, 1, WINDOW, turns, bins);
        loudness_by_band(bins, spectra + n * BANDS);
    }
    sound->numbers = spectra;
    sound->length = frames;
    sound->channels *= BANDS;
    sound->count = frames * sound->channels;
}

/* ---- Alignment ---- */

/* The frame of `changed` that is `shift` - MOST_SHIFT frames after the even stretch's. */
static const float *shifted_frame(const sample_output *original, const sample_output *changed,
                                  size_t frame, size_t shift)
{
    const size_t even = (2 * frame + 1) * changed->length / (2 * original->length);
    const size_t at = greatest_size(even + shift, MOST_SHIFT) - MOST_SHIFT;
    return changed->numbers + least_size(at, changed->length - 1) * changed->channels;
}

/* The shift that leads to `shift` most cheaply. It changes by at most 1 from frame to frame. */
static size_t previous_shift(const double *costs, size_t shift)
{
    size_t best = shift;
    if (shift > 0 && costs[shift - 1] < costs[best])
        best = shift - 1;
    return shift + 1 < SHIFTS && costs[shift + 1] < costs[best] ? shift + 1 : best;
}

/* Gives `changed` a frame for each of the original's. Both signals start and end together. */
static void align_frames(arena *a, const sample_output *original, sample_output *changed)
{
    const size_t frames = original->length, width = original->channels;
    uint8_t *previous = ARENA_NEW(a, uint8_t, (frames * SHIFTS));
    double costs[SHIFTS], next[SHIFTS];
    for (size_t shift = 0; shift < SHIFTS; shift++)
        costs[shift] = shift == MOST_SHIFT ? 0 : INFINITY;
    for (size_t frame = 0; frame < frames; frame++) {
        for (size_t shift = 0; shift < SHIFTS; shift++) {
            const size_t before = previous_shift(costs, shift);
            previous[frame * SHIFTS + shift] = (uint8_t)before;
            next[shift] = costs[before] +
                          squared_distance(original->numbers + frame * width,
                                           shifted_frame(original, changed, frame, shift), width);
        }
        memcpy(costs, next, sizeof costs);
    }
    float *aligned = ARENA_NEW(a, float, original->count);
    for (size_t frame = frames, shift = MOST_SHIFT; frame-- > 0;) {
        memcpy(aligned + frame * width, shifted_frame(original, changed, frame, shift),
               width * sizeof *aligned);
        shift = previous[frame * SHIFTS + shift];
    }
    changed->numbers = aligned;
}

bool match_signals(arena *a, sample_output *original, sample_output *changed)
{
    const bool is_sound = original->channels <= MOST_SOUND_CHANNELS && original->length >= WINDOW;
    if (is_sound) {
        make_spectra(a, original);
        make_spectra(a, changed);
    }
    if (changed->length == 0)
        changed->numbers = ARENA_NEW(a, float, original->count);
    else
        align_frames(a, original, changed);
    changed->count = original->count;
    return is_sound;
}

/* ---- Any other output ---- */

static void crop(arena *a, sample_output *output, const int64_t *shape)
{
    const size_t count = (size_t)shape_count(shape, output->rank);
    float *kept = ARENA_NEW(a, float, count);
    for (size_t i = 0; i < count; i++) {
        size_t at = 0, stride = 1;
        for (size_t axis = output->rank, rest = i; axis-- > 0; rest /= (size_t)shape[axis]) {
            at += rest % (size_t)shape[axis] * stride;
            stride *= (size_t)output->shape[axis];
        }
        kept[i] = output->numbers[at];
    }
    output->numbers = kept;
    output->count = count;
}

void match_overlap(arena *a, sample_output *original, sample_output *changed)
{
    if (original->rank != changed->rank || original->count == 0 || changed->count == 0) {
        original->count = changed->count = least_size(original->count, changed->count);
        return;
    }
    int64_t shared[QRT_MAX_RANK];
    for (size_t axis = 0; axis < original->rank; axis++)
        shared[axis] = least_int(original->shape[axis], changed->shape[axis]);
    crop(a, original, shared);
    crop(a, changed, shared);
}
