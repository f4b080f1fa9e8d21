/* The values that QRT_CPU_ISA takes on this architecture. */
#ifndef QRT_TESTS_INSTRUCTION_SETS_H
#define QRT_TESTS_INSTRUCTION_SETS_H

#if defined(__x86_64__)
static const char *const isa_names[] = {"portable", "avx2", "avx_vnni", "avx512", "avx512_vnni"};
#elif defined(__aarch64__)
static const char *const isa_names[] = {"portable", "neon_dot"};
#else
static const char *const isa_names[] = {"portable"};
#endif

#endif
