/* qrt_eval, qrt_compare and qrt_inspect: each runs the job behind the command of the same name. */
#include "api/call.h"
#include "api/hooks.h"
#include "api/result.h"
#include "jobs/compare.h"
#include "jobs/eval.h"
#include "jobs/inspect.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"

typedef struct paths {
    const char *model, *other;
} paths;

static const option_group threads_group = {.options = OPTIONS(&threads_option)};

/* Adds a path that the command takes as an operand. `what` names it in messages. */
static qrt_status add_path(call *c, const option *operand, const char *what, const char *path,
                           qrt_error *error)
{
    if (!path)
        return FAIL(error, QRT_INVALID, "%s needs the path of %s", c->name, what);
    return arguments_add(&c->args, operand, FROM_CALLER, what, path, error);
}

static qrt_status require_data(const call *c, qrt_error *error)
{
    if (!option_given(&c->args, &data_option))
        return FAIL(error, QRT_INVALID, "%s needs {data}", c->name);
    return QRT_OK;
}

static qrt_status report_loading(call *c, qrt_error *error)
{
    return watcher_report(hook_watcher(&c->hooks), "Loading", 0, 0, error);
}

static qrt_status run_eval(call *c, void *context, qrt_error *error)
{
    const paths *given = context;
    if ((given->model != NULL) == option_given(&c->args, &score_option))
        return FAIL(error, QRT_INVALID, "%s needs exactly one of a model and {score}", c->name);
    if (given->model)
        TRY(add_path(c, &model_operand, "the model", given->model, error));
    TRY(eval_check_options(&c->args, error));
    TRY(require_data(c, error));
    TRY(report_loading(c, error));
    eval_outcome outcome;
    TRY(eval_run(c->arena, &c->args, hook_watcher(&c->hooks), &outcome, error));
    result_of_report(eval_report(c->arena, &outcome), &c->result);
    return QRT_OK;
}

static qrt_status run_compare(call *c, void *context, qrt_error *error)
{
    const paths *given = context;
    TRY(add_path(c, &model_operand, "the model", given->model, error));
    TRY(add_path(c, &other_operand, "the other model", given->other, error));
    TRY(require_data(c, error));
    TRY(report_loading(c, error));
    comparison outcome;
    TRY(compare_run(c->arena, &c->args, hook_watcher(&c->hooks), &outcome, error));
    result_of_report(compare_report(c->arena, &outcome), &c->result);
    return QRT_OK;
}

static qrt_status run_inspect(call *c, void *context, qrt_error *error)
{
    const paths *given = context;
    TRY(add_path(c, &model_operand, "the model", given->model, error));
    TRY(report_loading(c, error));
    json_t *report;
    TRY(inspect_run(c->arena, &c->args, &report, error));
    result_of_report(report, &c->result);
    return QRT_OK;
}

qrt_status qrt_eval(const char *path, const char *const *options, const qrt_hooks *hooks,
                    qrt_result **report, qrt_error *error)
{
    call c = {__func__,
              GROUPS(&eval_group, &task_group, &column_group, &device_group, &threads_group),
              options, .given_hooks = hooks};
    return call_run(&c, run_eval, &(paths){path, NULL}, report, error);
}

qrt_status qrt_compare(const char *path, const char *other, const char *const *options,
                       const qrt_hooks *hooks, qrt_result **report, qrt_error *error)
{
    call c = {__func__,
              GROUPS(&compare_group, &task_group, &column_group, &device_group, &threads_group),
              options, .given_hooks = hooks};
    return call_run(&c, run_compare, &(paths){path, other}, report, error);
}

qrt_status qrt_inspect(const char *path, const char *const *options, const qrt_hooks *hooks,
                       qrt_result **report, qrt_error *error)
{
    call c = {__func__, GROUPS(&inspect_group), options, .given_hooks = hooks};
    return call_run(&c, run_inspect, &(paths){path, NULL}, report, error);
}
