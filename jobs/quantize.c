#include "jobs/quantize.h"

#include "core/base/file.h"
#include "jobs/check/fallback.h"
#include "jobs/check/made_up.h"
#include "jobs/check/repair.h"
#include "jobs/check/staging.h"
#include "jobs/check/timing.h"
#include "jobs/check/widening.h"
#include "jobs/feed.h"

#include <math.h>

const char *const calibration_mode_names[] = {"auto", "on", "all", "off", "widened", NULL};

typedef struct worker {
    arena *arena;
    const quantize_job *job;
    job_options common;
    quantize_outcome *outcome;

    model source;
    subject calibration; /* with no task and no data if there is none */
    tuning_state *tuning;
    quantize_options settings;
    bool widened;     /* by qrt's own choice, the quantizer has seen made-up pictures */
    bool given_up;    /* by the caller's scoring function */
    bool interrupted; /* by the watcher, while the model before the tuner's search was made */

    arena *quantizer_arena; /* also holds the first model */
    quantizer *quantizer;
    staged_model staged;
} worker;

/* ---- Preparing ---- */

/* The label column is that of the evaluation data. Other data may well lack it, and is given it
 * only if it cannot be read without, as a table of pixels that has no header. */
static qrt_status read_calibration_data(worker *w, dataset **data, qrt_error *error)
{
    const char *path = w->job->data, *scored = w->job->tuning.data;
    const bool apart = scored && strcmp(scored, path) != 0;
    TRY(dataset_hold_pipe(w->arena, path, &w->common.data, error));
    data_options reading = w->common.data;
    reading.limit = 0;
    reading.label_column = apart ? NULL : reading.label_column;
    const qrt_status status = dataset_read(w->arena, path, &reading, data, error);
    if (status != QRT_INVALID || reading.label_column == w->common.data.label_column)
        return status;
    reading.label_column = w->common.data.label_column;
    return dataset_read(w->arena, path, &reading, data, NULL) == QRT_OK ? QRT_OK : status;
}

/* The caller opens a trial as it will open the result: from files. */
static qrt_status score_by_caller(void *user, arena *scratch, const graph *g, double *score,
                                  qrt_error *error)
{
    worker *w = user;
    const char *path = w->job->model;
    if (g != w->source.graph) {
        model_output *trial;
        TRY(model_output_open(scratch, path_join(scratch, w->staged.output->staging, "trial"),
                              &w->source, w->common.task.tokenizer, &trial, error));
        TRY(model_output_write(trial, g, error));
        path = trial->model_path;
    }
    const qrt_status status = w->job->caller.score(w->job->caller.user, path, score, error);
    w->given_up = status == QRT_CANCELLED;
    if (status == QRT_OK && !isfinite(*score))
        return FAIL(error, QRT_INVALID, "the scoring function gave %g", *score);
    return status;
}

static qrt_status open_tuning(worker *w, qrt_error *error)
{
    tuning_options *options = arena_copy(w->arena, &w->job->tuning, sizeof *options);
    options->samples = w->calibration.data;
    w->common.data.quiet =
        w->job->data && options->data && strcmp(w->job->data, options->data) == 0;
    if (w->job->caller.score)
        options->scorer = (model_scorer){w, score_by_caller};
    return tuning_open(w->arena, &w->source, options, &w->common, &w->tuning, error);
}

static size_t samples_wanted(const quantize_job *job)
{
    return job->samples ? job->samples : DEFAULT_CALIBRATION_SAMPLES;
}

/* In place of any earlier one. */
static qrt_status create_quantizer(worker *w, qrt_error *error)
{
    arena_destroy(w->quantizer_arena);
    w->quantizer_arena = arena_create(w->arena);
    return quantizer_create(w->quantizer_arena, w->source.graph, &w->settings, &w->quantizer,
                            error);
}

/* Everything that can be refused, before the long work. */
static qrt_status prepare(worker *w, qrt_error *error)
{
    arena *a = w->arena;
    const quantize_job *job = w->job;
    dataset *data = NULL;
    task *t = NULL;
    if (job->data)
        TRY(read_calibration_data(w, &data, error));
    TRY(load_model(a, job->model, w->common.session.norm_folding, &w->source, error));
    if (job->caller.samples)
        TRY(job->caller.samples(job->caller.user, a, &w->source, samples_wanted(job), &data,
                                error));
    if (data)
        TRY(task_open(a, &w->source, &w->common.task, data, &t, error));
    w->calibration = (subject){w->source.graph, t, data};
    if (job->calibrate == CALIBRATE_WIDENED && !takes_photographs(&w->calibration))
        return FAIL(
            error, QRT_INVALID,
            "{calibrate} widened needs image files as {data}, and a model that takes colour");
    w->settings =
        (quantize_options){.session = w->common.session, .rules = job->rules, .tuned = job->tuned};
    TRY(create_quantizer(w, error));
    if (job->tuning.wanted)
        TRY(open_tuning(w, error));
    TRY(job_progress(&w->common, "Starting", 0, 0, error));
    return model_output_open(a, job->output, &w->source, w->common.task.tokenizer,
                             &w->staged.output, error);
}

/* ---- Calibrating ---- */

static void leave_data_unused(worker *w, const char *why)
{
    w->outcome->data_unused = why;
    log_warning("%s was not calibrated on, since %s", w->calibration.data->path, why);
}

/* Nothing can show that a single sample is typical, unless text can be made up beside it. */
static qrt_status settle_single_sample(worker *w, qrt_error *error)
{
    const quantize_job *job = w->job;
    const layer_rule *needy = rule_needing_data(&job->rules);
    needy = needy ? needy : rule_needing_data(&job->tuned);
    if (job->calibrate == CALIBRATE_AUTO && !needy) {
        leave_data_unused(w, "it has only one distinct sample");
        return QRT_OK;
    }
    if (job->calibrate == CALIBRATE_AUTO && !w->calibration.data->text)
        return FAIL(error, QRT_INVALID,
                    "%s has only one distinct sample, and %s needs one to calibrate on and another "
                    "to check on; give more, or use {calibrate} on",
                    w->calibration.data->path, rule_description(needy).message);
    w->staged.checking.split = (data_split){w->staged.checking.split.indices, .calibration = 1};
    return QRT_OK;
}

/* With no calibration data, the tuner's serves for the check. */
static qrt_status split_data(worker *w, qrt_error *error)
{
    const quantize_job *job = w->job;
    check_setup *checking = &w->staged.checking;
    *checking = (check_setup){
        &w->source, w->calibration.data || !w->tuning ? w->calibration : tuning_subject(w->tuning),
        .trusts_data = job->calibrate == CALIBRATE_ON || job->calibrate == CALIBRATE_ALL,
        .options = &w->common};
    if (!checking->subject.data)
        return QRT_OK;
    if (w->calibration.data && job->calibrate == CALIBRATE_ALL)
        return data_split_spare(w->arena, &checking->subject, samples_wanted(job), &w->common,
                                &checking->split, error);
    TRY(data_split_make(w->arena, &checking->subject, samples_wanted(job), &w->common,
                        &checking->split, error));
    if (!w->calibration.data || job->calibrate == CALIBRATE_OFF)
        data_split_hold_all_back(&checking->split);
    else if (checking->split.calibration == 0)
        return settle_single_sample(w, error);
    return QRT_OK;
}

/* The mode that the job was given, or that `auto` has turned into. */
static calibration_mode mode_in_use(const worker *w)
{
    return w->outcome->data_unused ? CALIBRATE_OFF
           : w->widened            ? CALIBRATE_WIDENED
                                   : w->job->calibrate;
}

static qrt_status calibrate(worker *w, qrt_error *error)
{
    const data_split *split = &w->staged.checking.split;
    if (split->calibration == 0)
        return QRT_OK;
    arena *scratch = arena_create(w->arena);
    subject s = w->calibration;
    s.data = data_split_calibration(scratch, split, s.data);
    feed f;
    TRY(feed_open(scratch, &s, s.data->count, &w->common, (pass_options){.stage = "Calibrating"},
                  &f, error));
    if (mode_in_use(w) == CALIBRATE_WIDENED) {
        const dataset *pictures = widening_pictures(scratch);
        TRY(calibration_open(scratch, s.task, pictures, pictures->count, (pass_options){0}, &f.more,
                             error));
    }
    const quantize_callbacks callbacks = feed_callbacks(&f);
    const qrt_status status = quantizer_calibrate(w->quantizer, &callbacks, error);
    const bool with_pictures = f.more != NULL;
    arena_destroy(scratch);
    if (with_pictures && may_blame_input(status))
        return FAIL_AT(error, status, "calibrating on %s and made-up pictures",
                       w->calibration.data->path);
    return status;
}

/* ---- Writing a model and checking it ---- */

/* `added` is a search's rules, or NULL. */
static const char *recipe_of(const worker *w, const rule_list *added)
{
    const quantize_job *job = w->job;
    recipe_entries entries = {0};
    rule_list tuned = {0};
    for (size_t i = 0; i < job->recipe.count; i++)
        LIST_PUSH(w->arena, entries, job->recipe.items[i]);
    const calibration_mode mode = mode_in_use(w);
    if (mode != CALIBRATE_AUTO)
        LIST_PUSH(w->arena, entries,
                  (recipe_entry){"calibrate", .value = calibration_mode_names[mode]});
    for (size_t i = 0; i < job->tuned.count; i++)
        LIST_PUSH(w->arena, tuned, job->tuned.items[i]);
    for (size_t i = 0; added && i < added->count; i++)
        LIST_PUSH(w->arena, tuned, added->items[i]);
    return recipe_text(w->arena, &entries, &job->rules, &tuned);
}

/* The quantizer cannot tell a search's rules from the user's, and calls such layers ignored. */
static void explain_floats(const quantize_report *report, const rule_list *changes)
{
    for (size_t i = 0; changes && i < changes->count; i++)
        for (size_t j = 0; j < report->kept_float.count; j++)
            if (strcmp(report->kept_float.items[j].node, changes->items[i].pattern) == 0)
                report->kept_float.items[j].reason = "it adds too much error";
}

/* Makes `g` the result so far. */
static qrt_status adopt(worker *w, graph *g, const quantize_report *report, const rule_list *added,
                        qrt_error *error)
{
    if (report->samples == 0) /* no layer had a use for the data */
        data_split_hold_all_back(&w->staged.checking.split);
    explain_floats(report, added);
    w->outcome->report = *report;
    w->outcome->samples = w->staged.checking.split.calibration;
    return staging_write_and_check(&w->staged, g, recipe_of(w, added), &w->outcome->check, error);
}

/* An interrupted tuner still needs the first model, so its layers are finished. */
static bool watch_without_cancelling(void *user, const char *stage, size_t done, size_t total)
{
    worker *w = user;
    w->interrupted = w->interrupted || job_progress(&w->common, stage, done, total, NULL) != QRT_OK;
    return true;
}

static qrt_status adopt_first_model(worker *w, qrt_error *error)
{
    const watcher uncancellable = {w, watch_without_cancelling};
    graph *g;
    quantize_report report;
    TRY(quantizer_apply(w->quantizer, w->quantizer_arena, NULL,
                        w->tuning ? uncancellable : w->common.watcher, &g, &report, error));
    if (w->interrupted)
        return FAIL(error, QRT_CANCELLED, "interrupted");
    return adopt(w, g, &report, NULL, error);
}

/* ---- Improving on the first model ---- */

/* A recipe that has a search's changes also has the choice that came before that search. */
static bool may_doubt_data(const worker *w)
{
    return w->staged.checking.split.calibration > 0 && mode_in_use(w) == CALIBRATE_AUTO &&
           w->job->tuned.count == 0;
}

static bool may_drop_data(const worker *w)
{
    return may_doubt_data(w) && !rule_needing_data(&w->job->rules);
}

static bool may_widen_data(const worker *w)
{
    return may_doubt_data(w) && takes_photographs(&w->calibration);
}

static qrt_status probe_with_pictures(worker *w, picture_probe *probe, qrt_error *error)
{
    return picture_probe_run(w->arena, w->staged.checker, w->staged.written.graph,
                             &w->outcome->check, probe, error);
}

static qrt_status calibrate_and_probe(worker *w, picture_probe *probe, qrt_error *error)
{
    TRY(create_quantizer(w, error));
    TRY(calibrate(w, error));
    TRY(adopt_first_model(w, error));
    return probe_with_pictures(w, probe, error);
}

/* Goes back to the earlier quantizer unless widening helps. It does so on a failure too, since an
 * interrupted tuner still saves a model. */
static qrt_status try_widening(worker *w, const picture_probe *plain, picture_probe *widened,
                               qrt_error *error)
{
    arena *const plain_arena = w->quantizer_arena;
    quantizer *const plain_quantizer = w->quantizer;
    w->quantizer_arena = NULL;
    w->widened = true;
    const qrt_status status = calibrate_and_probe(w, widened, error);
    if (status == QRT_OK)
        w->outcome->data_widened = widening_benefit(w->arena, plain, widened);
    w->widened = w->outcome->data_widened != NULL;
    if (w->widened) {
        arena_destroy(plain_arena);
        return QRT_OK;
    }
    arena_destroy(w->quantizer_arena);
    w->quantizer_arena = plain_arena;
    w->quantizer = plain_quantizer;
    return status == QRT_OK || may_blame_input(status) ? adopt_first_model(w, error) : status;
}

static qrt_status widen_narrow_pictures(worker *w, qrt_error *error)
{
    if (!may_widen_data(w))
        return QRT_OK;
    picture_probe plain = {0};
    const qrt_status status = probe_with_pictures(w, &plain, error);
    if (status != QRT_OK) /* a model with no stated size may take only that of its data */
        return may_blame_input(status) ? QRT_OK : status;
    if (!widening_is_worth_trying(&plain))
        return QRT_OK;
    picture_probe widened = plain;
    TRY(try_widening(w, &plain, &widened, error));
    if (w->widened && widening_has_a_cost(&plain, &widened))
        log_warning("%s has too little variety, so made-up pictures were calibrated on too: %s. If "
                    "the model will only see images like these, {calibrate} on is more accurate",
                    w->calibration.data->path, w->outcome->data_widened);
    return QRT_OK;
}

static qrt_status drop_harmful_data(worker *w, qrt_error *error)
{
    const char *harm = NULL;
    if (may_drop_data(w))
        TRY(find_harm_of_data(w->arena, w->staged.checker, &w->outcome->check,
                              &w->staged.checking.split, &w->settings, &w->common, &harm, error));
    if (!harm)
        return QRT_OK;
    leave_data_unused(w, harm);
    staging_close_checker(&w->staged); /* the calibration samples are now unseen too */
    TRY(create_quantizer(w, error));
    return adopt_first_model(w, error);
}

static qrt_status adopt_first_model_with_sound_data(worker *w, qrt_error *error)
{
    TRY(adopt_first_model(w, error));
    TRY(widen_narrow_pictures(w, error));
    return drop_harmful_data(w, error);
}

/* A recipe that has a search's changes is replayed as it is. */
static qrt_status meet_default_budget(worker *w, qrt_error *error)
{
    TRY(adopt_first_model_with_sound_data(w, error));
    if (check_budget_used(&w->outcome->check) <= 1)
        return QRT_OK;
    tune_result *repair = ARENA_NEW(w->arena, tune_result, 1);
    const repair_setup setup = {w->quantizer,
                                &w->settings,
                                w->staged.checker,
                                &w->outcome->check,
                                w->job->no_repair || w->job->tuned.count > 0,
                                &w->common};
    TRY(repair_run(w->arena, &setup, repair, error));
    w->outcome->repair = repair;
    return repair->rules.count > 0 ? adopt(w, repair->graph, &repair->report, &repair->rules, error)
                                   : QRT_OK;
}

static bool always_cancel(void *user, const char *stage, size_t done, size_t total)
{
    (void)user, (void)stage, (void)done, (void)total;
    return false;
}

/* Cancelling this ends the search before its first trial. */
static qrt_status judge_data_before_search(worker *w, qrt_error *error)
{
    const qrt_status status = adopt_first_model_with_sound_data(w, error);
    if (status != QRT_CANCELLED)
        return status;
    staging_close_checker(&w->staged); /* it may be half open */
    w->common.watcher.progress = always_cancel;
    return QRT_OK;
}

/* The watcher ends only the search, which still leaves a model to save. */
static qrt_status meet_tuning_goal(worker *w, qrt_error *error)
{
    if (may_drop_data(w) || may_widen_data(w))
        TRY(judge_data_before_search(w, error));
    tuning_result *result = ARENA_NEW(w->arena, tuning_result, 1);
    subject probes = w->staged.checking.subject;
    if (!probes.data)
        TRY(made_up_subject(w->arena, &w->source, &w->common.task, &probes, error));
    TRY(tuning_run(w->tuning, w->quantizer, &w->settings, &probes, result, error));
    if (w->given_up)
        return QRT_CANCELLED;
    w->outcome->tuning = result;
    w->common.watcher = (watcher){0};
    return adopt(w, result->search.graph, &result->search.report, &result->search.rules, error);
}

/* ---- Finishing ---- */

static qrt_status take_figures(const worker *w, qrt_error *error)
{
    quantize_outcome *outcome = w->outcome;
    const bool ran = outcome->check.set_count > 0;
    outcome->bytes_before = w->source.bytes;
    outcome->bytes_after = w->staged.written.bytes;
    outcome->seconds_before = ran ? outcome->check.sets->replay.seconds[0] : NAN;
    outcome->seconds_after = ran ? outcome->check.sets->replay.seconds[1] : NAN;
    if (!ran || !w->source.generates || check_worst_set(&outcome->check)->replay.non_finite)
        return QRT_OK;
    subject s = checker_subject(w->staged.checker);
    TRY(time_generation(w->arena, &s, &w->common, &outcome->seconds_before, error));
    s.graph = w->staged.written.graph;
    return time_generation(w->arena, &s, &w->common, &outcome->seconds_after, error);
}

/* Noise is too unlike real input to refuse a model on. The tuner's goal replaces the budget, and a
 * search that fell short says so itself; but none may succeed with outputs that are not finite. */
static bool may_save(const worker *w)
{
    const checked_set *worst = check_worst_set(&w->outcome->check);
    const tuning_result *tuning = w->outcome->tuning;
    if (!worst || worst->budget.used <= 1 || worst->source == SAMPLES_NOISE ||
        w->job->allow_over_budget)
        return true;
    return tuning && (!worst->replay.non_finite || !tuning->search.best.met ||
                      tuning->end == TUNING_INTERRUPTED);
}

qrt_status quantize_job_run(arena *a, const quantize_job *job, quantize_outcome *outcome,
                            qrt_error *error)
{
    *outcome = (quantize_outcome){0};
    worker w = {
        .arena = a, .job = job, .common = job->common, .outcome = outcome, .staged.arena = a};
    w.common.session.one_device = true;
    TRY(prepare(&w, error));
    TRY(split_data(&w, error));
    TRY(calibrate(&w, error));
    TRY(w.tuning ? meet_tuning_goal(&w, error) : meet_default_budget(&w, error));
    TRY(take_figures(&w, error));
    outcome->saved = may_save(&w);
    if (!outcome->saved)
        return QRT_OK;
    TRY(job_progress(&w.common, "Saving", 0, 0, error));
    return model_output_commit(a, w.staged.output, error);
}
