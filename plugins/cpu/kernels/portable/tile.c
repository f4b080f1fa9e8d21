#include "kernels/portable/products.h"

#include "kernels/generic/tile_loops.h"
