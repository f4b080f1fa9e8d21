#include "kernels/avx512_vnni/isa.h"

#include "kernels/avx512/products.h"
#include "kernels/avx512/vector.h"

#include "kernels/generic/overlapped_tile.h"

#include "kernels/generic/kernel_set.h"
