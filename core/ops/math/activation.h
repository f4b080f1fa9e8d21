/* The activations that are both ops and epilogues of Linear and Conv. */
#ifndef QRT_OPS_MATH_ACTIVATION_H
#define QRT_OPS_MATH_ACTIVATION_H

#include <math.h>

static inline double relu(double x)
{
    return x < 0 ? 0 : x;
}

static inline double sigmoid(double x)
{
    return 1 / (1 + exp(-x));
}

static inline double silu(double x)
{
    return x * sigmoid(x);
}

static inline double hard_sigmoid(double x, double slope, double offset)
{
    double y = slope * x + offset;
    return y > 1 ? 1 : relu(y);
}

static inline double hard_swish(double x)
{
    return x * hard_sigmoid(x, 1.0 / 6, 0.5);
}

static inline double gelu(double x)
{
    return x / 2 * (1 + erf(x * M_SQRT1_2));
}

static inline double gelu_tanh(double x)
{
    const double cubic = 0.044715;
    return x / 2 * (1 + tanh(sqrt(M_2_PI) * (x + cubic * x * x * x)));
}

typedef struct activation {
    const char *name;
    double (*apply)(double x); /* NULL for none */
} activation;

/* Looks up an activation that Linear accepts; NULL if `name` is not one. */
const activation *find_activation(const char *name);

#endif
