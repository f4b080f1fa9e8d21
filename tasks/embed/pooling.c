#include "tasks/embed/pooling.h"

#include "core/base/tensor.h"

#include <math.h>
#include <string.h>

/* What PyTorch's normalize divides a shorter vector by. */
#define LEAST_NORM 1e-12

/* Takes in one more token, the `place`th real one from 1, and returns its weight in a mean. */
static double take_token(pooling_mode mode, const token_vectors *tokens, size_t position,
                         size_t place, bool first, size_t width, double *pooled)
{
    const double weight = mode == POOL_WEIGHTED_MEAN ? (double)place : 1;
    for (size_t i = 0; i < width && (first || mode != POOL_CLS); i++) {
        const double x = element_real(tokens->data, tokens->type, (int64_t)(position * width + i));
        if (first || mode == POOL_LAST_TOKEN)
            pooled[i] = weight * x;
        else if (mode != POOL_MAX)
            pooled[i] += weight * x;
        else if (x > pooled[i] || isnan(x))
            pooled[i] = x;
    }
    return weight;
}

static void pool(const pooling *p, pooling_mode mode, const token_vectors *tokens, double *pooled)
{
    const size_t left_out = p->leaves_out_prefix ? tokens->prefix_tokens : 0;
    double weight = 0;
    memset(pooled, 0, p->token_width * sizeof *pooled);
    for (size_t position = 0, place = 0; position < tokens->length; position++)
        if ((!tokens->real || tokens->real[position]) && ++place > left_out)
            weight +=
                take_token(mode, tokens, position, place, weight == 0, p->token_width, pooled);
    const double divisor = mode == POOL_MEAN_SQRT_LENGTH                     ? sqrt(weight)
                           : mode == POOL_MEAN || mode == POOL_WEIGHTED_MEAN ? weight
                                                                             : 1;
    for (size_t i = 0; weight > 0 && i < p->token_width; i++)
        pooled[i] /= divisor;
}

static double weight_at(const void *numbers, size_t index)
{
    float number;
    memcpy(&number, (const char *)numbers + index * sizeof number, sizeof number);
    return number;
}

static void apply_dense(const embedding_step *step, const double *x, size_t width, double *y)
{
    for (size_t row = 0; row < step->width; row++) {
        double sum = step->bias ? weight_at(step->bias, row) : 0;
        for (size_t i = 0; i < width; i++)
            sum += weight_at(step->weights, row * width + i) * x[i];
        y[row] = step->activation ? step->activation(sum) : sum;
    }
}

static void normalize(const double *x, size_t width, double *y)
{
    double squares = 0;
    for (size_t i = 0; i < width; i++)
        squares += x[i] * x[i];
    const double norm = fmax(sqrt(squares), LEAST_NORM);
    for (size_t i = 0; i < width; i++)
        y[i] = x[i] / norm;
}

double *pooling_apply(const pooling *p, const token_vectors *tokens, double *work)
{
    for (size_t i = 0; i < p->mode_count; i++)
        pool(p, p->modes[i], tokens, work + i * p->token_width);
    double *x = work;
    size_t width = p->mode_count * p->token_width;
    for (size_t i = 0; i < p->steps.count; i++) {
        const embedding_step *step = &p->steps.items[i];
        double *y = x == work ? work + p->widest : work;
        if (step->weights)
            apply_dense(step, x, width, y);
        else
            normalize(x, width, y);
        x = y;
        width = step->width;
    }
    return x;
}
