#include "quant/calibrate.h"

#include "core/base/file.h"
#include "quant/parallel.h"
#include "quant/tap.h"

typedef struct calibration {
    const graph *graph;
    const quantize_plan *plan;
    size_t *first_tap; /* by group: the index among the outputs of its first reader's input */
    qrt_request *request;
    calibration_batch batch;
} calibration;

qrt_status report_progress(const quantize_callbacks *callbacks, quantize_stage stage, size_t done,
                           size_t total, qrt_error *error)
{
    if (callbacks->progress && !callbacks->progress(callbacks->user, stage, done, total))
        return FAIL(error, QRT_CANCELLED, "quantizing was cancelled");
    return QRT_OK;
}

static graph *clone_with_taps(arena *a, const calibration *c)
{
    graph *copy = graph_clone(a, c->graph);
    node **copy_of = ARENA_NEW(a, node *, copy->node_ids);
    FOR_EACH_NODE (n, copy)
        copy_of[n->id] = n;
    for (size_t i = 0; i < c->plan->groups.count; i++) {
        const linear_group *group = &c->plan->groups.items[i];
        c->first_tap[i] = copy->outputs.count;
        for (size_t j = 0; j < group->readers.count; j++) {
            const node *reader = copy_of[group->readers.items[j]->id];
            const char *name = arena_printf(a, "calibration tap %zu", copy->outputs.count);
            graph_add_output(copy, name, reader->inputs[LINEAR_X]);
        }
    }
    return copy;
}

static qrt_status open_request(arena *a, calibration *c, session_options options, qrt_error *error)
{
    options.streams = 1;
    options.hint = HINT_LATENCY;
    options.one_device = true;
    options.padded_outputs_unspecified = c->batch.mask != NULL; /* else every row is counted */
    qrt_session *session = NULL;
    TRY(session_create(a, clone_with_taps(a, c), &options, &session, error));
    return request_create(a, session, &c->request, error);
}

static void add_batch_to_group(void *context, size_t index)
{
    const calibration *c = context;
    const linear_group *group = &c->plan->groups.items[index];
    for (size_t sample = 0; sample < c->batch.samples; sample++) {
        for (size_t j = 0; j < group->readers.count; j++) {
            const qrt_tensor *tap = qrt_request_output(c->request, c->first_tap[index] + j);
            const value *input = group->readers.items[j]->inputs[LINEAR_X];
            tap_add_sample(tap, tap_is_sequence_first(c->graph, input), &c->batch, sample,
                           group->statistics);
        }
        statistics_end_sample(group->statistics);
    }
}

/* Groups are in the graph's order, so this names the layer nearest to the cause. */
static qrt_status check_finite(const calibration *c, qrt_error *error)
{
    for (size_t i = 0; i < c->plan->groups.count; i++) {
        const linear_group *group = &c->plan->groups.items[i];
        if (!statistics_finite(group->statistics))
            return FAIL(error, QRT_INVALID,
                        "%s: layer \"%s\": its input holds NaN or infinity on the calibration data",
                        c->graph->source, group->layers.items[0]->name);
    }
    return QRT_OK;
}

static qrt_status check_every_group_has_rows(const calibration *c, qrt_error *error)
{
    for (size_t i = 0; i < c->plan->groups.count; i++) {
        const linear_group *group = &c->plan->groups.items[i];
        if (group->statistics->rows == 0)
            return FAIL(error, QRT_INVALID,
                        "%s: layer \"%s\": every calibration sample is empty or all padding",
                        c->graph->source, group->layers.items[0]->name);
    }
    return QRT_OK;
}

/* Tables stay in the mapped file, where more samples would touch ever more of their pages. */
static void evict_tables(const graph *g)
{
    FOR_EACH_NODE (n, g) {
        for (int slot = 0; n->op == OP_EMBEDDING && slot < n->input_count; slot++) {
            const value *table = n->inputs[slot];
            if (is_float_table(n, slot))
                file_evict(table->data, dim_fixed(value_count(g, table)) * sizeof(float));
        }
    }
}

static qrt_status next_batch(calibration *c, const quantize_callbacks *callbacks, qrt_error *error)
{
    c->batch = (calibration_batch){0};
    return callbacks->next_batch(callbacks->user, &c->batch, error);
}

static qrt_status run_batches(arena *a, calibration *c, const session_options *options,
                              const quantize_callbacks *callbacks, qrt_team *team, size_t *samples,
                              qrt_error *error)
{
    TRY(next_batch(c, callbacks, error));
    if (c->batch.samples == 0)
        return FAIL(error, QRT_INVALID, "there are no calibration samples");
    TRY(open_request(a, c, *options, error));
    while (c->batch.samples > 0) {
        TRY(request_run_with(c->request, c->batch.inputs, c->batch.input_count, error));
        parallel_for(team, c->plan->groups.count, add_batch_to_group, c);
        TRY(check_finite(c, error));
        evict_tables(c->graph);
        *samples += c->batch.samples;
        TRY(report_progress(callbacks, STAGE_CALIBRATING, *samples, 0, error));
        TRY(next_batch(c, callbacks, error));
    }
    return check_every_group_has_rows(c, error);
}

qrt_status calibrate(arena *a, const graph *g, quantize_plan *plan, const session_options *options,
                     const quantize_callbacks *callbacks, qrt_team *team, size_t *samples,
                     qrt_error *error)
{
    for (size_t i = 0; i < plan->groups.count; i++) {
        linear_group *group = &plan->groups.items[i];
        group->statistics = statistics_create(a, linear_depth(group->layers.items[0]));
    }
    arena *pass = arena_create(a);
    calibration c = {g, plan, .first_tap = ARENA_NEW(pass, size_t, plan->groups.count)};
    qrt_status status = run_batches(pass, &c, options, callbacks, team, samples, error);
    arena_destroy(pass);
    return status;
}
