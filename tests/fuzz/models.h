/* The second half of the targets that read models. */
#ifndef QRT_TESTS_FUZZ_MODELS_H
#define QRT_TESTS_FUZZ_MODELS_H

#include "tests/fuzz/harness.h"

/* Reads and optimises the model at `path`, compiles it for the CPU, and runs it unless its tensors
 * are large. A model of an encoder and a decoder also generates a few tokens. Some inputs are then
 * quantized, saved in `folder`, and read and run again. */
qrt_status exercise_model(arena *a, const char *folder, const char *path, qrt_error *error);

#endif
