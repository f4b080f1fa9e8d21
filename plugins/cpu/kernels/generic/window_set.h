/* Defines an instruction set's window_kernels. Include products.h and vector.h first, and define:
 *
 *   ints load_quantized(const char *from)              loads LANES quantized values, one per lane
 *   ints add_lane_products(ints sums, ints a, ints b)  add_products for TILE_BYTES, except that
 *                                                      the lanes of `a` may differ */
#ifndef QRT_CPU_WINDOW_SET_H
#define QRT_CPU_WINDOW_SET_H

#include "kernels/generic/depthwise.h"
#include "kernels/generic/window_epilogue.h"
#include "kernels/generic/window_loops.h"
#include "kernels/generic/window_pixels.h"

const window_kernels WINDOWS = {
    .lanes = LANES,
    .multiply = multiply_windows,
    .multiply_depthwise = multiply_depthwise,
    .multiply_line = multiply_line,
    .finish = finish_windows,
    .pool = pool_window_of,
    .copy_channels = copy_channels,
    .resample = resample_line,
};

#endif
