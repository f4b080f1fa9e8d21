#include "jobs/report/quantize.h"

qrt_error trial_text(const char *metric, const tune_trial *trial, double baseline)
{
    qrt_error changes = {"nothing changed"}, line;
    if (trial->changes.count == 1)
        error_set(&changes, "%s for %s", trial->changes.items->remedy, trial->changes.items->node);
    else if (trial->changes.count > 1)
        error_set(&changes, "%zu layers changed and %zu in float", trial->changes.count,
                  trial->in_float);
    error_set(&line, "Trial %zu: %s %.4f (%+.4f) %s the goal, with %s", trial->number, metric,
              trial->score, trial->score - baseline, trial->met ? "meets" : "misses",
              changes.message);
    return line;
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
    const spot_check *check = &outcome->check;
    json_t *result = json_keep(a, json_object());
    put(result, "quantized", count_json(report->quantized.count));
    put(result, "kept_float", count_json(report->kept_float.count));
    put(result, "samples", count_json(outcome->samples));
    put(result, "trials", count_json(outcome->tuning ? outcome->tuning->search.trials.count : 0));
    put(result, "bytes_before", count_json(outcome->bytes_before));
    put(result, "bytes_after", count_json(outcome->bytes_after));
    put(result, "device", text_json(a, check->difference.device));
    put(result, "ms_before", number_json(check->seconds_before * MS_PER_SECOND));
    put(result, "ms_after", number_json(check->seconds_after * MS_PER_SECOND));
    put(result, "agreement", number_json(check->difference.agreement));
    put(result, "relative_error", number_json(check->difference.relative_error));
    json_t *layers = put(result, "layers", json_array());
    append_layers(a, report->quantized.items, report->quantized.count, layers);
    append_layers(a, report->kept_float.items, report->kept_float.count, layers);
    if (outcome->tuning)
        put_tuning(a, outcome->tuning, put(result, "tuning", json_object()));
    return result;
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
