/* Keeps a job's output file from replacing one of its inputs. */
#ifndef QRT_JOBS_SAVE_PROTECT_H
#define QRT_JOBS_SAVE_PROTECT_H

#include "core/options/arguments.h"
#include "jobs/job.h"

/* Fails if the option `output` names a file that is also named by another option, belongs to the
 * model or the tokenizer, or is a standard stream. */
qrt_status protect_inputs(const arguments *args, const option *output, const model *m,
                          qrt_error *error);

#endif
