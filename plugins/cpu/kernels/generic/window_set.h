/* Builds an instruction set's window kernels from the generic code. Beyond products.h and vector.h,
 * the file that includes it first defines:
 *
 *   ints load_quantized(const char *from)                  LANES codes, one to a lane
 *   ints add_lane_products(ints sums, ints a, ints b)  add_products of TILE_BYTES, where each lane
 *                                                      of `a` has codes of its own */
#ifndef QRT_CPU_WINDOW_SET_H
#define QRT_CPU_WINDOW_SET_H

#include "kernels/generic/depthwise.h"
#include "kernels/generic/window_loops.h"
#include "kernels/generic/window_pixels.h"
#include "kernels/generic/window_results.h"

const window_kernels WINDOWS = {
    .lanes = LANES,
    .multiply = multiply_windows,
    .multiply_depthwise = multiply_depthwise,
    .multiply_line = multiply_line,
    .finish = finish_windows,
    .pool = pool_window_of,
    .place = place_rows,
    .resample = resample_line,
};

#endif
