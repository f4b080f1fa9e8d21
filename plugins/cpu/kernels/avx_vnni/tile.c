#include "kernels/avx_vnni/products.h"

#include "kernels/generic/tile_loops.h"
