/* The instruction sets that the plugin has kernels for, and the choice among them. */
#ifndef QRT_CPU_ISA_H
#define QRT_CPU_ISA_H

#include "kernels/kernels.h"

typedef struct isa {
    const char *name;
    const kernel_set *kernels; /* NULL if this CPU cannot run them */
    const char *linear_int8, *linear_fp32;
} isa;

#if defined(__x86_64__)
enum { ISA_PORTABLE, ISA_AVX2, ISA_AVX_VNNI, ISA_AVX512, ISA_AVX512_VNNI, ISA_COUNT };
#define ISA_CHOICES "portable, avx2, avx_vnni, avx512 or avx512_vnni"
#elif defined(__aarch64__)
enum { ISA_PORTABLE, ISA_NEON_DOT, ISA_COUNT };
#define ISA_CHOICES "portable or neon_dot"
#else
enum { ISA_PORTABLE, ISA_COUNT };
#define ISA_CHOICES "portable"
#endif

/* Lists this architecture's instruction sets, from the slowest to the fastest. */
void isa_list(isa list[ISA_COUNT]);

/* Chooses the fastest instruction set that this CPU supports, up to the one that `cap` names (case
 * is ignored). An empty or NULL `cap` sets no limit. Returns false for an unknown name. */
bool isa_choose(const char *cap, isa *chosen);

/* Writes the processor's brand string. */
void processor_name(char *name, size_t size);

#endif
