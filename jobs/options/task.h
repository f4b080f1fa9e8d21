/* The options that turn data into tensors, which run, eval, quantize and compare share. */
#ifndef QRT_JOBS_OPTIONS_TASK_H
#define QRT_JOBS_OPTIONS_TASK_H

#include "core/options/arguments.h"
#include "jobs/job.h"

extern const option model_operand, model_output_option;
extern const option data_option, limit_option, batch_option;
extern const option task_option, tokenizer_option, bind_option, max_length_option, prefix_option;
extern const option text_column_option, text_pair_column_option;
extern const option labels_option, label_column_option, label_map_option;

extern const option_group task_group;   /* what the model is for, and how it takes text or images */
extern const option_group column_group; /* where a data file has its text */

task_options task_options_from(const arguments *args);

/* The data, task and session options together, with no watcher. */
job_options job_options_from(const arguments *args);

#endif
