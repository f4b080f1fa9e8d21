#include "core/ops/math/activation.h"

#include "core/base/error.h"

#include <string.h>

const activation *find_activation(const char *name)
{
    static const activation activations[] = {
        {"none", NULL},           {"relu", relu}, {"gelu", gelu},
        {"gelu_tanh", gelu_tanh}, {"tanh", tanh}, {"silu", silu},
    };
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (strcmp(activations[i].name, name) == 0)
            return &activations[i];
    return NULL;
}
