/* Prints the keys "fused" and "not_fused" of a report. */
#ifndef QRT_CLI_FUSIONS_H
#define QRT_CLI_FUSIONS_H

#include "core/base/json.h"

void print_fusions(arena *a, json_t *report);

#endif
