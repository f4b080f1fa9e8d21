/* OpenVINO's IR: model.xml and model.bin. */
#include "tests/fuzz/models.h"

const char first_file[] = "model.xml";

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    return exercise_model(a, folder, path_join(a, folder, first_file), error);
}
