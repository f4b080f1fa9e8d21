#include "kernels/avx512_vnni/isa.h"

#include "kernels/avx512_vnni/vector.h"

#include "kernels/generic/kernel_set.h"
