#include "kernels/neon_dot/products.h"

#include "kernels/generic/tile_loops.h"
