#include "jobs/eval.h"

#include "jobs/options/session.h"
#include "jobs/options/task.h"
#include "jobs/save/protect.h"
#include "tasks/data/taken_columns.h"

static const option predictions_option = {
    .name = "predictions",
    .placeholder = "FILE",
    .is_path = true,
    .help = "Write the predictions, one line for each sample, in the data's order."};
const option score_option = {.name = "score",
                             .placeholder = "FILE",
                             .is_path = true,
                             .help =
                                 "Score an existing file of predictions, without running a model."};

static const option *const *const sources = OPTIONS(&model_operand, &score_option);

const option_group eval_group = {"Data and predictions",
                                 .options = OPTIONS(&data_option, &labels_option, &label_map_option,
                                                    &limit_option, &batch_option,
                                                    &predictions_option, &score_option)};

qrt_status eval_check_options(const arguments *args, qrt_error *error)
{
    static const char needs_model[] = "needs a MODEL, and " OPTION("score") " runs no model";
    TRY(require_at_most_one(args, sources, error));
    TRY(require_at_most_one(args, OPTIONS(&labels_option, &label_column_option), error));
    if (option_among(args, sources) != &score_option)
        return QRT_OK;
    TRY(refuse_options(
        args,
        OPTIONS(&text_column_option, &text_pair_column_option, &predictions_option, &batch_option),
        needs_model, error));
    for (const option *const *o = options_of(args->arena, GROUPS(&device_group, &task_group)); *o;
         o++)
        if (*o != &task_option)
            TRY(refuse_options(args, OPTIONS(*o), needs_model, error));
    return QRT_OK;
}

qrt_status eval_run(arena *a, const arguments *args, watcher w, eval_outcome *outcome,
                    qrt_error *error)
{
    const char *data_path = option_text(args, &data_option);
    job_options options = job_options_from(args);
    options.session.loop_watcher = w;
    options.session.one_device = options.data.labelled = true;
    options.data.labels_only = option_among(args, sources) == &score_option;
    *outcome = (eval_outcome){0};
    runner r = {0};
    if (options.data.labels_only) {
        TRY(dataset_read(a, data_path, &options.data, &r.data, error));
        TRY(columns_settle(a, r.data, TEXTS_UNKNOWN, error));
        outcome->data = r.data;
        return evaluate_file(a, option_text(args, &score_option), r.data, options.task.task,
                             &outcome->evaluation, error);
    }
    TRY(runner_open(a, option_text(args, &model_operand), data_path, &options, &r, error));
    TRY(protect_inputs(args, &predictions_option, &r.model, error));
    task_run run = {r.task, r.data, .pass = {"Evaluating", .watcher = w}};
    TRY(request_create(a, r.session, &run.request, error));
    TRY(watcher_report(w, "Starting", 0, 0, error));
    TRY(evaluate(a, run, option_text(args, &predictions_option), &outcome->evaluation, error));
    outcome->data = r.data;
    outcome->device = session_device(r.session);
    return QRT_OK;
}

void put_evaluation(const evaluation *e, bool timed, json_t *object)
{
    put(object, "samples_per_second", timed ? number_json(e->samples_per_second) : json_null());
    json_t *metrics = put(object, "metrics", json_object());
    FOR_EACH_METRIC (m, e)
        put(metrics, m->name, number_json(m->value));
}

json_t *eval_report(arena *a, const eval_outcome *outcome)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, outcome->device));
    put(result, "samples", count_json(outcome->evaluation.samples));
    put_columns(a, outcome->data, result);
    put_evaluation(&outcome->evaluation, outcome->device != NULL, result);
    return result;
}
