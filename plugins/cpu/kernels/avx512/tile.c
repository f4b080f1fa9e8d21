#include "kernels/avx512/isa.h"

#include "kernels/avx512/products.h"

#include "kernels/generic/tile_loops.h"
