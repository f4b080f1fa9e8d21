/* Running graphs in tests. Everything made here belongs to test_arena. */
#ifndef QRT_TESTS_RUNNING_H
#define QRT_TESTS_RUNNING_H

#include "core/ops/builder.h"
#include "core/runtime/session.h"
#include "tests/support/test.h"

/* A builder on an empty graph, whose failures go to test_error. */
builder new_builder(void);

/* An FP32 constant of uniform numbers from -1 to 1. */
value *random_constant(graph *g, int rank, const int64_t *shape);
tensor random_tensor(int rank, const int64_t *shape);

/* Reads a model and runs graph_optimize on it. */
graph *optimized_model(const char *path);

int count_ops(const graph *g, op_id op);

qrt_request *open_request(const graph *g, session_options options);

/* Copies of the latest run's outputs. */
tensor output_at(const qrt_request *request, size_t index);
tensor output_named(const qrt_request *request, const char *name);

/* The same type and shape, and |got - expected| <= absolute + relative * |expected| throughout. */
void assert_close(const tensor *got, const tensor *expected, double absolute, double relative);

#endif
