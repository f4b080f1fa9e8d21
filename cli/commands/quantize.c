#include "jobs/report/quantize.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "jobs/options/quantize.h"

#include <math.h>

static void print_trial(void *user, const char *metric, const tune_trial *trial, double baseline)
{
    (void)user;
    progress_erase();
    fprintf(stderr, "%s\n", trial_text(metric, trial, baseline).message);
}

/* Whether `search`, which may be NULL, changed the layer. print_changes lists such layers. */
static bool was_changed(const tune_result *search, const char *layer)
{
    for (size_t i = 0; search && i < search->best.changes.count; i++)
        if (strcmp(search->best.changes.items[i].node, layer) == 0)
            return true;
    return false;
}

/* Of a long run of layers with one reason, only the first few are named. */
static void print_kept_float(const quantize_report *report, const tune_result *search)
{
    enum { MOST_NAMED = 8 };
    for (size_t i = 0, run = 0; i < report->kept_float.count; i++) {
        const char *name = report->kept_float.items[i].node;
        const char *reason = report->kept_float.items[i].reason;
        if (!was_changed(search, name) && ++run <= MOST_NAMED)
            printf("Kept in float: %s (%s)\n", name, reason);
        if (i + 1 < report->kept_float.count &&
            strcmp(report->kept_float.items[i + 1].reason, reason) == 0)
            continue;
        if (run > MOST_NAMED)
            printf("Kept in float: %zu more for that reason, which --json lists\n",
                   run - MOST_NAMED);
        run = 0;
    }
}

static void print_layers(const quantize_job *job, const quantize_outcome *outcome)
{
    const quantize_report *report = &outcome->report;
    size_t counts[APPROACH_FLOAT] = {0};
    for (size_t i = 0; i < report->quantized.count; i++)
        counts[report->quantized.items[i].approach]++;
    printf("%s %s: %zu layer%s in INT8", outcome->saved ? "Wrote" : "Did not write", job->output,
           report->quantized.count, report->quantized.count == 1 ? "" : "s");
    const char *separator = " (";
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] == 0)
            continue;
        printf("%s%zu %s", separator, counts[i], approach_names[i]);
        separator = ", ";
    }
    if (outcome->samples > 0)
        printf("), calibrated on %zu sample%s%s.\n", outcome->samples,
               outcome->samples == 1 ? "" : "s",
               outcome->data_widened || job->calibrate == CALIBRATE_WIDENED
                   ? " and made-up pictures"
                   : "");
    else
        puts("), with no calibration.");
    const tune_result *search = outcome->tuning ? &outcome->tuning->search : outcome->repair;
    print_kept_float(report, search);
}

static void print_before_and_after(arena *a, const quantize_outcome *outcome)
{
    const double mib_before = (double)outcome->bytes_before / BYTES_PER_MIB;
    const double mib_after = (double)outcome->bytes_after / BYTES_PER_MIB;
    const double ms_before = outcome->seconds_before * MS_PER_SECOND;
    const double ms_after = outcome->seconds_after * MS_PER_SECOND;
    const tune_result *search = outcome->tuning ? &outcome->tuning->search : NULL;
    table t = {.arena = a, .layout = "lrrl"};
    TABLE_ROW(&t, "", "Before", "After", "Change");
    if (search && !isnan(search->best.score))
        TABLE_ROW(&t, outcome->tuning->metric, arena_printf(a, "%.4f", search->baseline),
                  arena_printf(a, "%.4f", search->best.score),
                  arena_printf(a, "%+.4f, which %s the goal of %.4f",
                               search->best.score - search->baseline,
                               search->best.met ? "meets" : "misses", search->needed));
    TABLE_ROW(&t, "Size", arena_printf(a, "%.1f MiB", mib_before),
              arena_printf(a, "%.1f MiB", mib_after),
              arena_printf(a, "%.1f%% of the size", 100 * mib_after / mib_before));
    if (!isnan(ms_after))
        TABLE_ROW(&t, "Time per sample", arena_printf(a, "%.2f ms", ms_before),
                  arena_printf(a, "%.2f ms", ms_after),
                  arena_printf(a, "%.2fx the speed", ms_before / ms_after));
    table_print(&t);
}

static void print_check(arena *a, const check_result *check)
{
    if (check->set_count == 0)
        return;
    if (!check->sets->replay.non_finite) {
        printf("\nRun on %s with %s:\n", check->device, checked_samples_text(a, check->sets));
        print_difference(a, &check->sets->replay.difference);
    }
    putchar('\n');
    for (const checked_set *set = check->sets; set < check->sets + check->set_count; set++)
        printf("%s the budget on %s: %s.\n", set->budget.used <= 1 ? "Within" : "Over",
               checked_samples_text(a, set), budget_text(a, &set->budget));
}

static void print_changes(const char *verb, const tune_trial *best)
{
    for (size_t i = 0; i < best->changes.count; i++)
        printf("%s: %s (%s)\n", verb, best->changes.items[i].node, best->changes.items[i].remedy);
}

static void print_outcome_as_text(arena *a, const quantize_job *job,
                                  const quantize_outcome *outcome)
{
    const tune_result *repair = outcome->repair;
    progress_erase();
    print_layers(job, outcome);
    if (outcome->tuning)
        print_changes("Tuned", &outcome->tuning->search.best);
    if (repair && repair->best.changes.count > 0) {
        const double first = repair->trials.items->score;
        if (isfinite(first))
            printf("The first model had %.3g times the error that the budget allows.\n", first);
        else
            puts("The first model gave outputs that were not finite.");
        print_changes("Repaired", &repair->best);
    }
    putchar('\n');
    print_before_and_after(a, outcome);
    print_check(a, &outcome->check);
    if (!job->data && !outcome->tuning)
        puts("With --data, the check is on real input, and calibration makes most models more "
             "accurate and CNNs faster.");
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    quantize_job job;
    quantize_outcome outcome;
    TRY(quantize_job_from(args, &(caller_parts){0}, &job, error));
    job_options_watch(&job.common, terminal_watcher);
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
    .required = OPTIONS(&model_operand, &model_output_option),
    .check = check,
    .run = run,
};
