/* Hugging Face checkpoints: config.json and safetensors, built into a graph of fused ops. */
#ifndef QRT_FORMATS_CHECKPOINT_CHECKPOINT_H
#define QRT_FORMATS_CHECKPOINT_CHECKPOINT_H

#include "core/formats/model.h"

#define CHECKPOINT_WEIGHTS "model.safetensors"
#define CHECKPOINT_INDEX "model.safetensors.index.json"

/* Sets the model's graph, files and bytes. FP32 weights stay stored (base/stored.h). */
qrt_status checkpoint_read(arena *a, model_folder *folder, model *m, qrt_error *error);

/* Refuses a key of a checkpoint's config.json that may be a new setting (versions.h). Reading does
 * not call this, since the keys that the user ignores are not known until a task opens. */
qrt_status checkpoint_check_keys(const config_file *config, qrt_error *error);

#endif
