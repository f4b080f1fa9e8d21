#include "kernels/portable/isa.h"

#include "kernels/portable/vector.h"

#include "kernels/generic/tensor_set.h"
