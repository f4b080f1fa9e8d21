#include "jobs/check/budget.h"

#include "tasks/roles.h"

#include <math.h>

typedef struct error_limits {
    double relative, worst, balanced;
} error_limits;

/* For outputs whose use is unknown, so that each number may matter. */
static const error_limits plain_limits = {0.04, 0.12, 0.2};

/* For embeddings and hidden states. What reads them sums over many channels, and so averages some
 * of the error away. A decoder that reads a vector for each position tolerates less than a search
 * among whole samples does. */
static const error_limits embedding_limits = {0.2, 0.4, 0.25};
static const error_limits hidden_limits = {0.1, 0.2, 0.1};

/* For outputs that are judged in another way, such as scores by their probabilities. There a near
 * tie that flips weighs next to nothing, as does an error in a class that is out of the running. */
static const error_limits ruin_limits = {0.5, INFINITY, INFINITY};

/* The divergence that is allowed, as a share of the original's information. It is less where a
 * sample needs many choices to be right. */
#define DIVERGENCE_SHARE 0.01
#define TOKEN_DIVERGENCE_SHARE 0.005

/* In nats, where a sample has one answer. However many classes there are, more than this changes
 * several answers in a hundred. */
#define MOST_DIVERGENCE 0.02

/* A few samples that are one vector each may just be unlucky. */
enum { HANDFUL = 8 };
#define HANDFUL_SLACK 1.5

/* In nats. A classifier of text that is less decided is allowed as much as one that has this. */
#define LEAST_INFORMATION 0.8

/* In nats. Any model with an output of shape [batch, n] is taken for a classifier. With nothing
 * else to go by, it is judged as one only if it is as decided as a sure choice among eight. */
#define EVIDENT_INFORMATION 2.0

static void keep_worse(budget_use *worst, budget_use other)
{
    if (!worst->figure || other.used > worst->used)
        *worst = other;
}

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
    const bool by_token = t->kind == TASK_TOKEN_CLASSIFICATION || t->kind == TASK_GENERATION;
    const double share = by_token ? TOKEN_DIVERGENCE_SHARE : DIVERGENCE_SHARE;
    const double most = by_token || d->outputs.items->has_positions ? INFINITY : MOST_DIVERGENCE;
    const double limit =
        fmin(share * fmax(d->information, LEAST_INFORMATION), most) * slack * slack;
    return (budget_use){"divergence", d->outputs.items->name, divergence, limit,
                        .used = sqrt(divergence / limit)};
}

static bool gives_scores(const task *t, const output_difference *d)
{
    return !isnan(d->measures[MEASURE_DIVERGENCE]) &&
           (t->kind != TASK_CLASSIFICATION || t->activated || role_input(t, ROLE_IDS) ||
            d->information >= EVIDENT_INFORMATION);
}

/* Any output of shape [batch, positions, n] may be taken for an embedder's, so the name counts. */
static bool is_features(const output_error *e)
{
    static const char *const parts[] = {"hidden", "embed", "pool", "feature", "attention"};
    for (size_t i = 0; i < COUNT_OF(parts); i++)
        if (strcasestr(e->name, parts[i]))
            return true;
    return false;
}

/* The task's own output is of integers only if all are. Other integers are indices or counts. */
static bool is_judged(const output_difference *d, size_t index)
{
    return d->outputs.items[index].is_float || index < d->task_outputs;
}

budget_use budget_judge_ruin(const output_difference *d)
{
    budget_use worst = {0};
    for (size_t i = 0; i < d->outputs.count; i++)
        if (is_judged(d, i))
            keep_worse(&worst, judge_errors(&d->outputs.items[i], ruin_limits, 1));
    return worst;
}

budget_use budget_judge(const task *t, const output_difference *d, double slack)
{
    const bool scores = gives_scores(t, d);
    const bool embeds_text = d->embedding.name && role_input(t, ROLE_IDS);
    if (d->samples < HANDFUL && (embeds_text || !d->outputs.items->has_positions))
        slack *= HANDFUL_SLACK;
    budget_use worst = {0};
    if (scores)
        worst = judge_divergence(t, d, slack);
    if (embeds_text)
        worst = judge_errors(&d->embedding, embedding_limits, slack);
    for (size_t i = 0; i < d->outputs.count; i++) {
        const output_error *e = &d->outputs.items[i];
        const error_limits limits = scores || embeds_text ? ruin_limits
                                    : !is_features(e)     ? plain_limits
                                    : e->has_positions    ? hidden_limits
                                                          : embedding_limits;
        if (is_judged(d, i))
            keep_worse(&worst, judge_errors(e, limits, slack));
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
