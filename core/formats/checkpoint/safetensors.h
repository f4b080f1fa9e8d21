/* The tensors of a checkpoint's safetensors file, or of all its shards, by name. */
#ifndef QRT_FORMATS_CHECKPOINT_SAFETENSORS_H
#define QRT_FORMATS_CHECKPOINT_SAFETENSORS_H

#include "core/formats/model.h"

typedef struct safetensors safetensors;

/* Opens the folder's weights for `a`, and adds their files to `m`. `scratch` owns the result. */
qrt_status safetensors_open(arena *a, arena *scratch, const char *folder, model *m,
                            safetensors **result, qrt_error *error);

/* The same for one named file, which is not counted as the model's. `a` owns the result. */
qrt_status safetensors_open_file(arena *a, const model_folder *folder, const char *name,
                                 safetensors **result, qrt_error *error);

bool safetensors_has(const safetensors *store, const char *name);

/* The tensor as FP32, which lasts as long as `a` and may be unaligned or stored (base/stored.h). It
 * is an error if it is missing, is not of floats or has another shape. */
qrt_status safetensors_get(safetensors *store, const char *name, const int64_t *shape, int rank,
                           tensor *result, qrt_error *error);

#endif
