/* The files that a command line names. */
#ifndef QRT_CLI_FILES_H
#define QRT_CLI_FILES_H

#include "core/formats/model.h"

/* Reads the model and optimizes its graph. */
qrt_status load_model(arena *a, const char *path, model *m, qrt_error *error);

/* Fails if the file `output`, which may be NULL, is `input` or one of the model's files. */
qrt_status protect_inputs(const char *output, const char *input, const model *m, qrt_error *error);

#endif
