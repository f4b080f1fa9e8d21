/* The default budget: how much a quantized model may differ from the original. */
#ifndef QRT_JOBS_CHECK_BUDGET_H
#define QRT_JOBS_CHECK_BUDGET_H

#include "jobs/measure/difference.h"

/* The figure that comes nearest to its limit, or goes furthest over it. */
typedef struct budget_use {
    const char *figure; /* such as "relative error" */
    const char *output;
    double value, limit;
    bool is_share; /* else it is in nats */
    /* Of the budget: over 1 if the model is. It is proportional to the size of the error. */
    double used;
} budget_use;

/* `slack` multiplies the size of the error that is allowed. The result borrows from `d`. */
budget_use budget_judge(const task *t, const output_difference *d, double slack);

/* Only asks whether an output is ruined, for input that is nothing like real data. */
budget_use budget_judge_ruin(const task *t, const output_difference *d);

/* As in "the relative error of "y" is 9.1%, and the budget is 4%". */
const char *budget_text(arena *a, const budget_use *spent);

#endif
