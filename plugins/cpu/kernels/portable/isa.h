/* Any CPU: a 6 x 8 tile in GCC vector extensions, with quantized activations stored as int16. */
#ifndef QRT_CPU_PORTABLE_ISA_H
#define QRT_CPU_PORTABLE_ISA_H

#define LANES 4
#define PANEL_VECTORS 2
#define QUANTIZED_BYTES 2
#define QUANTIZED_OFFSET 0
#define CELLS cells_portable
#define TENSORS tensors_portable
#define TILES tiles_portable
#define WINDOWS windows_portable
#define KERNELS kernels_portable

#include "kernels/generic/lanes.h"
#include "kernels/kernels.h"

#endif
