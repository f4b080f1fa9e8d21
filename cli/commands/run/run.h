/* What the two forms of `qrt run` share: samples (text, images, data files) and raw arrays. */
#ifndef QRT_CLI_COMMANDS_RUN_RUN_H
#define QRT_CLI_COMMANDS_RUN_RUN_H

#include "cli/command.h"
#include "cli/print.h"

extern const option text_option, text_pair_option, question_option, context_option, image_option;
extern const option npz_input_option, npz_output_option;

typedef struct run_context {
    arena *arena;
    const arguments *args;
    job_options options;
    runner runner;
    task_run run;
} run_context;

/* `source` is the option that gives the samples. */
qrt_status run_samples(run_context *c, const option *source, qrt_error *error);
qrt_status run_arrays(run_context *c, qrt_error *error);

json_t *new_result(const run_context *c); /* an object with the key "device" */

/* Each prints the profile only if --profile was given. */
void print_with_profile(const run_context *c, json_t *result);
void print_profile_table(const run_context *c);

#endif
