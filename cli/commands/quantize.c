#include "jobs/report/quantize.h"
#include "cli/common_options.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "cli/quantize/report.h"
#include "jobs/options/quantize.h"
#include "jobs/options/task.h"

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    quantize_job job;
    quantize_outcome outcome;
    TRY(quantize_job_from(args, &(caller_parts){0}, &job, error));
    job.common.watcher = terminal_watcher;
    job.tuning.report = print_trial;
    TRY(quantize_job_run(a, &job, &outcome, error));
    if (outcome.tuning)
        interrupt_forget();
    if (wants_json(args))
        print_json(outcome_report(a, &outcome));
    else
        print_outcome_as_text(a, &job, &outcome);
    return quantize_verdict(a, &job, &outcome, error);
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    quantize_job job;
    TRY(require_option(args, &model_operand, error));
    TRY(require_option(args, &model_output_option, error));
    return quantize_job_from(args, &(caller_parts){0}, &job, error);
}

static const option_group output_group = {"Output", .options = OPTIONS(&model_output_option)};

const command quantize_command = {
    .name = "quantize",
    .summary = "Quantize a model to INT8, and tune it to stay within a loss that you accept",
    .usage = "quantize MODEL [--data FILE] -o OUT\n"
             "quantize MODEL --data FILE --eval-data FILE --max-drop 1% -o OUT\n"
             "quantize --config RECIPE.ini",
    .operand = &model_operand,
    .groups = GROUPS(&output_group, &calibration_group, &method_group, &budget_group, &tuning_group,
                     &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
