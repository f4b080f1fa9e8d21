/* Compares outputs whose rows a TopK has sorted, such as a detector's boxes.
 *
 * The slightest error swaps rows whose scores nearly tie, and changes which rows make the cut. So
 * only the top half of the original's rows is compared, each with the other model's nearest row. */
#ifndef QRT_JOBS_MEASURE_DETECTIONS_H
#define QRT_JOBS_MEASURE_DETECTIONS_H

#include "jobs/measure/sample.h"

/* Replaces two outputs of equal size by their matched rows, in `a`. Does nothing unless the
 * original `is_ranked`, or if it has so many rows that the search would be slow. */
void match_detections(arena *a, sample_output *original, sample_output *changed);

#endif
