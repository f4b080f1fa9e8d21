#include "jobs/check/budget.h"

#include "tasks/roles.h"

#include <math.h>

typedef struct error_limits {
    double relative, worst, balanced;
} error_limits;

/* For outputs whose use is unknown, so that each number may matter. */
static const error_limits generic_limits = {0.04, 0.12, 0.2};

/* For embeddings and hidden states. Whatever consumes them sums over many channels, which averages
 * some of the error away. A decoder that reads a vector per position tolerates less error than a
 * similarity search over whole samples. */
static const error_limits embedding_limits = {0.2, 0.4, 0.25};
static const error_limits hidden_limits = {0.1, 0.2, 0.1};

/* Catches only gross errors, in outputs that have a better test, such as the divergence of scores.
 * That test barely counts a near tie that flips, or an error in an improbable class. */
static const error_limits loose_limits = {0.5, INFINITY, INFINITY};

/* For the loudness spectra of a waveform. The balanced error would stress the faintest bands. */
static const error_limits sound_limits = {0.1, 0.15, INFINITY};

/* For what comes with the matched rows of a list, such as masks. */
static const error_limits matched_limits = {0.25, INFINITY, INFINITY};

/* The weighted share of a list's rows that may change, and of a chosen length. */
#define CHANGED_ROWS 0.04
#define CHANGED_LENGTH 0.05

/* The allowed divergence, as a share of the original's information (see choice_meter). It is lower
 * for scores per token, since a sample is right only if many choices are. */
#define DIVERGENCE_SHARE 0.01
#define TOKEN_DIVERGENCE_SHARE 0.005

/* A cap in nats, for models with one answer per sample. However many classes there are, a larger
 * divergence changes several answers in a hundred. */
#define MOST_DIVERGENCE 0.02

/* The share of an integer or Boolean output's values that may change. */
#define CHANGED_LABELS 0.1
#define CHANGED_POSITIONS 0.05
#define CHANGED_ON_RANDOM 0.5

/* With so few samples, of one vector each, a large error may be bad luck. */
enum { FEW_SAMPLES = 8 };
#define FEW_SAMPLES_SLACK 1.5

/* A language model's logits share a large offset, which hides their error from loose_limits. Their
 * divergence reveals it, even on random tokens. */
#define RANDOM_TOKENS_SLACK 2.0

/* In nats. A less confident model is allowed the divergence of one with this much information. */
#define LEAST_INFORMATION 0.8

/* In nats: about a certain choice among eight. Any output of shape [batch, n] is guessed to be
 * class scores. Without other evidence, it is judged as scores only if it is this confident. */
#define EVIDENT_INFORMATION 2.0

static void keep_worse(budget_use *worst, budget_use other)
{
    if (!worst->figure || other.used > worst->used)
        *worst = other;
}

/* For an output that needs to pass only one of two tests. */
static budget_use better_of(budget_use first, budget_use second)
{
    return second.used < first.used ? second : first;
}

/* ---- Figures ---- */

static budget_use judge_errors(const output_error *e, error_limits limits, double slack)
{
    const budget_use figures[] = {
        {"relative error", e->name, e->relative, .limit = limits.relative},
        {"worst sample's error", e->name, e->worst, .limit = limits.worst},
        {"balanced error", e->name, e->balanced, .limit = limits.balanced}};
    budget_use worst = {0};
    for (size_t i = 0; i < COUNT_OF(figures); i++) {
        budget_use spent = figures[i];
        spent.limit *= slack;
        spent.is_share = true;
        spent.used = spent.value / spent.limit;
        keep_worse(&worst, spent);
    }
    return worst;
}

/* A divergence grows with the square of the error. */
static budget_use judge_divergence(const task *t, const output_difference *d, double slack)
{
    const double divergence = d->measures[MEASURE_DIVERGENCE];
    const bool by_token = t->type->meaning == OUTPUT_TOKEN_SCORES;
    const double share = by_token ? TOKEN_DIVERGENCE_SHARE : DIVERGENCE_SHARE;
    const double most = by_token || d->outputs.items->has_positions ? INFINITY : MOST_DIVERGENCE;
    const double limit = fmin(share * fmax(d->information, LEAST_INFORMATION), most) *
                         fmax(d->undecided_labels, 1) * slack * slack;
    return (budget_use){"divergence", d->outputs.items->name, divergence, limit,
                        .used = sqrt(divergence / limit)};
}

/* Integers may be quantities (pixels) or choices (labels), and may pass as either. One value may
 * always change, since a near tie flips even in a good model. */
static budget_use judge_integers(const output_error *e, error_limits limits, double share,
                                 double slack)
{
    const double count = fmax((double)e->compared, 1), changed = (double)e->unequal / count;
    const double limit = fmax(share * slack, 1.5 / count);
    return better_of(
        (budget_use){"share of changed values", e->name, changed, limit, true, changed / limit},
        judge_errors(e, limits, slack));
}

/* The share of changed rows grows with the square of the error. */
static void judge_shapes(const output_difference *d, double rows_limit, double length_limit,
                         budget_use *worst)
{
    const double rows = 1 - d->measures[MEASURE_ROW_AGREEMENT];
    for (const output_error *e = d->outputs.items; e < d->outputs.items + d->outputs.count; e++) {
        if (e->basis == COMPARED_AS_ROWS)
            keep_worse(worst, (budget_use){"share of changed rows", e->name, rows, rows_limit, true,
                                           sqrt(rows / rows_limit)});
        if (e->length_error > 0)
            keep_worse(worst, (budget_use){"length error", e->name, e->length_error, length_limit,
                                           true, e->length_error / length_limit});
    }
}

/* ---- What an output is ---- */

static bool name_has(const output_error *e, const char *const *parts)
{
    while (*parts && !strcasestr(e->name, *parts))
        parts++;
    return *parts;
}

/* Any output of shape [batch, positions, n] is guessed to be an embedder's, so check the name. */
static bool is_named_as_features(const output_error *e)
{
    return name_has(e, (const char *[]){"hidden", "embed", "pool", "feature", "attention", "past",
                                        "present", NULL});
}

static bool is_named_as_scores(const output_error *e)
{
    return name_has(e, (const char *[]){"logit", "prob", NULL});
}

/* Whether the task's output holds scores, whose probabilities alone matter. */
typedef enum evidence { NOT_SCORES, PERHAPS_SCORES, SURELY_SCORES } evidence;

static evidence evidence_of_scores(const task *t, const output_difference *d)
{
    const output_error *e = d->outputs.items;
    const bool classifies = t->type->meaning == OUTPUT_CLASS_SCORES;
    const bool is_guess =
        !t->type_is_stated && (classifies || t->type->meaning == OUTPUT_LABEL_SCORES);
    if (isnan(d->measures[MEASURE_DIVERGENCE]))
        return NOT_SCORES;
    if (!is_guess || is_named_as_scores(e) || (classifies && t->activated))
        return SURELY_SCORES;
    const bool likely =
        t->activated || role_input(t, ROLE_IDS) || d->information >= EVIDENT_INFORMATION;
    return likely && !is_named_as_features(e) ? PERHAPS_SCORES : NOT_SCORES;
}

/* A secondary integer output is judged only if it has one label per sample. Other such outputs are
 * mostly indices sorted by score, which near ties reorder. */
static bool is_judged(const output_difference *d, size_t index)
{
    const output_error *e = &d->outputs.items[index];
    if (e->basis == COMPARED_AS_ROWS && !e->is_float)
        return false; /* judge_shapes covers it */
    return e->is_float || index < d->task_outputs || e->compared <= d->samples;
}

/* ---- Judging ---- */

static budget_use judge_generic(const output_difference *d, const output_error *e, double slack)
{
    if (e->basis == COMPARED_AS_SPECTRA)
        return judge_errors(e, sound_limits, slack);
    if (e->basis == COMPARED_AS_ROWS || e->basis == COMPARED_AS_COUNT)
        return judge_errors(e, matched_limits, slack);
    if (!e->is_float)
        return judge_integers(e, generic_limits,
                              e->compared > d->samples ? CHANGED_POSITIONS : CHANGED_LABELS, slack);
    return judge_errors(e,
                        !is_named_as_features(e) ? generic_limits
                        : e->has_positions       ? hidden_limits
                                                 : embedding_limits,
                        slack);
}

static budget_use judge_scores(const task *t, const output_difference *d, evidence scores,
                               const output_error *e, double slack)
{
    budget_use worst = judge_divergence(t, d, slack);
    keep_worse(&worst,
               judge_errors(e, scores == SURELY_SCORES ? loose_limits : embedding_limits, slack));
    return scores == SURELY_SCORES ? worst : better_of(worst, judge_generic(d, e, slack));
}

/* For the other outputs of a model whose main output is scores or a text embedding. */
static budget_use judge_secondary(const task *t, const output_difference *d, const output_error *e,
                                  double slack)
{
    if (e->is_float && is_named_as_features(e))
        return judge_errors(e, loose_limits, slack);
    if (e->is_float && (is_named_as_scores(e) || role_input(t, ROLE_IDS)))
        return judge_errors(e, embedding_limits, slack);
    return judge_generic(d, e, slack);
}

budget_use budget_judge(const task *t, const output_difference *d, double slack)
{
    const evidence scores = evidence_of_scores(t, d);
    const bool embeds_text = d->embedding.name && role_input(t, ROLE_IDS);
    budget_use worst = {0};
    const double shape_slack = d->samples < FEW_SAMPLES ? slack * FEW_SAMPLES_SLACK : slack;
    judge_shapes(d, CHANGED_ROWS * shape_slack * shape_slack, CHANGED_LENGTH * shape_slack, &worst);
    if (d->samples < FEW_SAMPLES && (embeds_text || !d->outputs.items->has_positions))
        slack *= FEW_SAMPLES_SLACK;
    if (embeds_text)
        keep_worse(&worst, judge_errors(&d->embedding, embedding_limits, slack));
    for (size_t i = 0; i < d->outputs.count; i++) {
        const output_error *e = &d->outputs.items[i];
        if (!is_judged(d, i))
            continue;
        keep_worse(&worst, scores == NOT_SCORES && !embeds_text ? judge_generic(d, e, slack)
                           : i >= d->task_outputs               ? judge_secondary(t, d, e, slack)
                           : embeds_text ? judge_errors(e, loose_limits, slack)
                                         : judge_scores(t, d, scores, e, slack));
    }
    return worst;
}

budget_use budget_judge_random(const task *t, const output_difference *d)
{
    budget_use worst = {0};
    if (role_input(t, ROLE_IDS) && evidence_of_scores(t, d) == SURELY_SCORES)
        worst = judge_divergence(
            t, d, RANDOM_TOKENS_SLACK * (d->outputs.items->has_positions ? 1 : FEW_SAMPLES_SLACK));
    judge_shapes(d, CHANGED_ON_RANDOM, CHANGED_ON_RANDOM, &worst);
    for (size_t i = 0; i < d->outputs.count; i++) {
        const output_error *e = &d->outputs.items[i];
        if (is_judged(d, i))
            keep_worse(&worst, e->is_float ? judge_errors(e, loose_limits, 1)
                                           : judge_integers(e, loose_limits, CHANGED_ON_RANDOM, 1));
    }
    return worst;
}

const char *budget_text(arena *a, const budget_use *spent)
{
    const double scale = spent->is_share ? 100 : 1;
    const char *unit = spent->is_share ? "%" : " nats";
    return arena_printf(a, "the %s of \"%s\" is %.3g%s, and the budget is %.3g%s", spent->figure,
                        spent->output, scale * spent->value, unit, scale * spent->limit, unit);
}
