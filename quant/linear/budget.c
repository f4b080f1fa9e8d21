#include "quant/linear/budget.h"

#include "core/passes/rewrite.h"

/* Run-time scales must leave at most this fraction of the error: when free, and when budgeted. */
#define WORTHWHILE 0.8
#define WORTH_BUDGET 0.7

/* With this much error a layer would spoil the model, and halving it is worth any time. */
#define RUINOUS_ERROR 0.01

/* Storing one float and quantizing it later takes about as long as this many INT8 products. */
#define PRODUCTS_PER_FLOAT 48

/* The budget, as a fraction of the time of all the matrix products. */
#define BUDGET 0.055

/* The cost of run-time scales for the scheme, in INT8 products for each row. */
static double cost_of(const scheme *s)
{
    double cost = 0;
    for (size_t i = 0; i < s->group->readers.count; i++) {
        const node *reader = s->group->readers.items[i];
        const node *producer = past_views(reader->inputs[LINEAR_X])->producer;
        if (producer && (producer->op == OP_LINEAR || producer->op == OP_ATTENTION))
            cost += PRODUCTS_PER_FLOAT * (double)linear_depth(reader);
    }
    return cost;
}

bool competes_for_budget(const scheme *s)
{
    return s->settings.approach == APPROACH_AUTO && cost_of(s) > 0;
}

/* Pooled rows are few and nearly free to scale, and a new kind of image can activate channels that
 * stayed small in calibration. */
static bool reads_pooled_image(const scheme *s)
{
    const node *producer = past_views(s->group->readers.items[0]->inputs[LINEAR_X])->producer;
    return producer && producer->op == OP_AVERAGE_POOL &&
           s->group->statistics->rows == s->group->statistics->samples;
}

bool prefers_run_time_scales(const scheme *s, bool granted)
{
    const double fixed = s->choices.fixed.error, per_row = s->choices.per_row.error;
    if (reads_pooled_image(s) || (fixed > RUINOUS_ERROR && per_row < fixed / 2))
        return true;
    if (competes_for_budget(s))
        return granted && per_row < WORTH_BUDGET * fixed;
    return per_row < WORTHWHILE * fixed;
}

void share_out_budget(arena *scratch, const quantize_plan *plan, scheme *const *schemes,
                      size_t count, bool *granted)
{
    double *bids = ARENA_NEW(scratch, double, count); /* error removed for the cost, or 0 */
    double left = 0;
    for (size_t i = 0; i < count; i++) {
        const scheme *s = schemes[i];
        for (size_t j = 0; j < s->layers.count; j++) {
            const node *linear = s->layers.items[j].layer->node;
            left += BUDGET * (double)linear_depth(linear) * (double)linear_width(linear);
        }
        if (competes_for_budget(s) && prefers_run_time_scales(s, true))
            bids[i] = (s->choices.fixed.error - s->choices.per_row.error) / cost_of(s);
    }
    const size_t *order = indices_greatest_first(scratch, bids, count);
    for (size_t i = 0; i < count && bids[order[i]] > 0; i++) {
        const scheme *s = schemes[order[i]];
        if (cost_of(s) > left)
            continue;
        granted[s->group - plan->groups.items] = true;
        left -= cost_of(s);
    }
}
