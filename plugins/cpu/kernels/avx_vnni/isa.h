/* AVX2 with AVX-VNNI: a tile of 6 x 16 fills 12 of the 16 registers. */
#ifndef QRT_CPU_AVX_VNNI_ISA_H
#define QRT_CPU_AVX_VNNI_ISA_H

#define LANES 8
#define PANEL_VECTORS 2
#define QUANTIZED_BYTES 1
#define QUANTIZED_OFFSET 0
#define CELLS cells_avx_vnni
#define TENSORS tensors_avx_vnni
#define TILES tiles_avx_vnni
#define WINDOWS windows_avx_vnni
#define KERNELS kernels_avx_vnni

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#endif
