/* AVX-512 with VNNI: a tile of 6 x 64 fills 24 of the 32 registers. */
#ifndef QRT_CPU_AVX512_VNNI_ISA_H
#define QRT_CPU_AVX512_VNNI_ISA_H

#define LANES 16
#define PANEL_VECTORS 4
#define QUANTIZED_BYTES 1
#define QUANTIZED_OFFSET 0
#define CELLS cells_avx512_vnni
#define TENSORS tensors_avx512_vnni
#define TILES tiles_avx512_vnni
#define WINDOWS windows_avx512_vnni
#define KERNELS kernels_avx512_vnni

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#endif
