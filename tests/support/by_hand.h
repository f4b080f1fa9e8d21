/* Small tensors written out in a test, and graphs run by the reference kernels with no session. */
#ifndef QRT_TESTS_BY_HAND_H
#define QRT_TESTS_BY_HAND_H

#include "tests/support/running.h"

/* A constant from text such as "[2,2] 1 2 3 -inf". */
value *hand_constant(builder *b, qrt_type type, const char *text);

/* A graph input from text such as "[batch,sequence,8]"; equal names are one symbol. */
value *hand_input(builder *b, qrt_type type, const char *shape);

/* The symbol of that name, made if there is none. */
const dim *hand_symbol(builder *b, const char *name);

/* Runs every node on `inputs`, which are in the graph's order and set its symbols, and gives a
 * tensor for each value, by id. Other symbols are `spare_extent`. */
qrt_status hand_run(const graph *g, const tensor *inputs, int64_t spare_extent, tensor **values);

/* Runs a graph that has no inputs, and compares `v` with text as for hand_constant. */
#define assert_result(b, v, text) check_result_is(b, v, text, __FILE__, __LINE__)
void check_result_is(builder *b, const value *v, const char *text, const char *file, int line);

#define assert_tensor(t, text) check_tensor_is(t, text, __FILE__, __LINE__)
void check_tensor_is(const tensor *t, const char *text, const char *file, int line);

#endif
