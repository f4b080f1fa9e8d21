#include "quant/quantize.h"

#include "core/base/pool.h"
#include "core/base/system.h"
#include "quant/annotate.h"
#include "quant/calibrate.h"

/* A group at a time, so that only one group's float weights are ever in memory. */
static qrt_status annotate_all(arena *a, const annotator *an, const quantize_plan *plan,
                               const quantize_callbacks *callbacks, size_t total, qrt_error *error)
{
    size_t done = 0;
    for (size_t i = 0; i < plan->embeddings.count; i++) {
        arena *scratch = arena_create(a);
        TRY(annotate_embedding(an, scratch, plan->embeddings.items[i], error));
        arena_destroy(scratch);
        TRY(report_progress(callbacks, STAGE_QUANTIZING, ++done, total, error));
    }
    for (size_t i = 0; i < plan->groups.count; i++) {
        arena *scratch = arena_create(a);
        TRY(annotate_group(an, scratch, &plan->groups.items[i], error));
        arena_destroy(scratch);
        done += plan->groups.items[i].layers.count;
        TRY(report_progress(callbacks, STAGE_QUANTIZING, done, total, error));
    }
    return QRT_OK;
}

static qrt_status quantize_in(arena *a, graph *g, const quantize_options *options,
                              const quantize_callbacks *callbacks, quantize_report *report,
                              qrt_error *error)
{
    quantize_plan plan = {0};
    TRY(plan_layers(a, g, options, &plan, report, error));
    size_t threads = options->session.threads ? options->session.threads : system_threads();
    qrt_team *team = NULL;
    TRY(pool_create(a, threads, NULL, &team, error));
    if (plan.groups.count > 0)
        TRY(calibrate(a, g, &plan, &options->session, callbacks, team, &report->samples, error));
    annotator an =
        annotator_create(a, g, team, settings_of(&options->rules, NULL).per_tensor_weights);
    return annotate_all(a, &an, &plan, callbacks, report->quantized.count, error);
}

qrt_status quantize_graph(graph *g, const quantize_options *options,
                          const quantize_callbacks *callbacks, quantize_report *report,
                          qrt_error *error)
{
    *report = (quantize_report){0};
    arena *a = arena_create(g->arena);
    qrt_status status = quantize_in(a, g, options, callbacks, report, error);
    arena_destroy(a);
    return status;
}
