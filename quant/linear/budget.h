/* Where `auto` uses run-time scales. They are nearly free for an input that is made a whole row at
 * a time, as a norm's result is. A product makes its result in tiles, which must then be stored as
 * floats and read again: such inputs share a budget of time. */
#ifndef QRT_QUANT_LINEAR_BUDGET_H
#define QRT_QUANT_LINEAR_BUDGET_H

#include "quant/linear/scheme.h"

/* Whether the scheme is on APPROACH_AUTO, and run-time scales for it would come out of the budget.
 */
bool competes_for_budget(const scheme *s);

/* Given the schemes of all the layers, with those that compete analysed, sets granted[i] for each
 * group i of the plan that gains enough for the time that it costs. */
void share_out_budget(arena *scratch, const quantize_plan *plan, scheme *const *schemes,
                      size_t count, bool *granted);

/* For an analysed scheme on APPROACH_AUTO. */
bool prefers_run_time_scales(const scheme *s, bool granted);

#endif
