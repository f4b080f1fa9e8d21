#include "kernels/neon_dot/isa.h"

#include "kernels/neon_dot/products.h"
#include "kernels/neon_dot/vector.h"

#include "kernels/generic/cell_set.h"
