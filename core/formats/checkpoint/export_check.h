/* Tells whether an export is older than the checkpoint beside it. */
#ifndef QRT_FORMATS_CHECKPOINT_EXPORT_CHECK_H
#define QRT_FORMATS_CHECKPOINT_EXPORT_CHECK_H

#include "core/formats/model.h"

/* The name of a weight whose values differ between the graph `g`, as it was read, and the folder's
 * safetensors. NULL if they agree, or if they cannot be compared. */
const char *export_differing_weight(arena *a, const char *folder, const graph *g);

#endif
