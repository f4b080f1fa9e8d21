#include "isa.h"

#include <stdio.h>
#include <string.h>
#include <strings.h>

#if defined(__x86_64__)
#include <cpuid.h>
#elif defined(__aarch64__)
#include <sys/auxv.h>
#endif

#define ISA(set, runs)                                                                             \
    (isa)                                                                                          \
    {                                                                                              \
#set, (runs) ? &kernels_##set : NULL, "linear_u8s8_" #set, "linear_f32_" #set              \
    }

#if defined(__x86_64__)

/* Uses CPUID, because older compilers' __builtin_cpu_supports lacks AVX-VNNI. */
static bool has_avx_vnni(void)
{
    enum { FEATURES_LEAF = 7, AVX_VNNI_BIT = 1 << 4 };
    unsigned a, b, c, d;
    return __get_cpuid_count(FEATURES_LEAF, 1, &a, &b, &c, &d) && (a & AVX_VNNI_BIT);
}

static void add_native_sets(isa list[ISA_COUNT])
{
    const bool avx2 = __builtin_cpu_supports("avx2") && __builtin_cpu_supports("fma");
    const bool avx512 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                        __builtin_cpu_supports("avx512dq") && __builtin_cpu_supports("avx512vl");
    list[ISA_AVX2] = ISA(avx2, avx2);
    list[ISA_AVX_VNNI] = ISA(avx_vnni, avx2 && has_avx_vnni());
    list[ISA_AVX512] = ISA(avx512, avx2 && avx512);
    list[ISA_AVX512_VNNI] =
        ISA(avx512_vnni, avx2 && avx512 && __builtin_cpu_supports("avx512vnni"));
}

void processor_name(char *name, size_t size)
{
    const unsigned first_brand_leaf = 0x80000002;
    enum { LEAVES = 3 };
    unsigned words[LEAVES + 1][4] = {{0}};
    for (unsigned i = 0; i < LEAVES; i++)
        __get_cpuid(first_brand_leaf + i, &words[i][0], &words[i][1], &words[i][2], &words[i][3]);
    const char *brand = (const char *)words + strspn((const char *)words, " ");
    size_t length = strlen(brand);
    while (length && brand[length - 1] == ' ')
        length--;
    if (length)
        snprintf(name, size, "%.*s", (int)length, brand);
    else
        snprintf(name, size, "x86-64 processor");
}

#elif defined(__aarch64__)

static void add_native_sets(isa list[ISA_COUNT])
{
    list[ISA_NEON_DOT] = ISA(neon_dot, getauxval(AT_HWCAP) & HWCAP_ASIMDDP);
}

void processor_name(char *name, size_t size)
{
    snprintf(name, size, "Arm64 processor");
}

#else

static void add_native_sets(isa list[ISA_COUNT])
{
    (void)list;
}

void processor_name(char *name, size_t size)
{
    snprintf(name, size, "Host processor");
}

#endif

void isa_list(isa list[ISA_COUNT])
{
    list[ISA_PORTABLE] = ISA(portable, true);
    add_native_sets(list);
}

bool isa_choose(const char *cap, isa *chosen)
{
    isa list[ISA_COUNT];
    isa_list(list);
    const bool capped = cap && *cap;
    for (size_t i = 0; i < ISA_COUNT; i++) {
        if (list[i].kernels)
            *chosen = list[i];
        if (capped && strcasecmp(cap, list[i].name) == 0)
            return true;
    }
    return !capped;
}
