#include "kernels/avx512_vnni/products.h"

#include "kernels/generic/tile_loops.h"
