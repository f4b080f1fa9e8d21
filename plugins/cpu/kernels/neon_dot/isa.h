/* Arm64 with the dot-product extension: a tile of 6 x 16 fills 24 of the 32 registers. */
#ifndef QRT_CPU_NEON_DOT_ISA_H
#define QRT_CPU_NEON_DOT_ISA_H

#define LANES 4
#define PANEL_VECTORS 4
#define QUANTIZED_BYTES 1
#define QUANTIZED_OFFSET SIGNED_QUANTIZED_OFFSET
#define CELLS cells_neon_dot
#define TENSORS tensors_neon_dot
#define TILES tiles_neon_dot
#define WINDOWS windows_neon_dot
#define KERNELS kernels_neon_dot

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#include <arm_neon.h>

#endif
