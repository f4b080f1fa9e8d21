#include "jobs/report/quantize.h"

#include "core/base/order.h"
#include "jobs/report/parts.h"
#include "tasks/data/taken_columns.h"

#include <math.h>

enum { WORST_LAYERS_NAMED = 3, WORST_LAYERS_LISTED = 10 };

qrt_error trial_text(const char *metric, const tune_trial *trial, double baseline)
{
    qrt_error changes = {"nothing changed"}, line;
    if (trial->changes.count == 1)
        error_set(&changes, "%s for %s", trial->changes.items->remedy, trial->changes.items->node);
    else if (trial->changes.count > 1)
        error_set(&changes, "%zu layers changed and %zu in float", trial->changes.count,
                  trial->in_float);
    if (isnan(trial->score))
        error_set(&line, "Trial %zu: no %s, with %s", trial->number, metric, changes.message);
    else
        error_set(&line, "Trial %zu: %s %.4f (%+.4f) %s the goal, with %s", trial->number, metric,
                  trial->score, trial->score - baseline, trial->met ? "meets" : "misses",
                  changes.message);
    return line;
}

/* ---- JSON ---- */

static void put_search(arena *a, const tune_result *search, json_t *object)
{
    json_t *changes = put(object, "changes", json_array());
    for (size_t i = 0; i < search->best.changes.count; i++) {
        json_t *row = append(changes, json_object());
        put(row, "node", text_json(a, search->best.changes.items[i].node));
        put(row, "remedy", text_json(a, search->best.changes.items[i].remedy));
    }
    json_t *scores = put(object, "scores", json_array());
    for (size_t i = 0; i < search->trials.count; i++)
        append(scores, number_json(search->trials.items[i].score));
    json_t *worst = put(object, "worst_layers", json_array());
    for (size_t i = 0; i < least_size(search->worst.count, WORST_LAYERS_LISTED); i++)
        append(worst, text_json(a, search->worst.items[i].node));
}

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
    put_search(a, search, object);
}

static void put_checked_set(arena *a, const checked_set *set, json_t *object)
{
    static const char *const sources[] = {[SAMPLES_HELD_BACK] = "held-back",
                                          [SAMPLES_CALIBRATION] = "calibration",
                                          [SAMPLES_MADE_UP_TEXT] = "made-up-text",
                                          [SAMPLES_NOISE] = "noise"};
    put(object, "source", text_json(a, sources[set->source]));
    put(object, "samples", count_json(set->replay.difference.samples));
    put_difference(a, &set->replay.difference, object);
    json_t *budget = put(object, "budget", json_object());
    put(budget, "figure", text_json(a, set->budget.figure));
    put(budget, "output", text_json(a, set->budget.output));
    put(budget, "value", number_json(set->budget.value));
    put(budget, "limit", number_json(set->budget.limit));
    put(budget, "used", number_json(set->budget.used));
}

/* False if no input could be made up, or the original gave no finite number for it. */
static bool compared_anything(const check_result *check)
{
    for (size_t i = 0; i < check->set_count; i++) {
        const output_difference *d = &check->sets[i].replay.difference;
        for (size_t j = 0; j < d->outputs.count; j++)
            if (d->outputs.items[j].compared > 0)
                return true;
    }
    return check_budget_used(check) > 0;
}

static void put_check(arena *a, const quantize_outcome *outcome, json_t *object)
{
    const check_result *check = &outcome->check;
    const output_difference first =
        check->set_count > 0 ? check->sets->replay.difference : difference_unknown(NULL);
    const bool on_data = check->set_count > 0 && check->sets->source <= SAMPLES_CALIBRATION;
    put(object, "agreement", number_json(on_data ? first.measures[MEASURE_AGREEMENT] : NAN));
    put(object, "relative_error", number_json(first.measures[MEASURE_RELATIVE_ERROR]));
    put(object, "checked_samples", count_json(first.samples));
    put(object, "within_budget",
        compared_anything(check) ? json_boolean(check_budget_used(check) <= 1) : json_null());
    put(object, "saved", json_boolean(outcome->saved));
    put(object, "data_unused", text_json(a, outcome->data_unused));
    put(object, "data_widened", text_json(a, outcome->data_widened));
    json_t *sets = put(object, "checks", json_array());
    for (size_t i = 0; i < check->set_count; i++)
        put_checked_set(a, &check->sets[i], append(sets, json_object()));
    if (outcome->repair)
        put_search(a, outcome->repair, put(object, "repair", json_object()));
}

static void append_layers(arena *a, const layer_report *layers, size_t count, json_t *array)
{
    for (size_t i = 0; i < count; i++) {
        json_t *row = append(array, json_object());
        put(row, "node", text_json(a, layers[i].node));
        put(row, "op", text_json(a, layers[i].op));
        put(row, "approach", text_json(a, approach_names[layers[i].approach]));
        put(row, "reason", text_json(a, layers[i].reason));
    }
}

json_t *outcome_report(arena *a, const quantize_outcome *outcome)
{
    const quantize_report *report = &outcome->report;
    json_t *result = json_keep(a, json_object());
    put(result, "quantized", count_json(report->quantized.count));
    put(result, "kept_float", count_json(report->kept_float.count));
    put(result, "samples", count_json(outcome->samples));
    put_columns(a, outcome->data, result);
    put(result, "trials", count_json(outcome->tuning ? outcome->tuning->search.trials.count : 0));
    put(result, "bytes_before", count_json(outcome->bytes_before));
    put(result, "bytes_after", count_json(outcome->bytes_after));
    put(result, "device", text_json(a, outcome->check.device));
    put(result, "ms_before", number_json(outcome->seconds_before * MS_PER_SECOND));
    put(result, "ms_after", number_json(outcome->seconds_after * MS_PER_SECOND));
    put_check(a, outcome, result);
    json_t *layers = put(result, "layers", json_array());
    append_layers(a, report->quantized.items, report->quantized.count, layers);
    append_layers(a, report->kept_float.items, report->kept_float.count, layers);
    if (outcome->tuning)
        put_tuning(a, outcome->tuning, put(result, "tuning", json_object()));
    return result;
}

/* ---- The verdict ---- */

static qrt_status tuning_verdict(arena *a, const tuning_result *tuning, const char *output,
                                 qrt_error *error)
{
    static const char *const causes[] = {
        [TUNING_FINISHED] = "the goal is out of reach unless every layer stays in float",
        [TUNING_OUT_OF_TRIALS] = "the goal was not met within " OPTION("max_trials"),
        [TUNING_OUT_OF_TIME] = "the time was up before the goal was met",
        [TUNING_INTERRUPTED] = "tuning was interrupted"};
    if (tuning->search.best.met && tuning->end != TUNING_INTERRUPTED)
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

static void warn_if_mostly_float(const quantize_outcome *outcome)
{
    const quantize_report *report = &outcome->report;
    const size_t layers = report->quantized.count + report->kept_float.count;
    const size_t changed = outcome->repair->best.slowed;
    if (2 * changed > layers)
        log_warning("after the repair, %zu of the %zu layers compute in float, so expect little "
                    "speed-up; {no_repair} with {allow_over_budget} gives the faster model",
                    changed, layers);
}

static const char *worst_layers_text(arena *a, const tune_result *repair)
{
    const char *text = "";
    for (size_t i = 0; repair && i < least_size(repair->worst.count, WORST_LAYERS_NAMED); i++)
        text = arena_printf(a, "%s%s%s", text,
                            i ? ", " : ". The worst layers: ", repair->worst.items[i].node);
    return text;
}

#define OR_IGNORE ", or keep those layers in float with " OPTION("ignore")

static const char *advice(const quantize_job *job, const quantize_outcome *outcome)
{
    if (check_worst_set(&outcome->check)->source == SAMPLES_MADE_UP_TEXT && outcome->samples > 0)
        return "The calibration data may be too narrow: try more varied text, or none";
    if (outcome->data_widened)
        return "Try more varied images, or " OPTION("calibrate") " on if yours are typical";
    if (job->tuned.count > 0)
        return "Try the recipe without its [tuned] sections, which prevent a repair";
    if (job->no_repair)
        return "Try without " OPTION("no_repair") OR_IGNORE;
    if (job->rules.count > 0)
        return "The repair changes no setting that you gave: try with fewer" OR_IGNORE;
    return outcome->samples > 0 ? "Try more or more typical " OPTION("data") OR_IGNORE
                                : "Try with typical " OPTION("data") OR_IGNORE;
}

qrt_status quantize_verdict(arena *a, const quantize_job *job, const quantize_outcome *outcome,
                            qrt_error *error)
{
    if (outcome->tuning)
        TRY(tuning_verdict(a, outcome->tuning, job->output, error));
    if (outcome->repair && outcome->saved)
        warn_if_mostly_float(outcome);
    if (outcome->check.set_count > 0 && !compared_anything(&outcome->check))
        log_warning("%s was not checked: the original gives no finite number on %s", job->output,
                    checked_samples_text(a, outcome->check.sets));
    if (check_budget_used(&outcome->check) <= 1)
        return QRT_OK;
    const checked_set *set = check_worst_set(&outcome->check);
    const char *excess =
        arena_printf(a, "on %s, %s%s", checked_samples_text(a, set), budget_text(a, &set->budget),
                     worst_layers_text(a, outcome->repair));
    if (!outcome->saved)
        return FAIL(error, QRT_GOAL_MISSED,
                    "%s was not written, since the model is over the budget: %s. %s; "
                    "{allow_over_budget} saves it anyway",
                    job->output, excess, advice(job, outcome));
    log_warning("%s is over the budget: %s%s", job->output, excess,
                set->source == SAMPLES_NOISE ? ". Check it on real input, with " OPTION("data")
                                             : "");
    return QRT_OK;
}
