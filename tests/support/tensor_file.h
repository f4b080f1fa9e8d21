/* Files that hold one TensorProto, as ONNX's test data does. */
#ifndef QRT_TESTS_TENSOR_FILE_H
#define QRT_TESTS_TENSOR_FILE_H

#include "core/base/tensor.h"
#include "tests/support/test.h"

/* With the test's arena and error. The data is aligned. */
qrt_status read_tensor_file(const char *path, named_tensor *result);

#endif
