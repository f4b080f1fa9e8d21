#include "cli/common_options.h"
#include "cli/interrupt.h"
#include "cli/quantize/options.h"
#include "cli/quantize/report.h"
#include "cli/task_options.h"

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    quantize_job job;
    quantize_outcome outcome;
    TRY(quantize_job_from(args, &job, error));
    job.tuning.report = print_trial;
    TRY(quantize_job_run(a, &job, &outcome, error));
    if (outcome.tuning)
        interrupt_forget();
    if (wants_json(args))
        print_outcome_as_json(a, &outcome);
    else
        print_outcome_as_text(a, &job, &outcome);
    return tuning_verdict(a, outcome.tuning, job.output, error);
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    quantize_job job;
    return quantize_job_from(args, &job, error);
}

const command quantize_command = {
    .name = "quantize",
    .summary = "Quantize a model to INT8, and tune it to stay within a loss that you accept",
    .usage = "quantize MODEL [--data FILE] -o OUT\n"
             "quantize MODEL --data FILE --eval-data FILE --max-drop 1% -o OUT\n"
             "quantize --config RECIPE.ini",
    .operand = &model_operand,
    .groups = GROUPS(&quantize_group, &method_group, &tuning_group, &task_group, &column_group,
                     &device_group, &general_group),
    .check = check,
    .run = run,
};
