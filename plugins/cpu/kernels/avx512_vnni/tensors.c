#include "kernels/avx512_vnni/isa.h"

#include "kernels/avx512/vector.h"

#include "kernels/generic/tensor_set.h"
