/* The difference between two models as text, for `quantize` and `compare`. */
#ifndef QRT_CLI_DIFFERENCE_H
#define QRT_CLI_DIFFERENCE_H

#include "jobs/measure/difference.h"

/* Prints a line for each measure of the task, and a table of the outputs' errors. */
void print_difference(arena *a, const output_difference *d);

#endif
