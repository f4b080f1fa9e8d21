/* Runs the original graph with a shadow of each layer, and taps the outputs of both. */
#include "quant/compare.h"

#include "core/base/pool.h"
#include "core/base/system.h"
#include "core/ops/copy.h"
#include "core/passes/layers.h"
#include "quant/body_feeds.h"
#include "quant/calibrate/calibrate.h"
#include "quant/calibrate/statistics.h"
#include "quant/calibrate/tap.h"
#include "quant/parallel.h"
#include "quant/shadow_layers.h"
#include "quant/thresholds.h"

typedef struct tap {
    size_t output; /* its index among the graph's outputs */
    size_t width;
    bool sequence_first;
    const float *data; /* of the latest run */
} tap;

/* The running sums of one layer. */
typedef struct meter {
    layer_error *layer;
    tap expected, got, rounded;
    tap residual;           /* width 0 if the layer has none */
    double *signal, *noise; /* by channel */
    const float *pre_scale;
    interval kept; /* the range plus half a step: numbers in it are rounded, not clipped */
    float *scaled_row;
    histogram *histogram;
    uint64_t clipped;
} meter;

typedef struct comparer {
    graph *graph;
    meter *meters;
    size_t count;
    qrt_request *request;
    calibration_batch batch;
} comparer;

/* ---- Setting up ---- */

static size_t count_weights(const node *layer)
{
    size_t count = 0;
    for (int slot = 0; slot < layer->input_count; slot++)
        if (layer->op != OP_EMBEDDING ? slot == LINEAR_WEIGHT : slot % 2 == 0)
            count += (size_t)value_fixed_count(layer->inputs[slot]);
    return count;
}

static tap add_tap(graph *g, value *v)
{
    size_t output = 0;
    while (output < g->outputs.count && g->outputs.items[output].value != v)
        output++;
    if (output == g->outputs.count)
        graph_add_output(g, arena_printf(g->arena, "comparison tap %zu", output), v);
    return (tap){.output = output,
                 .width = (size_t)dim_fixed(dim_resolve(v->shape[v->rank - 1])),
                 .sequence_first = tap_is_sequence_first(g, v)};
}

static void add_histogram(arena *a, graph *g, const node *shadow, meter *m)
{
    m->layer->histogram = m->histogram = ARENA_NEW(a, histogram, 1);
    const bool rounds_input = shadow->op == OP_LINEAR || shadow->op == OP_CONV;
    m->rounded = rounds_input ? add_tap(g, shadow->inputs[LINEAR_X]) : m->expected;
    m->scaled_row = ARENA_NEW(g->arena, float, m->rounded.width);
    if (shadow->op == OP_EMBEDDING || !shadow->input_quant[LINEAR_X])
        return;
    m->pre_scale = shadow->input_quant[LINEAR_X]->pre_scale;
    m->layer->has_range = input_threshold(shadow, &m->layer->range);
    const interval range = m->layer->range;
    const float half_step = (range.high - range.low) / (2 * ACTIVATION_MAX);
    m->kept = (interval){range.low - half_step, range.high + half_step};
}

/* Allocates the layer's results in `a`, and the running sums in the graph's arena. */
static meter open_meter(arena *a, graph *g, shadow_pair pair, bool histograms, layer_error *layer)
{
    *layer =
        (layer_error){.node = arena_printf(a, "%s", pair.shadow->name),
                      .op = op_row_of(pair.shadow->op)->name,
                      .approach = node_int(pair.shadow, "relaxed", 0) ? APPROACH_DYNAMIC
                                                                      : layer_approach(pair.shadow),
                      .weights = count_weights(pair.shadow)};
    meter m = {.layer = layer, .expected = add_tap(g, pair.expected)};
    m.got = add_tap(g, pair.got);
    /* Subtracting the residual is approximate for a Conv, whose activation follows the addition. */
    if ((pair.layer->op == OP_LINEAR || pair.layer->op == OP_CONV) &&
        pair.layer->inputs[LINEAR_RESIDUAL])
        m.residual = add_tap(g, pair.layer->inputs[LINEAR_RESIDUAL]);
    m.signal = ARENA_NEW(g->arena, double, m.expected.width);
    m.noise = ARENA_NEW(g->arena, double, m.expected.width);
    if (histograms)
        add_histogram(a, g, pair.shadow, &m);
    return m;
}

/* ---- Measuring ---- */

static void add_error(void *user, size_t row)
{
    const meter *m = user;
    const size_t width = m->expected.width;
    const float *expected = m->expected.data + row * width;
    const float *got = m->got.data + row * width;
    const float *residual = m->residual.width ? m->residual.data + row * width : NULL;
    for (size_t i = 0; i < width; i++) {
        const double own = (double)expected[i] - (residual ? residual[i] : 0);
        const double difference = (double)got[i] - expected[i];
        m->signal[i] += own * own;
        m->noise[i] += difference * difference;
    }
}

static void add_to_histogram(void *user, size_t row)
{
    meter *m = user;
    const size_t width = m->rounded.width;
    const float *numbers = m->rounded.data + row * width;
    for (size_t i = 0; i < width; i++)
        m->scaled_row[i] = m->pre_scale ? numbers[i] * m->pre_scale[i] : numbers[i];
    for (size_t i = 0; m->layer->has_range && i < width; i++)
        m->clipped += m->scaled_row[i] < m->kept.low || m->scaled_row[i] > m->kept.high;
    histogram_add(m->histogram, m->scaled_row, width);
}

static void visit_rows(const comparer *c, tap *t, row_visitor visit, meter *m)
{
    const qrt_tensor *output = qrt_request_output(c->request, t->output);
    t->data = output->data;
    for (size_t sample = 0; sample < c->batch.samples; sample++)
        tap_visit_rows(output, t->sequence_first, &c->batch, sample, visit, m);
}

static void measure_layer(void *context, size_t index)
{
    const comparer *c = context;
    meter *m = &c->meters[index];
    m->got.data = qrt_request_output(c->request, m->got.output)->data;
    m->residual.data = qrt_request_output(c->request, m->residual.output)->data;
    visit_rows(c, &m->expected, add_error, m);
    if (m->histogram)
        visit_rows(c, &m->rounded, add_to_histogram, m);
}

static qrt_status run_batches(comparer *c, const session_options *options,
                              const quantize_callbacks *callbacks, qrt_error *error)
{
    arena *a = c->graph->arena;
    qrt_team *team = NULL;
    TRY(pool_create(a, options->threads ? options->threads : system_threads(), NULL, &team, error));
    for (size_t samples = 0;; samples += c->batch.samples) {
        TRY(report_samples(callbacks, samples, error));
        c->batch = (calibration_batch){0};
        TRY(callbacks->next_batch(callbacks->user, &c->batch, error));
        if (c->batch.samples == 0)
            return samples ? QRT_OK : FAIL(error, QRT_INVALID, "there are no samples to compare");
        if (!c->request)
            TRY(tap_request(a, c->graph, *options, c->batch.mask != NULL, &c->request, error));
        TRY(request_run_with(c->request, c->batch.inputs, c->batch.input_count, error));
        parallel_for(team, c->count, measure_layer, c);
    }
}

/* ---- Results ---- */

static qrt_status finish_meter(const graph *g, const meter *m, qrt_error *error)
{
    const double limit = pow(10, GREATEST_SQNR_DB / 10);
    const double median = median_of_positive(g->arena, m->signal, m->expected.width);
    double signal = 0, noise = 0;
    for (size_t i = 0; i < m->expected.width; i++) {
        if (!isfinite(m->signal[i]))
            return FAIL(error, QRT_INVALID, "%s: layer \"%s\": its output holds NaN or infinity",
                        g->source, m->layer->node);
        const double weight = m->signal[i] > median ? median / m->signal[i] : 1;
        signal += weight * m->signal[i];
        noise += weight * m->noise[i];
    }
    /* fmin turns a NaN into the limit. */
    m->layer->noise = noise == 0 ? 1 / limit : fmax(fmin(noise / signal, limit), 1 / limit);
    if (m->histogram && m->histogram->total)
        m->layer->clipped = (double)m->clipped / (double)m->histogram->total;
    return QRT_OK;
}

static qrt_status compare_in(arena *a, graph *g, const graph *changed,
                             const compare_options *options, const quantize_callbacks *callbacks,
                             layer_comparison *result, qrt_error *error)
{
    shadow_list shadows;
    TRY(add_shadow_layers(g, changed, &shadows, error));
    result->unpaired += shadows.unpaired;
    comparer c = {g, ARENA_NEW(g->arena, meter, shadows.pairs.count), .count = shadows.pairs.count};
    if (c.count == 0)
        return QRT_OK;
    LIST_RESERVE(a, result->layers, result->layers.count + c.count);
    layer_error *layers = result->layers.items + result->layers.count;
    result->layers.count += c.count;
    for (size_t i = 0; i < c.count; i++)
        c.meters[i] = open_meter(a, g, shadows.pairs.items[i], options->histograms, &layers[i]);
    TRY(run_batches(&c, &options->session, callbacks, error));
    for (size_t i = 0; i < c.count; i++)
        TRY(finish_meter(g, &c.meters[i], error));
    return QRT_OK;
}

/* The graph of `changed` that has a layer of the same name as one of `body`'s, or NULL. */
static const graph *counterpart(graph_list changed, const graph *body)
{
    FOR_EACH_NODE (n, body)
        for (size_t i = 1; is_layer(n) && i < changed.count; i++)
            FOR_EACH_NODE (other, changed.items[i])
                if (is_layer(other) && strcmp(other->name, n->name) == 0)
                    return changed.items[i];
    return NULL;
}

static qrt_status compare_with_bodies(arena *a, arena *scratch, const graph *original,
                                      const graph *changed, const compare_options *options,
                                      const quantize_callbacks *callbacks, layer_comparison *result,
                                      qrt_error *error)
{
    body_feeds *feeds = body_feeds_open(scratch, original, &options->session, callbacks);
    const quantize_callbacks passing = feeds ? body_feeds_pass(feeds) : *callbacks;
    TRY(compare_in(a, graph_clone(scratch, original), changed, options, &passing, result, error));
    if (!feeds)
        return QRT_OK;
    TRY(body_feeds_finish(feeds, &(size_t){0}, error));
    const graph_list ours = graph_with_bodies(scratch, original);
    const graph_list theirs = graph_with_bodies(scratch, changed);
    for (size_t i = 1; i < ours.count; i++) {
        const graph *partner = counterpart(theirs, ours.items[i]);
        const quantize_callbacks replay =
            partner ? body_feeds_replay(feeds, ours.items[i]) : (quantize_callbacks){0};
        if (!replay.samples) {
            FOR_EACH_NODE (n, ours.items[i])
                result->unpaired += is_layer(n) && !partner;
            continue;
        }
        graph *recorded = graph_clone(scratch, partner);
        copy_properties(recorded, changed);
        TRY(compare_in(a, graph_clone(scratch, ours.items[i]), recorded, options, &replay, result,
                       error));
    }
    return QRT_OK;
}

qrt_status compare_layers(arena *a, const graph *original, const graph *changed,
                          const compare_options *options, const quantize_callbacks *callbacks,
                          layer_comparison *result, qrt_error *error)
{
    arena *scratch = arena_create(a);
    *result = (layer_comparison){0};
    const qrt_status status =
        compare_with_bodies(a, scratch, original, changed, options, callbacks, result, error);
    arena_destroy(scratch);
    return status;
}

double layer_sqnr_db(const layer_error *layer)
{
    return -10 * log10(layer->noise);
}

const layer_error **layers_worst_first(arena *a, const layer_comparison *comparison)
{
    const size_t count = comparison->layers.count;
    double *noises = ARENA_NEW(a, double, count);
    for (size_t i = 0; i < count; i++)
        noises[i] = comparison->layers.items[i].noise;
    const size_t *order = indices_greatest_first(a, noises, count);
    const layer_error **ranked = ARENA_NEW(a, const layer_error *, count);
    for (size_t i = 0; i < count; i++)
        ranked[i] = &comparison->layers.items[order[i]];
    return ranked;
}
