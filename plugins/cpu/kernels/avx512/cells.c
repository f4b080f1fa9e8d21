#include "kernels/avx512/isa.h"

#include "kernels/avx512/products.h"
#include "kernels/avx512/vector.h"

#include "kernels/generic/cell_set.h"
