#include "kernels/avx2/isa.h"

#include "kernels/avx2/vector.h"

#include "kernels/generic/tensor_set.h"
