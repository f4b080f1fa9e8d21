/* One sample's outputs, copied out of a request that has run its batch. */
#ifndef QRT_JOBS_MEASURE_SAMPLE_H
#define QRT_JOBS_MEASURE_SAMPLE_H

#include "jobs/job.h"

/* Without padded positions. Number i belongs to channel i / stride % channels: the second axis of
 * an image, and the last axis of anything else. */
typedef struct sample_output {
    const char *name;
    const float *numbers;
    size_t count, channels, stride;
    bool is_float;  /* in the model */
    bool is_ranked; /* it is rows of `channels` numbers that a TopK chose, such as a detector's
                       boxes */
    output_form form;
    /* The size along the form's axis. FORM_ROWS and FORM_SIGNAL have that axis moved to the front,
     * and all others merged into `channels`. */
    size_t length;
    size_t rank; /* with `shape`, only for FORM_VARYING */
    int64_t shape[QRT_MAX_RANK];
} sample_output;

typedef struct sample_outputs {
    /* Those that the task reads come first: one, or the starts and the ends of answers. */
    LIST(sample_output) outputs;
    size_t task_outputs;
    sample_output embedding; /* as the task gives it; empty unless the model embeds */
    size_t bytes;
} sample_outputs;

/* A request that gives all of the graph's outputs, and does not generate. */
qrt_status raw_request(arena *a, const subject *s, const session_options *options,
                       qrt_session **session, qrt_request **request, qrt_error *error);

/* The result lives in `a`. An output that has no row for each sample goes whole to the first. */
sample_outputs sample_read(arena *a, const task *t, const qrt_request *request, const batch *b,
                           size_t row);

/* detections.c: replaces two outputs of equal size by their matched rows, in `a`. Does nothing
 * unless the original `is_ranked`, or if it has so many rows that the search would be slow. */
void match_detections(arena *a, sample_output *original, sample_output *changed);

double squared_distance(const float *first, const float *second, size_t width);

/* signals.c: these replace two outputs by what can be compared number by number, in `a`. */

/* For FORM_SIGNAL with equal channel counts: aligned frames. Returns whether the outputs were
 * waveforms, whose frames are loudness spectra. */
bool match_signals(arena *a, sample_output *original, sample_output *changed);

/* For FORM_VARYING: the leading part of each axis that both have. */
void match_overlap(arena *a, sample_output *original, sample_output *changed);

#endif
