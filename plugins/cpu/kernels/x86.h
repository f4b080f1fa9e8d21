/* The x86 intrinsics. Tests build the micro-kernels again over SIMDe, to run them on any CPU. */
#ifndef QRT_CPU_X86_H
#define QRT_CPU_X86_H

#ifdef QRT_EMULATE_X86
#define SIMDE_ENABLE_NATIVE_ALIASES
#include <simde/x86/avx512.h>
#include <simde/x86/fma.h>
#undef _mm512_madd_epi16 /* whose alias takes four arguments in SIMDe 0.7 */
#define _mm512_madd_epi16 simde_mm512_madd_epi16
#else
#include <immintrin.h>
#endif

#endif
