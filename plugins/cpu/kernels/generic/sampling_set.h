/* Defines an instruction set's sampling_kernels. Include its isa.h and a vector.h first. */
#ifndef QRT_CPU_SAMPLING_SET_H
#define QRT_CPU_SAMPLING_SET_H

#include "kernels/generic/fft.h"
#include "kernels/generic/pixel_sampling.h"
#include "kernels/generic/random.h"

static const sampling_kernels sampling_set = {
    .mix_pixels = mix_pixels,
    .sample_grid = sample_grid,
    .lines = LANES,
    .fourier_bytes = fourier_bytes,
    .plan_fourier = plan_fourier,
    .transform = transform_lines,
    .draw = draw,
};

#endif
