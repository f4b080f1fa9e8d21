/* For tests of qrt.h. What these give belongs to the test's arena. */
#ifndef QRT_TESTS_API_CALLS_H
#define QRT_TESTS_API_CALLS_H

#include "tests/support/child.h"

#define ONE_THREAD "device", "CPU", "threads", "1"

/* `name` is in the scratch folder. */
qrt_model *opened_model(const char *name, const char *const *options);

const qrt_result *kept_result(qrt_result *result);

#endif
