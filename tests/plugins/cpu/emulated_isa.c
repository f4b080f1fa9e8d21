/* Takes the place of the plugin's isa.c, and always chooses the AVX-VNNI kernels. */
#include "isa.h"

#include <stdio.h>

bool isa_choose(const char *cap, isa *chosen)
{
    (void)cap;
    *chosen = (isa){"avx_vnni", &kernels_avx_vnni, "linear_u8s8", "linear_f32"};
    return true;
}

void processor_name(char *name, size_t size)
{
    snprintf(name, size, "SIMDe");
}
