#include "quant/calibrate/calibrate.h"

#include "core/base/stored.h"
#include "core/ops/nn/recurrent.h"
#include "quant/calibrate/conv_statistics.h"
#include "quant/calibrate/tap.h"
#include "quant/numeric.h"
#include "quant/parallel.h"

typedef struct calibration {
    const graph *graph;
    const quantize_plan *plan;
    size_t *taps; /* by a value's id: its index among the outputs, plus 1; 0 if it is not one */
    bool *packed; /* by output index: the output holds only the unpadded tokens */
    size_t slots; /* the index of the output that maps padded positions to packed rows */
    distribution **of_input; /* by a value's id, if it is the only input of a group */
    qrt_request *request;
    calibration_batch batch;
    size_t first_sample, all_samples; /* the index of the batch's first sample, and the total */
} calibration;

qrt_status report_samples(const quantize_callbacks *callbacks, size_t done, qrt_error *error)
{
    const size_t total = callbacks->samples;
    return watcher_report(callbacks->watcher, callbacks->stage,
                          total && done > total ? total : done, total, error);
}

static void add_tap(const calibration *c, graph *g, value *v)
{
    if (c->taps[v->id])
        return;
    graph_add_output(g, arena_printf(g->arena, "calibration tap %zu", g->outputs.count), v);
    c->taps[v->id] = g->outputs.count;
}

static graph *clone_with_taps(arena *a, const calibration *c)
{
    graph *copy = graph_clone(a, c->graph);
    for (size_t i = 0; i < copy->outputs.count; i++)
        c->taps[copy->outputs.items[i].value->id] = i + 1;
    bool *observed = ARENA_NEW(a, bool, copy->node_ids);
    for (size_t i = 0; i < c->plan->layers.count; i++)
        observed[c->plan->layers.items[i].node->id] =
            c->plan->layers.items[i].output || c->plan->layers.items[i].states;
    FOR_EACH_NODE (n, copy) {
        /* 16-bit products are faster, and precise enough to find INT8 ranges. */
        if (n->op == OP_LINEAR)
            node_set_attribute(copy, n, ATTR_INT("relaxed", 1));
        if (observed[n->id] && n->op == OP_LINEAR) {
            add_tap(c, copy, n->inputs[LINEAR_X]);
            add_tap(c, copy, n->outputs[0]);
        }
        if (observed[n->id] && n->op == OP_RECURRENCE)
            add_tap(c, copy, n->outputs[0]);
    }
    return copy;
}

/* Skips the padding here: a session would do so too, but then unpack every tap again. */
static qrt_status open_request(arena *a, calibration *c, session_options options, qrt_error *error)
{
    graph *tapped = clone_with_taps(a, c);
    const size_t count = tapped->outputs.count;
    c->packed = ARENA_NEW(a, bool, count);
    TRY(conv_statistics_tap(c->plan->conv_stats, tapped, error));
    c->slots = tapped->outputs.count;
    if (c->batch.mask && !options.keep_padding) {
        choose_approximations(tapped);
        if (!options.keep_dead_rows)
            TRY(skip_dead_rows(tapped, error));
        TRY(skip_padding(tapped, true, error));
        leave_outputs_packed(tapped, count, c->packed);
        options.keep_dead_rows = options.keep_padding = true;
    }
    return tap_request(a, tapped, options, c->batch.mask != NULL, &c->request, error);
}

static void add_output_row(void *user, size_t row)
{
    const tap_rows *rows = user;
    distribution_add(rows->sink, rows->data + row * rows->width, rows->width);
}

static void add_sample(const calibration *c, const value *v, size_t sample, row_visitor add,
                       void *sink)
{
    const size_t index = c->taps[v->id] - 1;
    const qrt_tensor *tap = qrt_request_output(c->request, index);
    tap_rows rows = {tap->data, (size_t)tap->shape[tap->rank - 1], sink};
    if (c->packed[index])
        tap_visit_packed_rows(tap, qrt_request_output(c->request, c->slots), &c->batch, sample, add,
                              &rows);
    else
        tap_visit_rows(tap, tap_is_sequence_first(c->graph, v), &c->batch, sample, add, &rows);
}

static void add_output(const calibration *c, const planned_layer *layer, size_t sample)
{
    const value *output = layer->node->outputs[0];
    if (c->of_input[output->id])
        return;
    add_sample(c, output, sample, add_output_row, layer->output);
    distribution_end_sample(layer->output);
}

typedef struct picked_rows {
    hessian *hessian;
    row_picker picker;
} picked_rows;

static void add_picked_row(void *user, size_t row)
{
    const tap_rows *rows = user;
    picked_rows *picked = rows->sink;
    if (row_picker_takes(&picked->picker))
        hessian_add_row(picked->hessian, rows->data + row * rows->width);
}

static void add_inputs(const calibration *c, const linear_group *group, size_t sample,
                       row_visitor add, void *sink)
{
    for (size_t j = 0; j < group->readers.count; j++)
        add_sample(c, group->readers.items[j]->inputs[LINEAR_X], sample, add, sink);
}

static void add_batch_to_group(void *context, size_t index)
{
    const calibration *c = context;
    const linear_group *group = &c->plan->groups.items[index];
    for (size_t sample = 0; sample < c->batch.samples; sample++) {
        add_inputs(c, group, sample, add_to_statistics, group->statistics);
        picked_rows picked = {group->hessian,
                              row_picker_start(c->first_sample + sample, c->all_samples,
                                               group->statistics->open_rows)};
        if (group->hessian)
            add_inputs(c, group, sample, add_picked_row, &picked);
        statistics_end_sample(group->statistics);
        for (size_t j = 0; j < group->layers.count; j++)
            add_output(c, group->layers.items[j], sample);
    }
}

static void count_row(void *user, size_t row)
{
    (void)row;
    ++*(size_t *)((tap_rows *)user)->sink;
}

static void add_picked_state(void *user, size_t row)
{
    const tap_rows *rows = user;
    if (all_within(rows->data + row * rows->width, rows->width, GREATEST_FACTOR))
        add_picked_row(user, row);
}

/* A Recurrence's results are also the states that it multiplies by its weights. */
static void add_batch_to_states(void *context, size_t index)
{
    const calibration *c = context;
    const planned_layer *layer = &c->plan->layers.items[index];
    for (size_t sample = 0; layer->states && sample < c->batch.samples; sample++) {
        size_t rows = 0;
        add_sample(c, layer->node->outputs[0], sample, count_row, &rows);
        picked_rows picked = {layer->states,
                              row_picker_start(c->first_sample + sample, c->all_samples, rows)};
        add_sample(c, layer->node->outputs[0], sample, add_picked_state, &picked);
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
                        c->graph->source, group->layers.items[0]->node->name);
    }
    return QRT_OK;
}

static void finish_group(void *context, size_t index)
{
    const calibration *c = context;
    if (c->plan->groups.items[index].hessian)
        hessian_finish(c->plan->groups.items[index].hessian);
}

/* A layer that saw no rows, such as one that reads an empty cache, gets no statistics. */
static qrt_status finish_statistics(calibration *c, qrt_team *team, qrt_error *error)
{
    parallel_for(team, c->plan->groups.count, finish_group, c);
    for (size_t i = 0; i < c->plan->layers.count; i++)
        if (c->plan->layers.items[i].states)
            hessian_finish(c->plan->layers.items[i].states);
    bool any = conv_statistics_finish(c->plan->conv_stats);
    for (size_t i = 0; i < c->plan->groups.count; i++) {
        linear_group *group = &c->plan->groups.items[i];
        if (group->statistics->rows == 0)
            group->statistics = NULL;
        any |= group->statistics != NULL;
    }
    if (!any)
        return FAIL(error, QRT_INVALID, "%s: every calibration sample is empty or all padding",
                    c->graph->source);
    return QRT_OK;
}

/* Without this, ever more rows of a large table would stay in memory. */
static void forget_table_rows(const graph *g)
{
    FOR_EACH_NODE (n, g) {
        for (int slot = 0; n->op == OP_EMBEDDING && slot < n->input_count; slot++) {
            const value *table = n->inputs[slot];
            if (is_float_table(n, slot))
                stored_forget_pages(table->data, (size_t)value_fixed_count(table) * sizeof(float));
        }
    }
}

static qrt_status next_batch(calibration *c, const quantize_callbacks *callbacks, qrt_error *error)
{
    c->batch = (calibration_batch){0};
    return callbacks->next_batch(callbacks->user, &c->batch, error);
}

static qrt_status run_batches(arena *a, calibration *c, const calibration_setup *setup,
                              size_t *samples, qrt_error *error)
{
    const quantize_callbacks *callbacks = setup->callbacks;
    TRY(next_batch(c, callbacks, error));
    if (c->batch.samples == 0)
        return FAIL(error, QRT_INVALID, "there are no calibration samples");
    TRY(open_request(a, c, setup->session, error));
    while (c->batch.samples > 0) {
        TRY(request_run_with(c->request, c->batch.inputs, c->batch.input_count, error));
        parallel_for(setup->team, c->plan->groups.count, add_batch_to_group, c);
        parallel_for(setup->team, c->plan->layers.count, add_batch_to_states, c);
        conv_batch batch = {c->plan->conv_stats, c->request, &c->batch, c->first_sample,
                            c->all_samples};
        TRY(conv_statistics_add_batch(&batch, c->graph, setup->team, error));
        TRY(check_finite(c, error));
        forget_table_rows(c->graph);
        *samples = c->first_sample += c->batch.samples;
        TRY(report_samples(callbacks, *samples, error));
        TRY(next_batch(c, callbacks, error));
    }
    return finish_statistics(c, setup->team, error);
}

static bool needs_hessian(const linear_group *group, const rule_list *rules)
{
    for (size_t i = 0; i < group->layers.count; i++)
        if (!settings_of(rules, group->layers.items[i]->node).round_to_nearest)
            return true;
    return false;
}

/* An output that is another group's input is observed once. */
static void start_statistics(arena *a, const calibration *c, const calibration_setup *setup)
{
    const bool histograms = setup->histograms;
    const quantize_plan *plan = c->plan;
    for (size_t i = 0; i < plan->groups.count; i++) {
        linear_group *group = &plan->groups.items[i];
        const node *reader = group->readers.items[0];
        group->statistics = statistics_create(a, linear_depth(reader));
        group->statistics->whole = distribution_create(a, histograms);
        if (needs_hessian(group, setup->rules))
            group->hessian = hessian_create(a, 1, linear_depth(reader));
        if (group->readers.count == 1)
            c->of_input[reader->inputs[LINEAR_X]->id] = &group->statistics->whole;
    }
    for (size_t i = 0; i < plan->groups.count; i++) {
        for (size_t j = 0; j < plan->groups.items[i].layers.count; j++) {
            planned_layer *layer = plan->groups.items[i].layers.items[j];
            layer->output = c->of_input[layer->node->outputs[0]->id];
            if (layer->output)
                continue;
            layer->output = ARENA_NEW(a, distribution, 1);
            *layer->output = distribution_create(a, histograms);
        }
    }
}

static void start_states(arena *a, const quantize_plan *plan, const rule_list *rules)
{
    for (size_t i = 0; i < plan->layers.count; i++) {
        planned_layer *layer = &plan->layers.items[i];
        const node *n = layer->node;
        if (n->op == OP_RECURRENCE && !layer->reason && !settings_of(rules, n).round_to_nearest)
            layer->states = hessian_create(a, (size_t)recurrent_directions(n),
                                           channels_of(n->inputs[RECURRENCE_WEIGHT]));
    }
}

qrt_status calibrate(arena *a, const calibration_setup *setup, quantize_plan *plan, size_t *samples,
                     qrt_error *error)
{
    plan->conv_stats =
        conv_statistics_create(a, setup->graph, setup->rules, setup->histograms, plan);
    arena *pass = arena_create(a);
    const size_t values = setup->graph->value_ids;
    calibration c = {setup->graph, plan, ARENA_NEW(pass, size_t, values),
                     .of_input = ARENA_NEW(pass, distribution *, values),
                     .all_samples = setup->callbacks->samples};
    start_statistics(a, &c, setup);
    start_states(a, plan, setup->rules);
    qrt_status status = run_batches(pass, &c, setup, samples, error);
    arena_destroy(pass);
    if (status == QRT_OK)
        find_channel_bounds(a, plan->conv_stats);
    return status;
}
