#include "kernels/avx512/isa.h"

#include "kernels/avx512/vector.h"

#include "kernels/generic/tensor_set.h"
