/* The thresholds of a quantized model's layers, for `qrt inspect`. */
#ifndef QRT_CLI_THRESHOLDS_H
#define QRT_CLI_THRESHOLDS_H

#include "core/base/json.h"
#include "core/graph/graph.h"

/* Appends an object for each layer to `rows`. */
void describe_thresholds(arena *a, const graph *g, json_t *rows);

void print_thresholds(arena *a, const graph *g);

#endif
