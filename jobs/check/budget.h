/* The default budget: how much a quantized model may differ from the original. */
#ifndef QRT_JOBS_CHECK_BUDGET_H
#define QRT_JOBS_CHECK_BUDGET_H

#include "jobs/measure/difference.h"

/* How much of the budget is used, by the figure that is highest relative to its limit. */
typedef struct budget_use {
    const char *figure; /* such as "relative error" */
    const char *output;
    double value, limit;
    bool is_share; /* `value` and `limit` are fractions; otherwise they are in nats */
    /* The share of the budget that is used, in proportion to the error's size. Over 1 fails. */
    double used;
} budget_use;

/* Judges `d` against the limits multiplied by `slack`. The result borrows from `d`. */
budget_use budget_judge(const task *t, const output_difference *d, double slack);

/* For random input, which is nothing like real data: looks only for gross errors. */
budget_use budget_judge_random(const task *t, const output_difference *d);

/* As in "the relative error of "y" is 9.1%, and the budget is 4%". */
const char *budget_text(arena *a, const budget_use *spent);

#endif
