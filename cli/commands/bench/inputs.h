/* The tensors that a benchmark runs on: generated, or read from files. */
#ifndef QRT_CLI_COMMANDS_BENCH_INPUTS_H
#define QRT_CLI_COMMANDS_BENCH_INPUTS_H

#include "cli/commands/bench/shapes.h"

typedef struct input_options {
    shape_flag shape, data_shape;
    int64_t batch;            /* the first extent of every input, or 0 to leave it */
    const char *const *files; /* NULL-terminated; with none, the inputs are generated */
    const char *const *binds; /* as in task_options */
} input_options;

/* The inputs of one request, in the graph's order. */
typedef struct input_set {
    named_tensor *tensors;
    size_t count;
    size_t samples;
} input_set;

typedef LIST(input_set) input_sets;

/* Makes at least one set. Generated token ids are seeded and within their embedding tables, masks
 * are all ones, token types are zero, and positions count up. Files are split into batches if the
 * options or the graph give a batch size. */
qrt_status inputs_prepare(arena *a, const graph *g, const input_options *options, input_sets *sets,
                          qrt_error *error);

/* "input_ids[1,128],attention_mask[1,128]" */
const char *input_set_text(arena *a, const input_set *set);

#endif
