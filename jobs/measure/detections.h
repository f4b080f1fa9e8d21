/* Outputs whose rows a TopK has put in order, such as a detector's boxes.
 *
 * The least error swaps rows whose scores nearly tie, and changes which ones just make the cut. So
 * only the better half of the original's rows is compared, each with the row most like it. */
#ifndef QRT_JOBS_MEASURE_DETECTIONS_H
#define QRT_JOBS_MEASURE_DETECTIONS_H

#include "jobs/measure/sample.h"

/* Replaces both by rows that correspond, in `a`. They have as many numbers. Does nothing unless the
 * original is ranked, nor if there are so many rows that the search would take long. */
void match_detections(arena *a, sample_output *original, sample_output *changed);

#endif
