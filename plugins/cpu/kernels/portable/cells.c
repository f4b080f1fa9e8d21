#include "kernels/portable/isa.h"

#include "kernels/portable/products.h"
#include "kernels/portable/vector.h"

#include "kernels/generic/cell_set.h"
