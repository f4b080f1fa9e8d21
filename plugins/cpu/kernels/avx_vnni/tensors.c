#include "kernels/avx_vnni/isa.h"

#include "kernels/avx2/vector.h"

#include "kernels/generic/tensor_set.h"
