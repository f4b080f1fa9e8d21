/* Small graphs on seeded data, run on an OpenCL device and compared with the reference kernels. */
#ifndef QRT_TESTS_OPENCL_TRIAL_H
#define QRT_TESTS_OPENCL_TRIAL_H

#include "core/ops/builder.h"
#include "core/runtime/session.h"
#include "tests/support/test.h"

#define EXACT 0.0
#define CLOSE 2e-5

/* For main: the first OpenCL device, open until the process ends. With none, says why and exits as
 * skipped. */
const device *require_opencl(void);

/* A device of the current test's own, which has no kernels yet. */
const device *fresh_opencl(void);

typedef struct trial {
    builder b;
    LIST(named_tensor) inputs;
    const profile_row *profile; /* of the latest run */
    size_t profile_count;
} trial;

trial trial_begin(void);

/* `shape` is text such as "2,3". Floats lie in [-2, 2], bytes anywhere, and integers in [-9, 9]. */
tensor seeded_tensor(qrt_type type, const char *shape);

value *trial_input_of(trial *t, tensor content);
value *trial_input(trial *t, qrt_type type, const char *shape);
value *trial_constant_of(trial *t, tensor content);
value *trial_constant(trial *t, qrt_type type, const char *shape);
#define INT64S(t, ...)                                                                             \
    graph_int64s((t)->b.graph, (int64_t[]){__VA_ARGS__}, COUNT_OF(((int64_t[]){__VA_ARGS__})))

/* An annotation with `count` random scales, and no zero points. */
qrt_quant *random_quant(qrt_type type, qrt_granularity granularity, int axis, size_t count);

/* An INT8 Linear with nothing in its epilogue. */
value *trial_int8_linear(trial *t, value *x, const qrt_quant *x_quant, value *weight,
                         const qrt_quant *weight_quant);

/* Adds an output, and returns it. */
value *trial_output(trial *t, value *v);

/* A whole graph that needs one kernel, which is quick to build. */
trial softmax_trial(void);

/* Runs on `d` alone. The request belongs to `a`. */
qrt_status trial_run_on(trial *t, arena *a, const device *d, qrt_request **request);

/* Checks that `d` runs every node, and that no output element differs from the reference's by more
 * than `tolerance`, relative to its size where that exceeds 1. */
void trial_check(trial *t, const device *d, double tolerance);

void assert_outputs_agree(const qrt_request *got, const qrt_request *expected, double tolerance);

/* Checks that OpenCL ran every product and every TopTokens of the latest run, and counts them. */
size_t products_on_opencl(const qrt_request *request);

/* Starts to keep the process's log afresh, and counts the lines that have `phrase` since then. */
void log_restart(void);
size_t log_count(const char *phrase);

#endif
