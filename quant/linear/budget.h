/* Decides where `auto` uses run-time scales. They are nearly free if the input is computed a whole
 * row at a time, as a norm's output is. A matrix product computes tiles, which must then be stored
 * as floats and read again. Inputs of that kind share a time budget. */
#ifndef QRT_QUANT_LINEAR_BUDGET_H
#define QRT_QUANT_LINEAR_BUDGET_H

#include "quant/linear/scheme.h"

/* Whether the scheme has APPROACH_AUTO, and its run-time scales would be paid from the budget. */
bool competes_for_budget(const scheme *s);

/* Sets granted[i] for each group i of the plan whose error falls enough for the time that it costs.
 * `schemes` cover all the layers; those that compete for the budget must have been analysed. */
void share_out_budget(arena *scratch, const quantize_plan *plan, scheme *const *schemes,
                      size_t count, bool *granted);

/* Whether an analysed APPROACH_AUTO scheme should use run-time scales. */
bool prefers_run_time_scales(const scheme *s, bool granted);

#endif
