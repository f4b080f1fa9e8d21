/* Two models on the same data: their scores, how far their outputs differ, and which layers make
 * the difference. The first is the original, against which the second is measured. */
#ifndef QRT_JOBS_COMPARE_H
#define QRT_JOBS_COMPARE_H

#include "jobs/measure/outputs.h"
#include "jobs/scoring.h"
#include "quant/compare.h"

#define DEFAULT_LAYER_SAMPLES 64

/* Zero is the default throughout. */
typedef struct compare_job {
    const char *paths[2]; /* for the result to show */
    const model *models;  /* both, as load_model gives them */
    const char *data;
    size_t samples; /* on which layers are measured; all else is on every sample */
    bool histograms;
    job_options common;
} compare_job;

typedef struct compared_model {
    const char *path;
    size_t bytes;
    scores scores;
} compared_model;

typedef struct comparison {
    const char *data;
    size_t samples, layer_samples;
    const char *no_labels; /* why there are no metrics, or NULL */
    compared_model models[2];
    const char *device;
    /* Its agreement is that of the task's finished answers, on every sample. */
    output_difference outputs;
    layer_comparison layers;
    const layer_error **worst_first;
} comparison;

/* The result lives in `a`. */
qrt_status compare_job_run(arena *a, const compare_job *job, comparison *result, qrt_error *error);

#endif
