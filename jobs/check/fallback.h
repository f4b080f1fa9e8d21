/* Whether a model is better off without its calibration data. */
#ifndef QRT_JOBS_CHECK_FALLBACK_H
#define QRT_JOBS_CHECK_FALLBACK_H

#include "jobs/check/check.h"
#include "quant/quantize.h"

/* `calibrated` is the check of the model that the data of `split` gave. If that did poorly on
 * made-up text, or far worse on held-back samples than on its own, this quantizes with no data too.
 * If that does far better there, `harm` says so, and otherwise it is NULL. */
qrt_status find_harm_of_data(arena *a, const checker *c, const check_result *calibrated,
                             const data_split *split, const quantize_options *settings,
                             const job_options *options, const char **harm, qrt_error *error);

#endif
