#include "cli/common_options.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "jobs/options/task.h"
#include "jobs/save/protect.h"
#include "tasks/evaluate.h"

static const option predictions_option = {
    .name = "--predictions",
    .placeholder = "FILE",
    .is_path = true,
    .help = "Write the predictions, one line for each sample, in the data's order."};
static const option score_option = {.name = "--score",
                                    .placeholder = "FILE",
                                    .is_path = true,
                                    .help = "Score a file of predictions, with no model."};

static const option *const *const sources = OPTIONS(&model_operand, &score_option);

static qrt_status show_progress(void *user, size_t done, size_t total, qrt_error *error)
{
    (void)user;
    progress_show("Evaluating", done, total);
    return interrupt_check(error);
}

static qrt_status evaluate_model(arena *a, const arguments *args, dataset *data, evaluation *result,
                                 const char **device_name, qrt_error *error)
{
    const evaluate_options options = {.predictions = option_text(args, &predictions_option),
                                      .progress = show_progress};
    session_options placement = session_options_from(args);
    placement.one_device = true;
    model m = {0};
    task *t;
    qrt_session *session;
    qrt_request *request;
    TRY(load_model(a, option_text(args, &model_operand), norm_folding_from(args), &m, error));
    TRY(protect_inputs(args, &predictions_option, &m, error));
    TRY(open_task(a, args, &m, data, &t, error));
    TRY(task_check_runnable(t, error));
    TRY(task_request(a, m.graph, &placement, &session, &request, error));
    if (options.predictions)
        interrupt_defer();
    TRY(evaluate(a, t, request, data, &options, result, error));
    *device_name = session_device(session);
    return QRT_OK;
}

/* `device_name` is NULL if no model ran. */
static void print_as_json(arena *a, const evaluation *e, const char *device_name)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, device_name));
    put(result, "samples", count_json(e->samples));
    put(result, "samples_per_second",
        device_name ? number_json(e->samples_per_second) : json_null());
    json_t *metrics = put(result, "metrics", json_object());
    for (size_t i = 0; i < e->metric_count; i++)
        put(metrics, e->metrics[i].name, number_json(e->metrics[i].value));
    print_json(result);
}

static void print_as_table(arena *a, const evaluation *e, const char *device_name)
{
    table t = {.arena = a, .layout = "ll"};
    TABLE_ROW(&t, "samples", arena_printf(a, "%zu", e->samples));
    for (const metric *m = e->metrics; m < e->metrics + e->metric_count; m++) {
        const char *text = arena_printf(a, "%.4f", m->value);
        if (strcmp(m->name, "accuracy") == 0)
            text = arena_printf(a, "%s (%zu of %zu)", text, e->correct, e->samples);
        TABLE_ROW(&t, m->name, text);
    }
    if (device_name)
        TABLE_ROW(&t, "speed",
                  arena_printf(a, "%.1f samples/s on %s", e->samples_per_second, device_name));
    table_print(&t);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    const bool scoring = option_among(args, sources) == &score_option;
    data_options options = data_options_from(args);
    options.labelled = true;
    options.labels_only = scoring;
    dataset *data;
    TRY(dataset_read(a, option_text(args, &data_option), &options, &data, error));

    evaluation result = {0};
    const char *device_name = NULL;
    if (scoring)
        TRY(evaluate_file(a, option_text(args, &score_option), data,
                          option_choice(args, &task_option), &result, error));
    else
        TRY(evaluate_model(a, args, data, &result, &device_name, error));
    if (wants_json(args))
        print_as_json(a, &result, device_name);
    else
        print_as_table(a, &result, device_name);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    static const char needs_model[] = "needs a MODEL, and --score runs none";
    TRY(require_at_most_one(args, sources, error));
    TRY(require_at_most_one(args, OPTIONS(&labels_option, &label_column_option), error));
    if (option_among(args, sources) == &score_option) {
        TRY(refuse_options(args, device_group.options, needs_model, error));
        TRY(refuse_options(args, OPTIONS(&text_column_option, &text_pair_column_option),
                           needs_model, error));
        TRY(refuse_options(args, OPTIONS(&predictions_option, &batch_option), needs_model, error));
        for (const option *const *o = task_group.options; *o; o++)
            if (*o != &task_option)
                TRY(refuse_options(args, OPTIONS(*o), needs_model, error));
    } else {
        TRY(require_option(args, &model_operand, error));
    }
    return require_option(args, &data_option, error);
}

static const option_group own_group = {
    "Data and predictions", OPTIONS(&data_option, &labels_option, &label_map_option, &limit_option,
                                    &batch_option, &predictions_option, &score_option)};

const command eval_command = {
    .name = "eval",
    .summary = "Measure a model's accuracy on labelled data",
    .usage = "eval MODEL --data FILE\n"
             "eval --score PREDICTIONS --data FILE",
    .operand = &model_operand,
    .groups = GROUPS(&own_group, &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
