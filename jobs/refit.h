/* Choosing how to read a model (core/formats/reading.h) for a job that works on one graph
 * throughout, and so cannot leave that to a session's variants. */
#ifndef QRT_JOBS_REFIT_H
#define QRT_JOBS_REFIT_H

#include "core/formats/model.h"
#include "core/passes/passes.h"
#include "tasks/data/dataset.h"

/* Changes `r` for an input that will be given with `rank` axes, if the model has no rank or has a
 * default for it. Ignores any other name. */
void reading_expect(arena *a, const model *m, const char *input, int rank, model_reading *r);

/* The model's own reading, changed so that the graph takes the arrays of `data`, which may be NULL.
 */
model_reading reading_for_data(arena *a, const model *m, const dataset *data);

/* Changes `r` so that the written graph takes as many of the source's requests as it can while it
 * keeps its fusions: it keeps optional inputs, and assumes only `least` or a little more. Warns of
 * the optional inputs that it cannot keep. With `as_inputs`, the graph may get them as inputs. */
void reading_for_writing(arena *a, const model *m, assumption_level least, bool as_inputs,
                         model_reading *r);

/* Replaces the model's graph by one that is read as `r` says, unless it was read so. The first also
 * optimizes the new graph. */
qrt_status model_refit(arena *a, model *m, const model_reading *r, norm_folding folding,
                       qrt_error *error);
qrt_status model_refit_unoptimized(arena *a, model *m, const model_reading *r, qrt_error *error);

/* Has the inputs that have no shape written without one, if the graph `is_optimized` and comes out
 * the same for every rank. Otherwise warns that they are written with the rank that they have now.
 */
void model_keep_any_rank(arena *a, const model *m, bool is_optimized, norm_folding folding);

/* model_refit with reading_for_data. */
qrt_status model_fit_data(arena *a, model *m, const dataset *data, norm_folding folding,
                          qrt_error *error);

#endif
