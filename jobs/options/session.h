/* The options that say where and how a model runs. */
#ifndef QRT_JOBS_OPTIONS_SESSION_H
#define QRT_JOBS_OPTIONS_SESSION_H

#include "core/options/arguments.h"
#include "core/runtime/session.h"

extern const option threads_option, device_option;
extern const option keep_padding_option, keep_dead_rows_option, fold_batch_norm_option;

extern const option_group device_group;

/* Concurrency, and requests on raw tensors. Only qrt.h takes these, so they have no help. */
extern const option_group stream_group, request_group;

norm_folding norm_folding_from(const arguments *args);
session_options session_options_from(const arguments *args);

#endif
