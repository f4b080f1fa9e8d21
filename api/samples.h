/* The samples that a program gives through the hook next_sample, as a dataset. */
#ifndef QRT_API_SAMPLES_H
#define QRT_API_SAMPLES_H

#include "core/formats/model.h"
#include "tasks/data/dataset.h"

/* Asks until there are `wanted`, or no more. Having none is an error. */
qrt_status samples_pull(arena *a, const qrt_hooks *hooks, const model *m, size_t wanted,
                        dataset **data, qrt_error *error);

#endif
