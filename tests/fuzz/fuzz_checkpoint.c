/* A Hugging Face folder: config.json, and safetensors in one file or in shards. */
#include "tests/fuzz/models.h"

const char first_file[] = "config.json";

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    return exercise_model(a, folder, folder, error);
}
