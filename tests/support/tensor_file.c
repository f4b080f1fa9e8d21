#include "tests/support/tensor_file.h"

#include "core/formats/onnx/read/reader.h"

qrt_status read_tensor_file(const char *path, named_tensor *result)
{
    bytes file;
    TRY(file_load(test_arena, path, &file, &test_error));
    model m = {0};
    reader r = {.arena = test_arena,
                .scratch = test_arena,
                .path = path,
                .model = &m,
                .error = &test_error};
    TRY(read_tensor(&r, file, result));
    assert_false(r.damaged);
    result->tensor.data =
        arena_copy(test_arena, result->tensor.data, tensor_bytes(&result->tensor));
    return QRT_OK;
}
