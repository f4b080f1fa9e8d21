/* From a model's scores to probabilities and a choice. */
#ifndef QRT_TASKS_METRICS_PROBABILITIES_H
#define QRT_TASKS_METRICS_PROBABILITIES_H

#include <stddef.h>

void softmax(double *values, size_t count);

/* A tie goes to the lowest index. */
size_t index_of_greatest(const float *values, size_t count);

#endif
