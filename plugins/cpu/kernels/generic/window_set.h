/* Defines an instruction set's window_kernels. Include products.h and vector.h first, and define:
 *
 *   ints load_quantized(const char *from)              loads LANES quantized values, one per lane
 *   ints add_lane_products(ints sums, ints a, ints b)  add_products for TILE_BYTES, except that
 *                                                      the lanes of `a` may differ
 *
 * A set with FAST_INT16 that stores quantized values as bytes also defines:
 *
 *   ints load_quantized_pairs(const char *from)        loads 2 * LANES quantized values as int16,
 *                                                      each four in the order 0, 2, 1, 3
 *
 * A set may define HAS_STACK_GROUPS, and then load_stack_group as depthwise.h describes. */
#ifndef QRT_CPU_WINDOW_SET_H
#define QRT_CPU_WINDOW_SET_H

#include "kernels/generic/depthwise.h"
#include "kernels/generic/window_copy.h"
#include "kernels/generic/window_epilogue.h"
#include "kernels/generic/window_gathered.h"
#include "kernels/generic/window_loops.h"
#include "kernels/generic/window_pixels.h"
#include "kernels/generic/winograd.h"

const window_kernels WINDOWS = {
    .lanes = LANES,
    .multiply = multiply_windows,
    .multiply_depthwise = multiply_depthwise,
    .multiply_gathered = multiply_gathered,
    .multiply_line = multiply_line,
    .winograd = &winograd,
    .finish = finish_windows,
    .pool = pool_window_of,
    .copy_channels = copy_channels,
    .resample = resample_line,
};

#endif
