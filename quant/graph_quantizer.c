/* The quantizer's sequence of steps, and its cache of schemes. Every step that can fail comes
 * before the first change to a graph. */
#include "quant/graph_quantizer.h"

#include "core/ops/op.h"
#include "core/passes/passes.h"
#include "quant/calibrate/calibrate.h"
#include "quant/conv/convolutions.h"
#include "quant/linear/annotate.h"
#include "quant/linear/budget.h"
#include "quant/recurrent/recurrence.h"
#include "quant/thresholds.h"

typedef LIST(scheme *) scheme_list;

struct graph_quantizer {
    arena *arena;
    quantize_options options;
    scheme_context scheme_context;
    quantize_plan plan;
    conv_cache convolutions;
    map recurrences;    /* see quantize_recurrence */
    scheme_list *known; /* the cached schemes, by group */
    bool *granted;      /* by group: may use run-time scales; NULL until allocate_budget has run */
};

/* One call of graph_quantizer_apply. */
typedef struct application {
    graph_quantizer *quantizer;
    arena *scratch;
    watcher watcher;
    rule_list rules;
    scheme_list schemes;
    conv_network convolutions;
    const int8_constant **tables;      /* by the float table's id */
    const int8_constant **recurrences; /* by node id */
    size_t done, total;                /* steps of progress */
} application;

/* ---- Creating and calibrating ---- */

graph_quantizer *graph_quantizer_create(arena *a, const graph *g, const quantize_plan *plan,
                                        const quantize_options *options, qrt_team *team)
{
    graph_quantizer *q = ARENA_NEW(a, graph_quantizer, 1);
    *q = (graph_quantizer){a, *options, .plan = *plan,
                           .scheme_context = {a, g, .team = team,
                                              .tables = ARENA_NEW(a, const int8_constant *,
                                                                  2 * (size_t)g->value_ids)}};
    q->convolutions.scheme_context = &q->scheme_context;
    q->known = ARENA_NEW(a, scheme_list, q->plan.groups.count);
    return q;
}

qrt_status graph_quantizer_calibrate(graph_quantizer *q, const quantize_callbacks *callbacks,
                                     size_t *samples, qrt_error *error)
{
    bool wanted = false, histograms = false;
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const planned_layer *layer = &q->plan.layers.items[i];
        if (layer->reason || layer->node->op == OP_EMBEDDING || layer->node->op == OP_RECURRENCE)
            continue;
        const layer_settings asked = settings_of(&q->options.rules, layer->node);
        const layer_settings settings = layer->node->op == OP_CONV
                                            ? resolve_conv_settings(asked, layer->node, true)
                                            : resolve_settings(asked, true, false);
        wanted |= settings.approach != APPROACH_WEIGHTS || !settings.round_to_nearest;
        histograms |= calibrator_needs_histogram(settings.calibrator);
    }
    if (!wanted)
        return QRT_OK;
    const calibration_setup setup = {q->scheme_context.graph, q->options.session, callbacks,
                                     q->scheme_context.team,  &q->options.rules,  histograms};
    return calibrate(q->arena, &setup, &q->plan, samples, error);
}

/* ---- From rules to schemes ---- */

/* Says what these settings need that calibration did not collect, or returns NULL. */
static const char *unmet_need(const layer_settings *settings, const statistics *s)
{
    if (s)
        return calibrator_needs_histogram(settings->calibrator) && !s->whole.histogram
                   ? "its calibrator needs histograms, which calibration did not collect"
                   : NULL;
    if (settings->approach == APPROACH_STATIC)
        return "the static approach needs calibration data; the dynamic one does not";
    if (settings->approach == APPROACH_AUTO)
        return "a calibrator needs calibration data";
    return settings->smoothing == SMOOTHING_FIXED ? "smoothing needs calibration data" : NULL;
}

static bool same_scheme(const scheme *a, const scheme *b)
{
    if (a->layers.count != b->layers.count || !same_settings(&a->settings, &b->settings))
        return false;
    for (size_t i = 0; i < a->layers.count; i++)
        if (a->layers.items[i].layer != b->layers.items[i].layer)
            return false;
    return true;
}

static scheme *intern(graph_quantizer *q, scheme_list *known, const scheme *candidate)
{
    for (size_t i = 0; i < known->count; i++)
        if (same_scheme(known->items[i], candidate))
            return known->items[i];
    scheme *s = arena_copy(q->arena, candidate, sizeof *candidate);
    s->layers.items = arena_copy(q->arena, s->layers.items, s->layers.count * sizeof(scheme_layer));
    LIST_PUSH(q->arena, *known, s);
    return s;
}

/* Appends a scheme for each distinct set of settings among the group's layers. */
static qrt_status add_schemes(graph_quantizer *q, arena *scratch, const rule_list *rules,
                              size_t index, scheme_list *schemes, qrt_error *error)
{
    const linear_group *group = &q->plan.groups.items[index];
    LIST(scheme) candidates = {0};
    for (size_t i = 0; i < group->layers.count; i++) {
        const planned_layer *layer = group->layers.items[i];
        const layer_settings asked = settings_of(rules, layer->node);
        if (reason_to_keep_float(layer->node, &asked))
            continue;
        const layer_settings settings = resolve_in_group(asked, group, layer);
        const char *need = unmet_need(&settings, group->statistics);
        if (need)
            return FAIL(error, QRT_INVALID, "%s: layer \"%s\": %s", q->scheme_context.graph->source,
                        layer->node->name, need);
        size_t at = 0;
        while (at < candidates.count && !same_settings(&candidates.items[at].settings, &settings))
            at++;
        if (at == candidates.count)
            LIST_PUSH(scratch, candidates, (scheme){.group = group, .settings = settings});
        LIST_PUSH(scratch, candidates.items[at].layers, (scheme_layer){.layer = layer});
    }
    for (size_t i = 0; i < candidates.count; i++) {
        scheme *s = intern(q, &q->known[index], &candidates.items[i]);
        LIST_PUSH(scratch, *schemes, s);
    }
    return QRT_OK;
}

static qrt_status find_schemes(graph_quantizer *q, arena *scratch, const rule_list *rules,
                               scheme_list *schemes, qrt_error *error)
{
    for (size_t i = 0; i < q->plan.groups.count; i++)
        TRY(add_schemes(q, scratch, rules, i, schemes, error));
    return QRT_OK;
}

/* ---- Quantizing, one scheme at a time, so that few float weights are in memory at once ---- */

static qrt_status step_done(application *app, qrt_error *error)
{
    return watcher_report(app->watcher, "Quantizing", ++app->done, app->total, error);
}

/* Uses only the options' rules, so that an added rule for one layer changes no other group. */
static qrt_status allocate_budget(application *app, qrt_error *error)
{
    graph_quantizer *q = app->quantizer;
    scheme_list all = {0};
    TRY(find_schemes(q, app->scratch, &q->options.rules, &all, error));
    for (size_t i = 0; i < all.count; i++)
        app->total += competes_for_budget(all.items[i]);
    for (size_t i = 0; i < all.count; i++) {
        if (!competes_for_budget(all.items[i]))
            continue;
        TRY(scheme_analyse(&q->scheme_context, all.items[i], error));
        TRY(step_done(app, error));
    }
    q->granted = ARENA_NEW(q->arena, bool, q->plan.groups.count);
    share_out_budget(app->scratch, &q->plan, all.items, all.count, q->granted);
    return QRT_OK;
}

static const char *reason_under(const rule_list *rules, const planned_layer *layer)
{
    const layer_settings settings = settings_of(rules, layer->node);
    return layer->reason ? layer->reason : reason_to_keep_float(layer->node, &settings);
}

/* The first call for a table decides whether it is smoothed. */
static qrt_status add_table(const application *app, const node *layer, int slot, bool smoothed,
                            qrt_error *error)
{
    const int8_constant **table = &app->tables[layer->inputs[slot]->id];
    return *table ? QRT_OK
                  : quantize_table(&app->quantizer->scheme_context, layer, slot, smoothed, table,
                                   error);
}

static qrt_status make_tables(application *app, qrt_error *error)
{
    const graph_quantizer *q = app->quantizer;
    app->tables =
        ARENA_NEW(app->scratch, const int8_constant *, q->scheme_context.graph->value_ids);
    for (size_t i = 0; i < app->schemes.count; i++) {
        const scheme *s = app->schemes.items[i];
        if (s->settings.smoothing == SMOOTHING_TIED)
            TRY(add_table(app, s->layers.items[0].layer->node, LINEAR_WEIGHT, true, error));
    }
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const planned_layer *layer = &q->plan.layers.items[i];
        if (layer->node->op != OP_EMBEDDING || reason_under(&app->rules, layer))
            continue;
        for (int slot = 0; slot < layer->node->input_count; slot++)
            if (is_table_to_quantize(layer->node, slot))
                TRY(add_table(app, layer->node, slot, false, error));
    }
    return QRT_OK;
}

static qrt_status make_recurrences(application *app, qrt_error *error)
{
    graph_quantizer *q = app->quantizer;
    app->recurrences =
        ARENA_NEW(app->scratch, const int8_constant *, q->scheme_context.graph->node_ids);
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const planned_layer *layer = &q->plan.layers.items[i];
        if (layer->node->op != OP_RECURRENCE || reason_under(&app->rules, layer))
            continue;
        const layer_settings settings = settings_of(&app->rules, layer->node);
        TRY(quantize_recurrence(&q->scheme_context, &q->recurrences, layer, &settings,
                                &app->recurrences[layer->node->id], error));
    }
    return QRT_OK;
}

static qrt_status resolve_conv(const application *app, const node *conv, layer_settings **result,
                               qrt_error *error)
{
    const graph_quantizer *q = app->quantizer;
    const conv_statistics *conv_stats = q->plan.conv_stats;
    layer_settings asked = settings_of(&app->rules, conv);
    if (conv_stats && !conv_statistics_cover(conv_stats, conv))
        asked.approach = APPROACH_WEIGHTS;
    const layer_settings settings = resolve_conv_settings(asked, conv, conv_stats);
    const char *need = unmet_need(
        &settings, conv_stats ? conv_stats->of_value[conv->inputs[CONV_X]->id]->statistics : NULL);
    if (need)
        return FAIL(error, QRT_INVALID, "%s: layer \"%s\": %s", q->scheme_context.graph->source,
                    conv->name, need);
    *result = arena_copy(app->scratch, &settings, sizeof settings);
    return QRT_OK;
}

static qrt_status make_convolutions(application *app, qrt_error *error)
{
    graph_quantizer *q = app->quantizer;
    const graph *g = q->scheme_context.graph;
    layer_settings **settings = ARENA_NEW(app->scratch, layer_settings *, g->node_ids);
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const planned_layer *layer = &q->plan.layers.items[i];
        if (layer->node->op == OP_CONV && !reason_under(&app->rules, layer))
            TRY(resolve_conv(app, layer->node, &settings[layer->node->id], error));
    }
    q->convolutions.conv_stats = q->plan.conv_stats;
    TRY(convolutions_start(app->scratch, &q->convolutions, settings, &app->convolutions, error));
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const node *n = q->plan.layers.items[i].node;
        if (settings[n->id])
            TRY(convolutions_add(&app->convolutions, n, error));
        if (n->op == OP_CONV)
            TRY(step_done(app, error));
    }
    return QRT_OK;
}

static qrt_status prepare(application *app, const rule_list *more, qrt_error *error)
{
    graph_quantizer *q = app->quantizer;
    for (size_t i = 0; i < q->options.rules.count; i++)
        LIST_PUSH(app->scratch, app->rules, q->options.rules.items[i]);
    for (size_t i = 0; i < q->options.tuned.count; i++)
        LIST_PUSH(app->scratch, app->rules, q->options.tuned.items[i]);
    for (size_t i = 0; more && i < more->count; i++)
        LIST_PUSH(app->scratch, app->rules, more->items[i]);
    TRY(find_schemes(q, app->scratch, &app->rules, &app->schemes, error));
    app->total = app->schemes.count;
    for (size_t i = 0; i < q->plan.layers.count; i++)
        app->total += q->plan.layers.items[i].node->op == OP_CONV;
    if (!q->granted)
        TRY(allocate_budget(app, error));
    TRY(make_tables(app, error));
    TRY(make_recurrences(app, error));
    TRY(make_convolutions(app, error));
    for (size_t i = 0; i < app->schemes.count; i++) {
        scheme *s = app->schemes.items[i];
        TRY(scheme_finish(&q->scheme_context, s, q->granted[s->group - q->plan.groups.items],
                          error));
        TRY(step_done(app, error));
    }
    return QRT_OK;
}

/* ---- Writing the result ---- */

static void write_result(const application *app, graph *g, arena *a, quantize_report *report)
{
    graph_quantizer *q = app->quantizer;
    annotator an = annotator_create(app->scratch, g);
    annotate_convolutions(&app->convolutions, &an);
    const scheme **scheme_of = ARENA_NEW(app->scratch, const scheme *, g->node_ids);
    for (size_t i = 0; i < app->schemes.count; i++) {
        const scheme *s = app->schemes.items[i];
        for (size_t j = 0; j < s->layers.count; j++)
            scheme_of[s->layers.items[j].layer->node->id] = s;
        annotate_scheme(&an, s);
    }
    json_t *thresholds = output_thresholds(app->scratch, g);
    for (size_t i = 0; i < q->plan.layers.count; i++) {
        const planned_layer *layer = &q->plan.layers.items[i];
        const node *n = layer->node;
        const scheme *s = scheme_of[n->id];
        layer_report row = {n->name, op_row_of(n->op)->name, reason_under(&app->rules, layer),
                            APPROACH_FLOAT, s ? s->error : NAN};
        if (row.reason) {
            LIST_PUSH(a, report->kept_float, row);
            continue;
        }
        if (n->op == OP_RECURRENCE) {
            annotate_constant(&an, an.nodes[n->id], RECURRENCE_WEIGHT, app->recurrences[n->id]);
            row.approach = layer_approach(an.nodes[n->id]);
            LIST_PUSH(g->arena, report->quantized, row);
            continue;
        }
        const layer_settings *conv = app->convolutions.settings[n->id];
        const layer_settings *settings = conv ? conv : s ? &s->settings : NULL;
        row.approach = conv ? settings->approach : s ? s->approach : APPROACH_WEIGHTS;
        LIST_PUSH(a, report->quantized, row);
        if (!settings)
            annotate_embedding(&an, n, app->tables);
        else if (layer->output && distribution_is_finite(layer->output))
            set_output_threshold(thresholds, n, calibrated_range(layer->output, settings));
    }
    store_output_thresholds(g, thresholds);
    graph_set_property(g, RECIPE_PROPERTY, "");
}

qrt_status graph_quantizer_apply(graph_quantizer *q, const rule_list *more, watcher w, graph *clone,
                                 arena *a, quantize_report *report, qrt_error *error)
{
    application app = {q, arena_create(q->arena), .watcher = w};
    const qrt_status status = prepare(&app, more, error);
    if (status == QRT_OK)
        write_result(&app, clone, a, report);
    arena_destroy(app.scratch);
    return status;
}
