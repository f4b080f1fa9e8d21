#include "kernels/avx_vnni/isa.h"

#include "kernels/avx2/products.h"
#include "kernels/avx2/vector.h"

#include "kernels/generic/cell_set.h"
