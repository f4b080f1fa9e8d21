#include "kernels/avx512_vnni/isa.h"

#include "kernels/avx512/products.h"

#include "kernels/generic/tile_loops.h"
