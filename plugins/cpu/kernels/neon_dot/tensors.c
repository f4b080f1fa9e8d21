#include "kernels/neon_dot/isa.h"

#include "kernels/neon_dot/vector.h"

#include "kernels/generic/tensor_set.h"
