/* Chooses the INT8 dot-product instruction for GEMM and GEMV. */
#ifndef QRT_OPENCL_DOT_H
#define QRT_OPENCL_DOT_H

#include "driver/kernel.h"

/* Returns the best kind that the device advertises. Builds nothing, so dot_choose may differ. */
dot_kind dot_advertised(const hardware *h);

/* Chooses the best advertised kind that compiles and gives exact sums. The verdicts are cached. */
qrt_status dot_choose(const hardware *h, dot_kind *chosen, qrt_error *error);

const char *dot_name(dot_kind dot);

#endif
