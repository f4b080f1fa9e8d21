/* One ONNX file, with external data or not, or a folder with an encoder and a decoder. */
#include "tests/fuzz/models.h"

const char first_file[] = "model.onnx";

qrt_status fuzz_folder(arena *a, const char *folder, qrt_error *error)
{
    return exercise_model(a, folder, folder, error);
}
