#include "tasks/metrics/probabilities.h"

#include <math.h>

size_t index_of_greatest(const float *values, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++)
        if (values[i] > values[best])
            best = i;
    return best;
}

void softmax(double *values, size_t count)
{
    double greatest = values[0];
    for (size_t i = 1; i < count; i++)
        greatest = fmax(greatest, values[i]);
    double sum = 0;
    for (size_t i = 0; i < count; i++) {
        values[i] = exp(values[i] - greatest);
        sum += values[i];
    }
    for (size_t i = 0; i < count; i++)
        values[i] /= sum;
}
