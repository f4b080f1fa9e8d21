#include "kernels/avx_vnni/isa.h"

#include "kernels/avx2/products.h"

#include "kernels/generic/tile_loops.h"
