/* The options that turn data into tensors, which run, eval, quantize and compare share. */
#ifndef QRT_CLI_TASK_OPTIONS_H
#define QRT_CLI_TASK_OPTIONS_H

#include "cli/arguments.h"
#include "jobs/job.h"

extern const option data_option, limit_option, batch_option;
extern const option task_option, tokenizer_option, bind_option, max_length_option;
extern const option text_column_option, text_pair_column_option;
extern const option labels_option, label_column_option, label_map_option;

extern const option_group task_group;   /* what the model is for, and how it takes text */
extern const option_group column_group; /* where a data file has its text */

data_options data_options_from(const arguments *args);
task_options task_options_from(const arguments *args);

/* Those two and the session's, with a watcher that draws the progress bar and heeds Ctrl-C. */
job_options job_options_from(const arguments *args);

/* Sets the model, which is optimized, up for `data`. */
qrt_status open_task(arena *a, const arguments *args, const model *m, const dataset *data, task **t,
                     qrt_error *error);

#endif
