/* A model's quantizer is a graph_quantizer for each of its graphs that has layers to quantize. */
#include "quant/quantize.h"

#include "core/base/pool.h"
#include "core/base/system.h"
#include "core/ops/copy.h"
#include "quant/body_feeds.h"
#include "quant/graph_quantizer.h"

#include <math.h>

typedef struct part {
    const graph *graph;
    quantize_plan plan;
    graph_quantizer *quantizer; /* NULL if all of the graph's layers stay in float */
} part;

struct quantizer {
    arena *arena;
    session_options session;
    LIST(part) parts; /* in the order of graph_with_bodies */
    size_t samples;
};

static qrt_status nothing_to_quantize(const quantizer *q, qrt_error *error)
{
    bool has_layers = false, has_float_layers = false;
    for (const part *p = q->parts.items; p < q->parts.items + q->parts.count; p++) {
        has_layers |= has_own_layers(p->graph);
        has_float_layers |= p->plan.layers.count > 0;
    }
    const char *cause =
        has_float_layers ? "every float layer is ignored or must stay in float"
        : has_layers
            ? "it is quantized already"
            : "it has no linear layer with constant weights, no convolution and no embedding table";
    return FAIL(error, QRT_INVALID, "%s: nothing to quantize: %s", q->parts.items->graph->source,
                cause);
}

qrt_status quantizer_create(arena *a, const graph *g, const quantize_options *options,
                            quantizer **result, qrt_error *error)
{
    quantizer *q = *result = arena_copy(a, &(quantizer){a, .session = options->session}, sizeof *q);
    TRY(check_patterns(g, &options->tuned, error));
    TRY(check_patterns(g, &options->rules, error));
    const size_t threads = options->session.threads ? options->session.threads : system_threads();
    qrt_team *team = NULL;
    const graph_list graphs = graph_with_bodies(a, g);
    for (size_t i = 0; i < graphs.count; i++) {
        part p = {.graph = graphs.items[i]};
        if (plan_layers(a, p.graph, &options->rules, &p.plan)) {
            TRY(team ? QRT_OK : pool_create(a, threads, NULL, &team, error));
            p.quantizer = graph_quantizer_create(a, p.graph, &p.plan, options, team);
        }
        LIST_PUSH(a, q->parts, p);
    }
    return team ? QRT_OK : nothing_to_quantize(q, error);
}

/* ---- Calibrating ---- */

/* Nothing could check what quantizing would do to a body that the data never reaches. */
static qrt_status calibrate_body(part *p, body_feeds *feeds, qrt_error *error)
{
    const quantize_callbacks replay = body_feeds_replay(feeds, p->graph);
    if (replay.samples)
        return graph_quantizer_calibrate(p->quantizer, &replay, &(size_t){0}, error);
    p->quantizer = NULL;
    for (size_t i = 0; i < p->plan.layers.count; i++)
        if (!p->plan.layers.items[i].reason)
            p->plan.layers.items[i].reason = "no calibration sample takes its branch";
    return QRT_OK;
}

static qrt_status calibrate_parts(arena *scratch, quantizer *q, const quantize_callbacks *callbacks,
                                  qrt_error *error)
{
    const part *main = q->parts.items;
    body_feeds *feeds = body_feeds_open(scratch, main->graph, &q->session, callbacks);
    const quantize_callbacks passing = feeds ? body_feeds_pass(feeds) : *callbacks;
    if (main->quantizer)
        TRY(graph_quantizer_calibrate(main->quantizer, &passing, &q->samples, error));
    if (!feeds)
        return QRT_OK;
    TRY(body_feeds_finish(feeds, &q->samples, error));
    for (size_t i = 1; i < q->parts.count; i++)
        if (q->parts.items[i].quantizer)
            TRY(calibrate_body(&q->parts.items[i], feeds, error));
    return QRT_OK;
}

qrt_status quantizer_calibrate(quantizer *q, const quantize_callbacks *callbacks, qrt_error *error)
{
    if (!callbacks->next_batch)
        return QRT_OK;
    arena *scratch = arena_create(q->arena);
    const qrt_status status = calibrate_parts(scratch, q, callbacks, error);
    arena_destroy(scratch);
    return status;
}

/* ---- Applying ---- */

static void report_as_float(arena *a, const quantize_plan *plan, quantize_report *report)
{
    for (size_t i = 0; i < plan->layers.count; i++) {
        const node *n = plan->layers.items[i].node;
        LIST_PUSH(a, report->kept_float,
                  (layer_report){n->name, op_row_of(n->op)->name, plan->layers.items[i].reason,
                                 APPROACH_FLOAT, NAN});
    }
}

qrt_status quantizer_apply(quantizer *q, arena *a, const rule_list *more, watcher w, graph **result,
                           quantize_report *report, qrt_error *error)
{
    if (more)
        TRY(check_patterns(q->parts.items->graph, more, error));
    graph *main = graph_clone(a, q->parts.items->graph);
    const graph_list clones = graph_with_bodies(main->arena, main);
    quantize_report made = {.samples = q->samples};
    for (size_t i = 0; i < q->parts.count; i++) {
        const part *p = &q->parts.items[i];
        if (!p->quantizer) {
            report_as_float(main->arena, &p->plan, &made);
            continue;
        }
        /* What is recorded about the layers of all the graphs is saved with the main one. */
        if (i > 0)
            copy_properties(clones.items[i], main);
        const qrt_status status = graph_quantizer_apply(p->quantizer, more, w, clones.items[i],
                                                        main->arena, &made, error);
        if (status != QRT_OK) {
            arena_destroy(main->arena);
            return status;
        }
        if (i > 0)
            copy_properties(main, clones.items[i]);
    }
    *result = main;
    *report = made;
    return QRT_OK;
}
