/* Chooses the instruction behind the INT8 product. */
#ifndef QRT_OPENCL_DOT_H
#define QRT_OPENCL_DOT_H

#include "driver/kernel.h"

/* The best kind that the device advertises. Builds nothing, so a trial may yet reject it. */
dot_kind dot_advertised(const hardware *h);

/* The best advertised kind that compiles and gives exact sums. Verdicts are cached. */
qrt_status dot_choose(const hardware *h, dot_kind *chosen, qrt_error *error);

const char *dot_name(dot_kind dot);

#endif
