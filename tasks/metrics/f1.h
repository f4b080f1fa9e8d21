/* The F1 score of one class. */
#ifndef QRT_TASKS_METRICS_F1_H
#define QRT_TASKS_METRICS_F1_H

#include <stddef.h>

typedef struct class_totals {
    size_t expected, predicted, both;
} class_totals;

static inline double class_f1(class_totals c)
{
    return c.both ? 2.0 * (double)c.both / (double)(c.expected + c.predicted) : 0;
}

#endif
