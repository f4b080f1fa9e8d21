/* In transformers, the few output channels that carry huge values have huge weights, and so most
 * of the weights' rounding error. The next LayerNorm scales just those channels down. An estimate
 * that missed this would coarsen every activation to protect them. */
#include "quant/linear/noise.h"

#include "core/passes/rewrite.h"
#include "quant/plan.h"

#include <math.h>

enum { LAYER_NORM_X, LAYER_NORM_SCALE };

/* A channel that the norm scales to zero still counts in the norm's mean and variance. */
#define MIN_IMPORTANCE 0.05

/* An Add for a residual and one for a bias. The limit also keeps long chains cheap. */
#define MAX_ADDS 2

static const value *following_norm_scale(const node *linear)
{
    const value *y = linear->outputs[0];
    for (int adds = 0; adds < MAX_ADDS && sole_consumer(y, OP_ADD); adds++)
        y = sole_consumer(y, OP_ADD)->outputs[0];
    const node *norm = sole_consumer(y, OP_LAYER_NORM);
    if (!norm || norm->inputs[LAYER_NORM_X] != y)
        return NULL;
    const value *scale = node_input(norm, LAYER_NORM_SCALE);
    bool by_channel = scale && scale->data && scale->rank == 1 &&
                      dim_is(scale->shape[0], (int64_t)linear_width(linear));
    return by_channel ? scale : NULL;
}

float *output_importance(arena *a, const node *linear)
{
    const int64_t width = (int64_t)linear_width(linear);
    const value *scale = following_norm_scale(linear);
    double squares = 0;
    for (int64_t n = 0; scale && n < width; n++)
        squares += pow(element_real(scale->data, scale->type, n), 2);
    double typical = sqrt(squares / (double)width);
    float *importance = ARENA_NEW(a, float, width);
    for (int64_t n = 0; n < width; n++) {
        double factor = 1;
        if (scale && isnormal(typical))
            factor = fabs(element_real(scale->data, scale->type, n)) / typical;
        importance[n] = (float)fmax(factor, MIN_IMPORTANCE);
    }
    return importance;
}
