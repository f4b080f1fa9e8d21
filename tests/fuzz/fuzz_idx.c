/* IDX images, with labels in IDX or on lines; each may be gzipped. */
#include "tests/fuzz/datasets.h"

const char first_file[] = "images";

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    const char *path = path_join(a, folder, first_file), *labels = path_join(a, folder, "labels");
    exercise_dataset(a, path, (data_options){.limit = 2}, error);
    exercise_dataset(a, path, (data_options){.labelled = true, .labels = labels}, error);
    return QRT_OK;
}
