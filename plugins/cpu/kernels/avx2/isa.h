/* AVX2 with FMA: a 6 x 16 tile, with quantized activations stored as int16. */
#ifndef QRT_CPU_AVX2_ISA_H
#define QRT_CPU_AVX2_ISA_H

#define LANES 8
#define PANEL_VECTORS 2
#define QUANTIZED_BYTES 2
#define QUANTIZED_OFFSET 0
#define CELLS cells_avx2
#define TENSORS tensors_avx2
#define TILES tiles_avx2
#define WINDOWS windows_avx2
#define KERNELS kernels_avx2

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#endif
