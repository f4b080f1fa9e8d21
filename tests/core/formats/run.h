/* Runs a graph on the reference kernels, for tests of what a file means. */
#ifndef QRT_TESTS_FORMATS_RUN_H
#define QRT_TESTS_FORMATS_RUN_H

#include "tests/support/running.h"

#include <math.h>

#define FLOATS(...) (const float[]){__VA_ARGS__}, COUNT_OF(((const float[]){__VA_ARGS__}))

/* The request holds the outputs until the test ends. */
static inline qrt_request *run_graph(const graph *g, const named_tensor *inputs, size_t count)
{
    qrt_request *request = open_request(g, (session_options){.device = "REFERENCE", .threads = 1});
    assert_ok(request_run_with(request, inputs, count, &test_error));
    return request;
}

static inline void assert_output(const qrt_request *request, size_t index, const char *name,
                                 const float *expected, size_t count)
{
    const qrt_tensor *got = qrt_request_output(request, index);
    assert_non_null(got);
    assert_string_equal(got->name, name);
    assert_int_equal(shape_count(got->shape, got->rank), count);
    for (size_t i = 0; i < count; i++) {
        double element = element_real(got->data, got->type, (int64_t)i);
        if (!(fabs(element - expected[i]) <= 2e-5))
            fail_msg("%s[%zu] is %g, not %g", name, i, element, expected[i]);
    }
}

#endif
