/* AVX-512 without VNNI: a 6 x 64 tile, with quantized activations stored as int16. */
#ifndef QRT_CPU_AVX512_ISA_H
#define QRT_CPU_AVX512_ISA_H

#define LANES 16
#define PANEL_VECTORS 4
#define QUANTIZED_BYTES 2
#define QUANTIZED_OFFSET 0
#define CELLS cells_avx512
#define TENSORS tensors_avx512
#define TILES tiles_avx512
#define WINDOWS windows_avx512
#define KERNELS kernels_avx512

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#endif
