#include "quant/tune/tune.h"

#include "core/base/order.h"
#include "core/base/settings.h"
#include "quant/tune/remedies.h"

#include <math.h>
#include <stdlib.h>

/* So that a loss of exactly what is accepted does not fail by a rounding error. */
#define SCORE_TOLERANCE 1e-12

/* The rule of three: with no errors in n samples, the 95% bound on the error rate is 3 / n. */
#define UNSEEN_ERRORS 3.0

/* The fraction of the noise that a step aims to leave. Where the score shows how far away the goal
 * is, a step aims a little beyond the goal, within these bounds. */
#define USUAL_NOISE_LEFT 0.5
#define MOST_NOISE_LEFT 0.75
#define LEAST_NOISE_LEFT 0.1
#define OVERSHOOT 0.85

/* If a step removes less than this fraction of the planned noise, the layers' effects are measured
 * again, at most MOST_RANKINGS_AGAIN times. */
#define DISAPPOINTING 0.5
enum { MOST_RANKINGS_AGAIN = 2 };

/* Bisection ends when it could revert no more than 1 / CLOSE_ENOUGH of the changed layers. */
enum { CLOSE_ENOUGH = 8 };

/* For each changed layer: its last move, with the summed gain and cost of all its moves. */
typedef LIST(move) change_list;

typedef struct tuner {
    arena *arena;
    quantizer *quantizer;
    const graph *original;
    const tune_options *options;
    const tune_callbacks *callbacks;
    tune_result *result;
    arena *best_arena; /* holds the result's graph, report and rules */
    change_list best_changes;
    bool cancelled; /* by the watcher */
} tuner;

typedef struct candidate {
    arena *arena;
    graph *graph;
    quantize_report report;
    rule_list rules;
    change_list changes;
    tune_trial trial;
} candidate;

qrt_status goal_parse(arena *a, const char *what, const char *text, accuracy_goal *goal,
                      qrt_error *error)
{
    size_t length = strlen(text);
    const bool relative = length > 0 && text[length - 1] == '%';
    length -= relative;
    while (length > 0 && text[length - 1] == ' ')
        length--;
    double number;
    if (parse_real(what, arena_text(a, text, length), -INT32_MAX, INT32_MAX, &number, NULL) !=
        QRT_OK)
        return FAIL(error, QRT_INVALID,
                    "%s must be a number in the metric's units, such as 0.01, or a share of the "
                    "original's score, such as 1%%, not \"%s\"",
                    what, text);
    *goal = (accuracy_goal){relative ? number / 100 : number, relative};
    return QRT_OK;
}

/* ---- Scores ---- */

/* How much better `score` is than `other`; NAN if either is. */
static double advantage(const tuner *t, double score, double other)
{
    return t->options->lower_is_better ? other - score : score - other;
}

static void warn_of_resolution(size_t samples, double accepted, double baseline)
{
    const double share = fabs(accepted / baseline);
    const double enough = ceil(UNSEEN_ERRORS / (share + SCORE_TOLERANCE));
    if (accepted == 0)
        log_warning("an evaluation set of %zu samples, like any, is too small to resolve a loss of "
                    "zero: the goal will hold on those samples alone",
                    samples);
    else if ((double)samples < enough)
        log_warning(
            "an evaluation set of %zu samples is too small to resolve a loss of %.3g%%: one "
            "sample is worth %.3g%%. Use at least %.0f",
            samples, 100 * share, 100 / (double)samples, enough);
}

static qrt_status set_goal(const tuner *t, qrt_error *error)
{
    const accuracy_goal *goal = &t->options->goal;
    double baseline = NAN;
    TRY(t->callbacks->score(t->callbacks->user, t->original, &baseline, error));
    const double accepted = goal->relative ? goal->drop * fabs(baseline) : goal->drop;
    t->result->baseline = baseline;
    t->result->needed = t->options->lower_is_better ? baseline + accepted : baseline - accepted;
    if (t->options->samples > 0)
        warn_of_resolution(t->options->samples, accepted, baseline);
    if (!t->options->lower_is_better && baseline >= 0 && t->result->needed <= 0)
        log_warning(
            "the original scores %.4g and a loss of %.4g is accepted, so any model meets the "
            "goal; a percentage needs its %% sign",
            baseline, accepted);
    return QRT_OK;
}

/* ---- Trials ---- */

static bool pass_progress(void *user, const char *stage, size_t done, size_t total)
{
    tuner *t = user;
    t->cancelled =
        t->cancelled || watcher_report(t->callbacks->watcher, stage, done, total, NULL) != QRT_OK;
    return !t->cancelled || !t->result->graph;
}

static qrt_status make_candidate(tuner *t, move *changes, size_t count, candidate *c,
                                 qrt_error *error)
{
    *c = (candidate){
        .arena = arena_create(t->arena), .changes = {changes, count, count}, .trial.score = NAN};
    for (size_t i = 0; i < count; i++) {
        const move *m = &changes[i];
        TRY(remedy_add_rules(c->arena, m->remedy, m->node, t->options, &c->rules, error));
        LIST_PUSH(t->arena, c->trial.changes, (layer_change){m->node->name, m->remedy->name});
        c->trial.slowed += m->remedy->computes_in_float;
    }
    const watcher watched = {t, pass_progress};
    TRY(quantizer_apply(t->quantizer, c->arena, &c->rules, watched, &c->graph, &c->report, error));
    c->trial.in_float = c->report.kept_float.count;
    return QRT_OK;
}

static void keep(tuner *t, const candidate *c)
{
    if (t->best_arena != c->arena)
        arena_destroy(t->best_arena);
    t->best_arena = c->arena;
    t->best_changes = c->changes;
    t->result->best = c->trial;
    t->result->graph = c->graph;
    t->result->report = c->report;
    t->result->rules = c->rules;
}

static bool is_improvement(const tuner *t, const tune_trial *trial)
{
    const tune_trial *best = &t->result->best;
    if (trial->met || best->met)
        return trial->met;
    return best->number == 0 || advantage(t, trial->score, best->score) > 0 ||
           (isnan(best->score) && !isnan(trial->score));
}

static qrt_status score_candidate(tuner *t, candidate *c, qrt_error *error)
{
    tune_result *result = t->result;
    void *user = t->callbacks->user;
    tune_trial *trial = &c->trial;
    const qrt_status status = t->callbacks->score(user, c->graph, &trial->score, error);
    if (status != QRT_OK && status != QRT_INVALID)
        return status;
    trial->number = result->trials.count + 1;
    if (status == QRT_INVALID) {
        trial->score = NAN;
        log_warning("trial %zu has no score: %s", trial->number, error->message);
    }
    trial->met = advantage(t, trial->score, result->needed) >= -SCORE_TOLERANCE;
    LIST_PUSH(t->arena, result->trials, *trial);
    t->callbacks->report(user, trial, result->baseline);
    if (is_improvement(t, trial))
        keep(t, c);
    else
        arena_destroy(c->arena);
    return QRT_OK;
}

static bool has_changes(const tune_trial *trial, const move *changes, size_t count)
{
    for (size_t i = 0; i < count && count == trial->changes.count; i++)
        if (trial->changes.items[i].node != changes[i].node->name ||
            trial->changes.items[i].remedy != changes[i].remedy->name)
            return false;
    return count == trial->changes.count;
}

/* Reuses an earlier trial's score if the changes are the same, as they can be in bisection. */
static qrt_status run_trial(tuner *t, move *changes, size_t count, tune_trial *trial,
                            qrt_error *error)
{
    for (size_t i = 0; i < t->result->trials.count; i++) {
        *trial = t->result->trials.items[i];
        if (has_changes(trial, changes, count))
            return QRT_OK;
    }
    candidate c;
    TRY(make_candidate(t, changes, count, &c, error));
    TRY(score_candidate(t, &c, error));
    *trial = c.trial;
    return QRT_OK;
}

/* If the trials are used up, also records that as the reason why the search ends. */
static bool out_of_trials(const tuner *t)
{
    const size_t most = t->options->max_trials ? t->options->max_trials : DEFAULT_MAX_TRIALS;
    if (t->result->trials.count >= most)
        t->result->end = TUNE_OUT_OF_TRIALS;
    return t->result->end == TUNE_OUT_OF_TRIALS;
}

/* ---- The search ---- */

static int most_useful_first(const void *left, const void *right)
{
    const move *l = left, *r = right;
    const int order = doubles_ascending(&(double){r->gain / r->cost}, &(double){l->gain / l->cost});
    return order ? order : (l->layer > r->layer) - (l->layer < r->layer);
}

/* The change to each layer after the first `count` moves, most useful first. */
static change_list changes_after(arena *a, const ranking *ranked, size_t count)
{
    move *by_layer = ARENA_NEW(a, move, ranked->layer_count);
    for (size_t i = 0; i < count; i++) {
        const move *m = &ranked->moves.items[i];
        move *total = &by_layer[m->layer];
        const move earlier = *total;
        *total = *m;
        total->gain += earlier.gain;
        total->cost += earlier.cost;
    }
    change_list changes = {by_layer, 0, ranked->layer_count};
    for (size_t layer = 0; layer < ranked->layer_count; layer++)
        if (by_layer[layer].remedy)
            changes.items[changes.count++] = by_layer[layer];
    qsort(changes.items, changes.count, sizeof *changes.items, most_useful_first);
    return changes;
}

static double noise_to_leave(const tuner *t, double score)
{
    const double excess = score / t->result->needed;
    if (!t->options->score_is_error || isnan(excess))
        return USUAL_NOISE_LEFT;
    return fmax(fmin(OVERSHOOT / (excess * excess), MOST_NOISE_LEFT), LEAST_NOISE_LEFT);
}

/* How many moves leave only `share` of the noise that the first `count` leave. */
static size_t moves_to_leave(const ranking *ranked, size_t count, double share)
{
    const move *moves = ranked->moves.items;
    double left = 0, gained = 0;
    for (size_t i = count; i < ranked->moves.count; i++)
        left += moves[i].gain;
    while (count < ranked->moves.count && gained <= left * (1 - share))
        gained += moves[count++].gain;
    return count;
}

/* Bisects for a short prefix of `changes` that meets the goal, as the whole list does. */
static qrt_status revert_changes(tuner *t, change_list changes, qrt_error *error)
{
    size_t too_few = 0, enough = changes.count;
    while (enough - too_few > 1 && enough - too_few > enough / CLOSE_ENOUGH && !out_of_trials(t)) {
        const size_t middle = (too_few + enough) / 2;
        tune_trial trial;
        TRY(run_trial(t, changes.items, middle, &trial, error));
        *(trial.met ? &enough : &too_few) = middle;
    }
    return QRT_OK;
}

static qrt_status take_moves(tuner *t, ranking *ranked, double score, qrt_error *error)
{
    size_t rankings_left =
        t->callbacks->effect && t->options->score_is_error ? MOST_RANKINGS_AGAIN : 0;
    for (size_t count = 0; count < ranked->moves.count && !out_of_trials(t);) {
        const double planned = noise_to_leave(t, score);
        const size_t more = moves_to_leave(ranked, count, planned);
        const change_list changes = changes_after(t->arena, ranked, more);
        tune_trial trial;
        TRY(run_trial(t, changes.items, changes.count, &trial, error));
        if (trial.met)
            return revert_changes(t, changes, error);
        const double left = pow(trial.score / score, 2);
        const bool misled = rankings_left > 0 && 1 - left < DISAPPOINTING * (1 - planned);
        if (!misled || left < 1) { /* otherwise the step is taken back */
            count = more;
            score = trial.score;
        }
        if (misled) {
            rankings_left--;
            TRY(rank_moves_again(ranked, count, error));
        }
    }
    return QRT_OK;
}

static int noisiest_first(const void *left, const void *right)
{
    const layer_noise *l = left, *r = right;
    const int order = doubles_ascending(&r->noise, &l->noise);
    return order ? order : strcmp(l->node, r->node);
}

static void list_worst(const tuner *t, const ranking *ranked)
{
    tune_result *result = t->result;
    const layer_noise *layers = noise_after(ranked, t->best_changes.items, t->best_changes.count);
    for (size_t i = 0; i < ranked->layer_count; i++)
        if (layers[i].noise > 0)
            LIST_PUSH(t->arena, result->worst, layers[i]);
    if (result->worst.count > 0)
        qsort(result->worst.items, result->worst.count, sizeof(layer_noise), noisiest_first);
}

static qrt_status search(tuner *t, candidate *first, qrt_error *error)
{
    TRY(set_goal(t, error));
    TRY(score_candidate(t, first, error));
    if (first->trial.met || out_of_trials(t))
        return QRT_OK;
    ranking ranked;
    TRY(rank_moves(t->arena, t->quantizer, t->original, first->graph, &first->report, t->options,
                   t->callbacks, &ranked, error));
    TRY(take_moves(t, &ranked, first->trial.score, error));
    list_worst(t, &ranked);
    return QRT_OK;
}

qrt_status tune(arena *a, quantizer *q, const graph *original, const tune_options *options,
                const tune_callbacks *callbacks, tune_result *result, qrt_error *error)
{
    *result = (tune_result){.baseline = NAN, .needed = NAN};
    tuner t = {a, q, original, options, callbacks, .result = result};
    candidate first;
    TRY(make_candidate(&t, &(move){0}, 0, &first, error));
    keep(&t, &first);
    const qrt_status status = t.cancelled ? QRT_CANCELLED : search(&t, &first, error);
    if (status != QRT_CANCELLED)
        return status;
    result->end = TUNE_CANCELLED;
    return QRT_OK;
}
