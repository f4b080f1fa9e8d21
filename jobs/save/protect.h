/* Keeps a job's output file from replacing one of its inputs. */
#ifndef QRT_JOBS_SAVE_PROTECT_H
#define QRT_JOBS_SAVE_PROTECT_H

#include "core/options/arguments.h"
#include "jobs/job.h"

/* Fails if the option `output` is given, and names a file that another option names, one of the
 * model's or the tokenizer's, or a standard stream. */
qrt_status protect_inputs(const arguments *args, const option *output, const model *m,
                          qrt_error *error);

#endif
