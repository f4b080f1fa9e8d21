#include "cli/quantize/report.h"

#include "cli/command.h"
#include "cli/print.h"
#include "cli/progress.h"

#include <math.h>

void print_trial(void *user, const char *metric, const tune_trial *trial, double baseline)
{
    (void)user;
    progress_erase();
    fprintf(stderr, "Trial %zu: %s %.4f (%+.4f) %s the goal, with ", trial->number, metric,
            trial->score, trial->score - baseline, trial->met ? "meets" : "misses");
    if (trial->changes.count == 0)
        fputs("nothing changed\n", stderr);
    else if (trial->changes.count == 1)
        fprintf(stderr, "%s for %s\n", trial->changes.items[0].remedy,
                trial->changes.items[0].node);
    else
        fprintf(stderr, "%zu layers changed and %zu in float\n", trial->changes.count,
                trial->in_float);
}

/* ---- JSON ---- */

static void put_tuning(arena *a, const tuning_result *t, json_t *object)
{
    static const char *const ends[] = {[TUNING_FINISHED] = "finished",
                                       [TUNING_OUT_OF_TRIALS] = "max-trials",
                                       [TUNING_OUT_OF_TIME] = "timeout",
                                       [TUNING_INTERRUPTED] = "interrupted"};
    const tune_result *search = &t->search;
    put(object, "metric", text_json(a, t->metric));
    put(object, "samples", count_json(t->samples));
    put(object, "baseline", number_json(search->baseline));
    put(object, "needed", number_json(search->needed));
    put(object, "score", number_json(search->best.score));
    put(object, "met", json_boolean(search->best.met));
    put(object, "end", text_json(a, ends[t->end]));
    json_t *changes = put(object, "changes", json_array());
    for (size_t i = 0; i < search->best.changes.count; i++) {
        json_t *row = append(changes, json_object());
        put(row, "node", text_json(a, search->best.changes.items[i].node));
        put(row, "remedy", text_json(a, search->best.changes.items[i].remedy));
    }
    json_t *scores = put(object, "scores", json_array());
    for (size_t i = 0; i < search->trials.count; i++)
        append(scores, number_json(search->trials.items[i].score));
}

void print_outcome_as_json(arena *a, const quantize_outcome *outcome)
{
    const spot_check *check = &outcome->check;
    json_t *result = json_keep(a, json_object());
    put(result, "quantized", count_json(outcome->report.quantized.count));
    json_t *kept = put(result, "kept_float", json_array());
    for (size_t i = 0; i < outcome->report.kept_float.count; i++)
        append(kept, text_json(a, outcome->report.kept_float.items[i].node));
    put(result, "samples", count_json(outcome->samples));
    put(result, "trials", count_json(outcome->tuning ? outcome->tuning->search.trials.count : 0));
    put(result, "bytes_before", count_json(outcome->bytes_before));
    put(result, "bytes_after", count_json(outcome->bytes_after));
    put(result, "device", text_json(a, check->difference.device));
    put(result, "ms_before", number_json(check->seconds_before * MS_PER_SECOND));
    put(result, "ms_after", number_json(check->seconds_after * MS_PER_SECOND));
    put(result, "agreement", number_json(check->difference.agreement));
    put(result, "relative_error", number_json(check->difference.relative_error));
    if (outcome->tuning)
        put_tuning(a, outcome->tuning, put(result, "tuning", json_object()));
    print_json(result);
}

/* ---- Text ---- */

static void print_layers(const char *output, const quantize_outcome *outcome)
{
    const quantize_report *report = &outcome->report;
    size_t counts[APPROACH_FLOAT] = {0};
    for (size_t i = 0; i < report->quantized.count; i++)
        counts[report->quantized.items[i].approach]++;
    printf("Wrote %s: %zu layers in INT8", output, report->quantized.count);
    const char *separator = " (";
    for (size_t i = 0; i < COUNT_OF(counts); i++) {
        if (counts[i] == 0)
            continue;
        printf("%s%zu %s", separator, counts[i], approach_names[i]);
        separator = ", ";
    }
    if (outcome->samples > 0)
        printf("), calibrated on %zu samples.\n", outcome->samples);
    else
        puts("), with no calibration.");
    for (size_t i = 0; i < report->kept_float.count; i++)
        printf("Kept in float: %s (%s)\n", report->kept_float.items[i].node,
               report->kept_float.items[i].reason);
}

static void print_before_and_after(arena *a, const quantize_outcome *outcome)
{
    const double mib_before = (double)outcome->bytes_before / BYTES_PER_MIB;
    const double mib_after = (double)outcome->bytes_after / BYTES_PER_MIB;
    const double ms_before = outcome->check.seconds_before * MS_PER_SECOND;
    const double ms_after = outcome->check.seconds_after * MS_PER_SECOND;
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

static void print_spot_check(const spot_check *check)
{
    const output_difference *d = &check->difference;
    if (d->samples == 0)
        return;
    printf("\nRun on %s with ", d->device);
    if (check->made_up)
        printf("made-up input");
    else
        printf("%zu samples of the data", d->samples);
    printf(", the outputs differ by %.2f%%", 100 * d->relative_error);
    if (!isnan(d->agreement))
        printf(" and %.0f%% of the labels agree", 100 * d->agreement);
    puts(".");
}

void print_outcome_as_text(arena *a, const quantize_job *job, const quantize_outcome *outcome)
{
    progress_erase();
    print_layers(job->output, outcome);
    const tune_trial *best = outcome->tuning ? &outcome->tuning->search.best : NULL;
    for (size_t i = 0; best && i < best->changes.count; i++)
        printf("Tuned: %s (%s)\n", best->changes.items[i].node, best->changes.items[i].remedy);
    putchar('\n');
    print_before_and_after(a, outcome);
    print_spot_check(&outcome->check);
}

qrt_status tuning_verdict(arena *a, const tuning_result *tuning, const char *output,
                          qrt_error *error)
{
    static const char *const causes[] = {
        [TUNING_FINISHED] = "the goal is out of reach, short of leaving every layer in float",
        [TUNING_OUT_OF_TRIALS] = "the goal was not met within --max-trials",
        [TUNING_OUT_OF_TIME] = "the time was up before the goal was met",
        [TUNING_INTERRUPTED] = "tuning was interrupted"};
    if (!tuning || (tuning->search.best.met && tuning->end != TUNING_INTERRUPTED))
        return QRT_OK;
    const tune_trial *best = &tuning->search.best;
    const char *saved =
        best->number == 0
            ? "the untuned one, which was not scored"
            : arena_printf(a, "that of trial %zu, with %s %.4f for a goal of %.4f", best->number,
                           tuning->metric, best->score, tuning->search.needed);
    return FAIL(error, QRT_GOAL_MISSED, "%s. The best model is saved as %s: %s",
                causes[tuning->end], output, saved);
}
