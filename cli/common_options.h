/* Options that several commands share. */
#ifndef QRT_CLI_COMMON_OPTIONS_H
#define QRT_CLI_COMMON_OPTIONS_H

#include "cli/arguments.h"
#include "core/runtime/session.h"

/* The most that a count of samples or iterations may be. */
#define MAX_COUNT 1000000000

extern const option model_operand, model_output_option;
extern const option config_option, threads_option, verbose_option;
extern const option device_option, keep_padding_option, keep_dead_rows_option,
    fold_batch_norm_option;

extern const option_group general_group; /* every command has it */
extern const option_group device_group;

bool wants_json(const arguments *args);

/* What the general and device options say. */
norm_folding norm_folding_from(const arguments *args);
session_options session_options_from(const arguments *args);

#endif
