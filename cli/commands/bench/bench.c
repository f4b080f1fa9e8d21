#include "cli/command.h"
#include "cli/commands/bench/report.h"
#include "core/base/order.h"
#include "core/base/system.h"
#include "core/formats/numpy/npz.h"
#include "jobs/refit.h"
#include "tasks/folders.h"
#include "tasks/generate/settings.h"

#include <stdlib.h>

static qrt_status run_loop(arena *a, report *r, qrt_error *error)
{
    if (r->plan.loop.set_inputs_once && r->sets.count > 1)
        return FAIL(error, QRT_INVALID,
                    "-inference_only needs one set of inputs, and there are %zu", r->sets.count);
    TRY(measure(a, r->session, &r->sets, &r->plan.loop, &r->measured, error));
    if (r->plan.session.profile)
        r->profile = profile_of(a, r->measured.request);
    if (r->plan.sort_profile)
        profile_sort_by_time(&r->profile);
    return QRT_OK;
}

/* On random input an output could end at any step, so by default all run to full length. A
 * benchmark gives no answers, so it refuses none of the model's settings. */
static qrt_status plan_search(arena *a, const arguments *args, const model *m, bench_plan *plan,
                              qrt_error *error)
{
    if (!m->generates)
        return refuse_options(args, bench_search_group.options, "needs a model that generates text",
                              error);

    search_settings *search = ARENA_NEW(a, search_settings, 1);
    TRY(search_settings_read(a, task_folders_of(a, m, NULL).config, search, error));
    search_settings_override(search, args);
    const bool is_random = !plan->inputs.files[0];
    const bool has_minimum = option_given(args, &min_new_tokens_option);
    if (is_random) {
        search_settings_shorten(search);
        if (has_minimum && search->limit_origin == LIMIT_FROM_QRT)
            search->max_new_tokens = greatest_size(search->max_new_tokens, search->min_new_tokens);
    } else {
        search->cuts_loops = !has_minimum && search->limit_origin == LIMIT_FROM_QRT;
    }
    if (is_random && !has_minimum)
        search->min_new_tokens = search->max_new_tokens;
    plan->loop.search = search;
    plan->session.generates = true;
    return QRT_OK;
}

static void expect_shapes(arena *a, const model *m, const shape_flag *flag, model_reading *r)
{
    const size_t count = flag->entries.count;
    for (size_t i = 0; i < count; i++)
        reading_expect(a, m, flag->entries.items[i].input,
                       flag->entries.items[i].shapes.items->rank, r);
    for (size_t i = 0; count && !*flag->entries.items->input && i < m->graph->inputs.count; i++)
        reading_expect(a, m, m->graph->inputs.items[i]->name,
                       flag->entries.items[i % count].shapes.items->rank, r);
}

/* Reads the model again with the ranks and the optional inputs that the flags give. */
static qrt_status fit_flags(arena *a, model *m, const bench_plan *plan, qrt_error *error)
{
    model_reading r = m->origin.reading;
    expect_shapes(a, m, &plan->inputs.data_shape, &r);
    expect_shapes(a, m, &plan->inputs.shape, &r);
    if (plan->inputs.files[0] && (m->origin.rankless.count || m->origin.defaults.count)) {
        named_tensor *arrays;
        size_t count;
        TRY(npz_read(a, plan->inputs.files[0], &arrays, &count, error));
        for (size_t i = 0; i < count; i++)
            reading_expect(a, m, arrays[i].name, arrays[i].tensor.rank, &r);
    }
    return model_refit(a, m, &r, plan->session.norm_folding, error);
}

/* Inputs are prepared before compiling, so that a wrong shape fails early. Their preparation is not
 * counted in the load time. */
static qrt_status compile(arena *a, const model *m, report *r, qrt_error *error)
{
    graph fed = *m->graph;
    fed.inputs.count = model_sample_inputs(m);
    shape_sequence *shapes;
    if (r->plan.compile_only) /* one compilation serves every shape, so they need only fit */
        TRY(shapes_assign(a, &r->plan.inputs.shape, &fed, &shapes, error));
    else
        TRY(inputs_prepare(a, &fed, &r->plan.inputs, &r->sets, error));
    const double start = system_seconds();
    TRY(session_create(a, m->graph, &r->plan.session, &r->session, error));
    r->load_seconds += system_seconds() - start;
    return QRT_OK;
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    model m = {0};
    const double start = system_seconds();
    TRY(load_model(a, option_text(args, &bench_model_option), norm_folding_from(args), &m, error));
    report r = {.load_seconds = system_seconds() - start};
    TRY(bench_plan_from(args, m.generates, &r.plan, error));
    TRY(plan_search(a, args, &m, &r.plan, error));
    if (r.plan.cache_folder && setenv("QRT_CACHE_DIR", r.plan.cache_folder, true) != 0)
        out_of_memory();
    TRY(fit_flags(a, &m, &r.plan, error));
    r.plan.session.origin = &m.origin;
    TRY(compile(a, &m, &r, error));
    if (r.plan.loop.requests == 0)
        r.plan.loop.requests = qrt_session_streams(r.session);
    if (!wants_json(args))
        report_print_setting(a, &r);
    if (!r.plan.compile_only)
        TRY(run_loop(a, &r, error));
    if (wants_json(args))
        report_print_json(a, &r);
    else
        report_print(a, &r);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    bench_plan plan;
    return bench_plan_from(args, false, &plan, error);
}

const command bench_command = {
    .name = "bench",
    .summary = "Measure latency and throughput, with benchmark_app's flags",
    .usage = "bench -m MODEL [-shape [1,128]] [-api sync] [-t SECONDS]",
    .operand = &bench_model_option,
    .groups =
        GROUPS(&bench_input_group, &bench_search_group, &bench_loop_group, &bench_device_group,
               &bench_report_group, &general_group, &bench_refused_group),
    .required = OPTIONS(&bench_model_option),
    .check = check,
    .run = run,
};
