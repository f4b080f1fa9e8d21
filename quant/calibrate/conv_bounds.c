/* In early layers, a channel's greatest peak is a good bound. In late layers a channel may detect
 * one kind of object, and respond far more to a new image than to any before. So a bound is the
 * peak plus two margins: one from the spread of the channel's own peaks, and one from that of all
 * channels. The margins are cross-validated for each feature map, by leaving out the sample that
 * set each peak. No calibration value lies beyond a bound, so rare peaks are never clipped. */
#include "quant/calibrate/conv_statistics.h"

static const double own_margins[] = {0, 0.125, 0.25, 0.5, 1, 2};
static const double pooled_margins[] = {0.125, 0.25, 0.5, 1, 2, 4};

/* A clipped peak counts this many times its squared error. It spans several pixels, whose errors
 * have one sign, while those of rounding average out in the layers that follow. */
#define CLIPPING_HARM 300

/* Few samples show too little spread, so bounds also exceed each peak by this * peak / samples. */
#define FEW_SAMPLES_HEADROOM 2.0

/* The gain of a channel that nothing reads, relative to the greatest gain. */
#define MIN_RELATIVE_GAIN 1e-6

/* In channel_importance, no range counts as less than this fraction of the median range. */
#define NARROWEST_OUTPUT 0.25

/* Two samples' extremes count as equal if they differ by less than this fraction. */
#define SAME_EXTREME 1e-3F

/* ---- Gains ---- */

static bool is_convolved(const use *u)
{
    const value *weight = u->node->op == OP_CONV ? u->node->inputs[CONV_WEIGHT] : NULL;
    return weight && u->slot == CONV_X && weight->data && weight->type == QRT_F32;
}

const float *channel_importance(arena *a, const statistics *s)
{
    double *ranges = ARENA_NEW(a, double, s->channels);
    for (size_t m = 0; m < s->channels; m++)
        ranges[m] = (double)s->peaks[SIDE_HIGH].first[m] + s->peaks[SIDE_LOW].first[m];
    const double median = median_of_positive(a, ranges, s->channels);
    float *importance = ARENA_NEW(a, float, s->channels);
    for (size_t m = 0; m < s->channels; m++)
        importance[m] = median > 0 ? (float)(1 / fmax(ranges[m] / median, NARROWEST_OUTPUT)) : 1;
    return importance;
}

static void add_squared_weights(arena *a, const node *conv, const statistics *result, double *sums)
{
    const value *weight = conv->inputs[CONV_WEIGHT];
    const size_t taps = filter_taps(conv), inputs = (size_t)dim_fixed(weight->shape[1]);
    const size_t group_outputs = result->channels / filter_groups(conv);
    const float *importance = channel_importance(a, result);
    arena *scratch = arena_create(a);
    const float *next = constant_tensor(scratch, weight).data;
    for (size_t m = 0; m < result->channels; m++) {
        double *own = sums + m / group_outputs * inputs;
        for (size_t c = 0; c < inputs; c++) {
            for (size_t tap = 0; tap < taps; tap++) {
                const double effect = (double)importance[m] * *next++;
                own[c] += effect * effect;
            }
        }
    }
    arena_destroy(scratch);
}

static const float *find_gains(arena *a, arena *scratch, const conv_statistics *set,
                               const feature_map *fm)
{
    const size_t channels = fm->statistics->channels;
    double *sums = ARENA_NEW(scratch, double, channels), greatest = 0;
    FOR_EACH_USE (u, fm->like)
        if (is_convolved(u) && conv_statistics_cover(set, u->node))
            add_squared_weights(scratch, u->node,
                                set->of_value[u->node->outputs[0]->id]->statistics, sums);
    for (size_t c = 0; c < channels; c++)
        greatest = fmax(greatest, sums[c]);
    float *gains = ARENA_NEW(a, float, channels);
    for (size_t c = 0; c < channels; c++)
        gains[c] =
            isnormal(greatest) ? (float)fmax(sqrt(sums[c] / greatest), MIN_RELATIVE_GAIN) : 1;
    return gains;
}

/* ---- Margins ---- */

typedef struct margins {
    double own, pooled;
    bool by_effect; /* spreads are pooled after weighting each channel by its gain */
} margins;

/* The hard limit of one side of the feature map, or infinity. An extreme that two samples both
 * reached, as happens after a ReLU or a SiLU, is taken to be a limit. */
static double limit_of_side(const feature_map *fm, side which)
{
    const statistics *s = fm->statistics;
    const float first = interval_of(s->peaks[which].first, s->channels).high;
    const float second = interval_of(s->peaks[which].second, s->channels).high;
    const float seen = first - second <= SAME_EXTREME * fabsf(first) ? first : INFINITY;
    return which == SIDE_HIGH ? smaller(seen, fm->greatest) : seen;
}

/* Computes each channel's bound from its `peak`. The pooled margin never lifts a bound above the
 * greatest bound that any channel gets from its own margin. */
static void bound_side(const feature_map *fm, side which, const float *peak, margins m,
                       float *bounds)
{
    const statistics *s = fm->statistics;
    const double samples = (double)s->samples;
    double pooled = 0, widest = 0;
    for (size_t c = 0; c < s->channels; c++) {
        const double spread = fmax(peak[c] - s->peaks[which].sum[c] / samples, 0);
        bounds[c] =
            (float)(peak[c] + m.own * spread + FEW_SAMPLES_HEADROOM / samples * fabsf(peak[c]));
        pooled += spread * (m.by_effect ? fm->gains[c] : 1) / (double)s->channels;
        widest = fmax(widest, bounds[c]);
    }
    const double limit = fmin(widest, limit_of_side(fm, which));
    for (size_t c = 0; c < s->channels; c++) {
        const double shared = m.pooled * pooled / (m.by_effect ? fm->gains[c] : 1);
        bounds[c] = larger((float)(bounds[c] + shared < limit ? bounds[c] + shared : limit), 0);
    }
}

/* The error in an average pixel, with bounds set without each channel's greatest peak. */
static double held_out_error(const feature_map *fm, margins m, float *const bounds[SIDES])
{
    const statistics *s = fm->statistics;
    for (side which = 0; which < SIDES; which++) {
        const peaks *p = &s->peaks[which];
        bound_side(fm, which, s->samples > 1 ? p->second : p->first, m, bounds[which]);
    }
    const double harm = CLIPPING_HARM / (double)s->rows;
    double error = 0;
    for (size_t c = 0; c < s->channels; c++) {
        const double step = ((double)bounds[SIDE_HIGH][c] + bounds[SIDE_LOW][c]) / ACTIVATION_MAX;
        const double above = larger(s->peaks[SIDE_HIGH].first[c] - bounds[SIDE_HIGH][c], 0);
        const double below = larger(s->peaks[SIDE_LOW].first[c] - bounds[SIDE_LOW][c], 0);
        const double gain = fm->gains[c];
        error += gain * gain *
                 (ROUNDING_VARIANCE * step * step + harm * (above * above + below * below));
    }
    return error;
}

static margins best_margins(const feature_map *fm, float *const bounds[SIDES])
{
    margins best = {0};
    double least = INFINITY;
    for (size_t i = 0; i < COUNT_OF(own_margins); i++) {
        for (size_t j = 0; j < 2 * COUNT_OF(pooled_margins); j++) {
            const margins tried = {own_margins[i], pooled_margins[j / 2], j % 2};
            const double error = held_out_error(fm, tried, bounds);
            best = error < least ? tried : best;
            least = fmin(error, least);
        }
    }
    return best;
}

static void bound_feature_map(arena *a, arena *scratch, const conv_statistics *set, feature_map *fm)
{
    const statistics *s = fm->statistics;
    float *const sides[SIDES] = {ARENA_NEW(scratch, float, s->channels),
                                 ARENA_NEW(scratch, float, s->channels)};
    fm->gains = find_gains(a, scratch, set, fm);
    const margins best = best_margins(fm, sides);
    for (side which = 0; which < SIDES; which++)
        bound_side(fm, which, s->peaks[which].first, best, sides[which]);
    interval *bounds = ARENA_NEW(a, interval, s->channels);
    for (size_t c = 0; c < s->channels; c++)
        bounds[c] = (interval){-sides[SIDE_LOW][c], sides[SIDE_HIGH][c]};
    fm->bounds = bounds;
}

/* The sum below which the Conv's epilogue is constant, or very nearly. */
static float floor_of_epilogue(const node *conv)
{
    static const struct {
        const char *name;
        float floor;
    } floors[] = {{"relu", 0}, {"hardswish", -3}, {"gelu", -4}, {"gelu_tanh", -4}, {"silu", -10}};
    const char *activation = node_text(conv, "activation", "none");
    for (size_t i = 0; i < COUNT_OF(floors); i++)
        if (strcmp(activation, floors[i].name) == 0)
            return floors[i].floor;
    return strcmp(activation, "none") == 0 ? smaller(node_float(conv, "min", -INFINITY), 0)
                                           : -INFINITY;
}

/* The sums' range can stop where even the largest residual cannot lift them above that floor. */
static void cut_sums_at_floor(const conv_statistics *set, const node *conv)
{
    const feature_map *sums = set->sums_of[conv->id];
    const value *added = conv->inputs[CONV_RESIDUAL];
    const float least = floor_of_epilogue(conv);
    for (size_t c = 0; sums && sums->bounds && c < sums->statistics->channels; c++)
        sums->bounds[c].low = larger(
            sums->bounds[c].low, least - (added ? set->of_value[added->id]->bounds[c].high : 0));
}

void find_channel_bounds(arena *a, const conv_statistics *set)
{
    for (size_t i = 0; i < set->all.count; i++) {
        if (set->all.items[i]->statistics->rows == 0)
            continue;
        arena *scratch = arena_create(a);
        bound_feature_map(a, scratch, set, set->all.items[i]);
        arena_destroy(scratch);
    }
    for (size_t i = 0; i < set->convs.count; i++)
        cut_sums_at_floor(set, set->convs.items[i]);
}
