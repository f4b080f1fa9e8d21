/* Builds an instruction set's window kernels from the generic code; see window_loops.h. */
#ifndef QRT_CPU_WINDOW_SET_H
#define QRT_CPU_WINDOW_SET_H

#include "kernels/generic/window_loops.h"
#include "kernels/generic/window_pixels.h"
#include "kernels/generic/window_results.h"

const window_kernels WINDOWS = {
    .lanes = LANES,
    .multiply = multiply_windows,
    .multiply_depthwise = multiply_depthwise,
    .finish = finish_windows,
    .pool = pool_window_of,
    .place = place_rows,
    .resample = resample_line,
};

#endif
