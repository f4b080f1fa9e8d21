#include "jobs/eval.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/print.h"

static void print_as_table(arena *a, const evaluation *e, const char *device_name)
{
    table t = {.arena = a, .layout = "ll"};
    TABLE_ROW(&t, "samples", arena_printf(a, "%zu", e->samples));
    FOR_EACH_METRIC (m, e) {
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
    eval_outcome outcome;
    interrupt_at_once();
    TRY(eval_run(a, args, terminal_watcher, &outcome, error));
    if (wants_json(args))
        print_json(eval_report(a, &outcome));
    else
        print_as_table(a, &outcome.evaluation, outcome.device);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    TRY(eval_check_options(args, error));
    if (!option_given(args, &score_option))
        TRY(require_option(args, &model_operand, error));
    return require_option(args, &data_option, error);
}

const command eval_command = {
    .name = "eval",
    .summary = "Measure a model's accuracy on labelled data",
    .usage = "eval MODEL --data FILE\n"
             "eval --score PREDICTIONS --data FILE",
    .operand = &model_operand,
    .groups = GROUPS(&eval_group, &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
