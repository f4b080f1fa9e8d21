#include "jobs/options/quantize.h"
#include "api/call.h"
#include "api/hooks.h"
#include "api/result.h"
#include "api/samples.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"
#include "jobs/report/quantize.h"

#include <math.h>

typedef struct paths {
    const char *model, *output;
} paths;

/* The `user` of each of these is the hooks. */

static qrt_status pull_samples(void *user, arena *a, const model *m, size_t wanted, dataset **data,
                               qrt_error *error)
{
    return samples_pull(a, user, m, wanted, data, error);
}

static qrt_status score_model(void *user, const char *path, double *score, qrt_error *error)
{
    *score = NAN;
    return hook_score(user, path, score, error);
}

static void log_trial(void *user, const char *metric, const tune_trial *trial, double baseline)
{
    (void)user;
    log_info("%s", trial_text(metric, trial, baseline).message);
}

static qrt_status quantize(call *c, void *context, qrt_error *error)
{
    const paths *given = context;
    if (!given->model || !given->output)
        return FAIL(error, QRT_INVALID, "%s needs a model and an output", c->name);
    TRY(arguments_add(&c->args, &model_operand, FROM_CALLER, "the model", given->model, error));
    TRY(arguments_add(&c->args, &model_output_option, FROM_CALLER, "the output", given->output,
                      error));
    const caller_parts caller = {&c->hooks, c->hooks.next_sample ? pull_samples : NULL,
                                 c->hooks.score ? score_model : NULL};
    quantize_job job;
    quantize_outcome outcome;
    TRY(quantize_job_from(&c->args, &caller, &job, error));
    job_options_watch(&job.common, hook_watcher(&c->hooks));
    job.tuning.report = log_trial;
    TRY(quantize_job_run(c->arena, &job, &outcome, error));

    const qrt_status verdict = quantize_verdict(c->arena, &job, &outcome, error);
    result_of_report(outcome_report(c->arena, &outcome), &c->result);
    return outcome.tuning && outcome.tuning->end == TUNING_INTERRUPTED ? QRT_CANCELLED : verdict;
}

qrt_status qrt_quantize(const char *path, const char *output, const char *const *options,
                        const qrt_hooks *hooks, qrt_result **report, qrt_error *error)
{
    const option_group threads_group = {.options = OPTIONS(&threads_option)};
    call c = {__func__,
              GROUPS(&calibration_group, &method_group, &budget_group, &tuning_group, &task_group,
                     &column_group, &device_group, &threads_group),
              options, .given_hooks = hooks};
    return call_run(&c, quantize, &(paths){path, output}, report, error);
}
