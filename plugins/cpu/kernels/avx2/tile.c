#include "kernels/avx2/isa.h"

#include "kernels/avx2/products.h"

#include "kernels/generic/tile_loops.h"
