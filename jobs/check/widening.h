/* Whether to calibrate on made-up pictures beside the user's images.
 *
 * Ranges from dark, grey or near-identical images ruin a model for ordinary photographs, and
 * held-back images of the same kind do not show it. Made-up pictures do, and calibrating on others
 * of them widens the ranges. */
#ifndef QRT_JOBS_CHECK_WIDENING_H
#define QRT_JOBS_CHECK_WIDENING_H

#include "jobs/check/check.h"

/* Made-up pictures imitate photographs, so they suit only a model that is given colour images. */
bool takes_photographs(const subject *s);

/* The pictures to calibrate on. A probe has others. */
dataset *widening_pictures(arena *a);

/* How one quantized model does on made-up pictures, and on the data. */
typedef struct picture_probe {
    checked_set made_up;
    double data_error;
} picture_probe;

/* `check` is that of `g`. A probe starts zeroed; a copy of an earlier one saves running the
 * original again. It lives in `a`. */
qrt_status picture_probe_run(arena *a, const checker *c, const graph *g, const check_result *check,
                             picture_probe *probe, qrt_error *error);

bool widening_is_worth_trying(const picture_probe *plain);

/* Why the widened model is the better one, or NULL if it is not. */
const char *widening_benefit(arena *a, const picture_probe *plain, const picture_probe *widened);

/* Whether widening added enough error on the data that the user should know. */
bool widening_has_a_cost(const picture_probe *plain, const picture_probe *widened);

#endif
