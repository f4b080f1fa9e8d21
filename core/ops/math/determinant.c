/* Det, by Gaussian elimination with partial pivoting. */
#include "core/ops/kernel.h"
#include "core/ops/rule.h"

#include <math.h>

enum { MAX_SIDE = 64 }; /* a kernel cannot allocate, so the matrix is copied to the stack */

static qrt_status infer_det(graph *g, node *n, qrt_error *error)
{
    const value *x = n->inputs[0];
    TRY(require_type(x, FLOAT_TYPES, error));
    TRY(require_rank(x, 2, QRT_MAX_RANK, error));
    const dim *side = x->shape[x->rank - 1];
    TRY(require_equal(n, x->shape[x->rank - 2], side, "the matrix's sides", error));
    if (!dim_require_at_most(side, dim_constant(g->dims, MAX_SIDE), n->name))
        return FAIL(error, QRT_UNSUPPORTED, "a matrix may have at most %d rows", MAX_SIDE);
    dim_shape shape = shape_of(x);
    shape.rank -= 2;
    set_output(n, 0, x->type, &shape);
    return QRT_OK;
}

static double eliminate(double *m, int64_t side)
{
    double product = 1;
    for (int64_t k = 0; k < side; k++) {
        int64_t pivot = k;
        for (int64_t row = k + 1; row < side; row++)
            if (fabs(m[row * side + k]) > fabs(m[pivot * side + k]))
                pivot = row;
        for (int64_t column = k; column < side; column++) {
            const double held = m[k * side + column];
            m[k * side + column] = m[pivot * side + column];
            m[pivot * side + column] = held;
        }
        const double diagonal = m[k * side + k];
        product *= pivot == k ? diagonal : -diagonal;
        for (int64_t row = k + 1; diagonal != 0 && row < side; row++)
            for (int64_t column = k + 1; column < side; column++)
                m[row * side + column] -= m[row * side + k] / diagonal * m[k * side + column];
    }
    return product;
}

static qrt_status run_det(const kernel_call *call)
{
    const tensor *x = call->inputs;
    const int64_t side = x->shape[x->rank - 1], count = tensor_count(call->outputs);
    double matrix[MAX_SIDE * MAX_SIDE] = {0};
    for (int64_t i = 0; i < count; i++) {
        for (int64_t j = 0; j < side * side; j++)
            matrix[j] = real_at(x, i * side * side + j);
        set_real(call->outputs, i, eliminate(matrix, side));
    }
    return QRT_OK;
}

const op_row op_det = {"Det", 0, 1, 1, 1, NULL, infer_det, run_det};
