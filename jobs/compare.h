/* `compare`: runs two models on the same data, and finds their scores, how far their outputs
 * differ, and which layers cause the difference. The first model is the original. */
#ifndef QRT_JOBS_COMPARE_H
#define QRT_JOBS_COMPARE_H

#include "core/options/arguments.h"
#include "jobs/measure/outputs.h"
#include "jobs/scoring.h"
#include "quant/compare.h"

#include <stdio.h>

extern const option other_operand;
extern const option_group compare_group;

typedef struct compared_model {
    const char *path;
    size_t bytes;
    scores scores;
} compared_model;

typedef struct comparison {
    const char *data;
    const dataset *dataset;
    size_t samples, layer_samples;
    const char *no_labels; /* why there are no metrics, or NULL */
    compared_model models[2];
    const char *device;
    /* Here the agreement is between the task's final answers, over all the samples. */
    output_difference outputs;
    layer_comparison layers;
    const layer_error **worst_first;
} comparison;

/* `args` has both models, the data, and any options of compare_group, task_group, column_group and
 * device_group. The result lives in `a`. */
qrt_status compare_run(arena *a, const arguments *args, watcher w, comparison *result,
                       qrt_error *error);

json_t *compare_report(arena *a, const comparison *c);

/* report/compare_page.c: writes the HTML page. The comparison must include histograms. The caller
 * checks `out` for write errors. */
void compare_page_write(arena *a, const comparison *c, FILE *out);

#endif
