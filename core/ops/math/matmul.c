/* MatMul, MatMulInteger and Gemm. */
#include "core/ops/kernel.h"
#include "core/ops/math/product.h"
#include "core/ops/rule.h"

/* The float types that convert to FP32 exactly. */
#define SINGLE_TYPES (FLOAT_TYPES & ~TYPE_SET(QRT_F64))

/* ---- MatMul ---- */

enum { LEFT_ZERO_POINT = 2, RIGHT_ZERO_POINT };

static qrt_status infer_product(node *n, qrt_type result, qrt_error *error)
{
    const value *a = n->inputs[0], *b = n->inputs[1];
    TRY(require_rank(a, 1, QRT_MAX_RANK, error));
    TRY(require_rank(b, 1, QRT_MAX_RANK, error));
    dim_shape shape = shape_of(a), b_batch = shape_of(b);
    shape.rank = (int)greatest_int(a->rank - 2, 0);
    b_batch.rank = (int)greatest_int(b->rank - 2, 0);
    TRY(require_equal(n, a->shape[a->rank - 1], b->shape[b_batch.rank], "the inner extents",
                      error));
    TRY(broadcast(n, &shape, &b_batch, error));
    if (a->rank > 1)
        shape.dims[shape.rank++] = a->shape[a->rank - 2];
    if (b->rank > 1)
        shape.dims[shape.rank++] = b->shape[b->rank - 1];
    set_output(n, 0, result, &shape);
    return QRT_OK;
}

static qrt_status infer_matmul(graph *g, node *n, qrt_error *error)
{
    (void)g;
    TRY(require_type(n->inputs[0], NUMBER_TYPES, error));
    TRY(require_same_type(n->inputs[1], n->inputs[0], error));
    return infer_product(n, n->inputs[0]->type, error);
}

/* A zero point is one number, or one for each row of the left operand or column of the right. */
static qrt_status infer_matmul_integer(graph *g, node *n, qrt_error *error)
{
    for (int side = 0; side < 2; side++) {
        const value *operand = n->inputs[side], *zeros = node_input(n, LEFT_ZERO_POINT + side);
        TRY(require_type(operand, BYTE_TYPES, error));
        TRY(require_same_type(zeros, operand, error));
        if (!zeros || dim_is(value_count(g, zeros), 1))
            continue;
        if (zeros->rank != 1 || operand->rank < 2)
            return FAIL(error, QRT_UNSUPPORTED, "zero points must be a scalar or a vector");
        TRY(require_equal(n, zeros->shape[0], operand->shape[operand->rank - 2 + side],
                          "the numbers of zero points and channels", error));
    }
    return infer_product(n, QRT_I32, error);
}

typedef struct matmul_context {
    matrix y;
    const tensor *left_zeros, *right_zeros; /* or NULL */
} matmul_context;

static float zero_point_at(const tensor *zeros, int64_t channel)
{
    return (float)integer_at(zeros, zeros->rank == 1 && zeros->shape[0] > 1 ? channel : 0);
}

static void center_left(const product *p, span s, float *elements)
{
    const matmul_context *context = p->context;
    float zero_point = zero_point_at(context->left_zeros, s.row);
    for (int64_t i = 0; i < s.count; i++)
        elements[i] -= zero_point;
}

static void center_right(const product *p, span s, float *elements)
{
    const matmul_context *context = p->context;
    for (int64_t i = 0; i < s.count; i++)
        elements[i] -= zero_point_at(context->right_zeros, s.column + i);
}

static void store_sums(const product *p, span s, const double *sums)
{
    const matrix *y = &((const matmul_context *)p->context)->y;
    for (int64_t i = 0; i < s.count; i++)
        set_real(y->elements, matrix_at(y, s.row, s.column + i), sums[i]);
}

/* The product of integers or doubles, which FP32 cannot hold exactly. */
static void multiply_wide(const product *p, const matrix *y)
{
    const tensor *a = p->left.elements, *b = p->right.elements;
    for (int64_t row = 0; row < p->rows; row++)
        for (int64_t column = 0; column < p->columns; column++) {
            double real = 0;
            int64_t whole = 0;
            for (int64_t k = 0; k < p->depth; k++) {
                int64_t i = matrix_at(&p->left, row, k), j = matrix_at(&p->right, k, column);
                if (a->type == QRT_F64)
                    real += real_at(a, i) * real_at(b, j);
                else
                    whole = wrapping_add(whole, wrapping_mul(integer_at(a, i), integer_at(b, j)));
            }
            if (a->type == QRT_F64)
                set_real(y->elements, matrix_at(y, row, column), real);
            else
                set_integer(y->elements, matrix_at(y, row, column), whole);
        }
}

static qrt_status run_matmul(const kernel_call *call)
{
    const tensor *a = &call->inputs[0], *b = &call->inputs[1];
    if (tensor_count(call->outputs) == 0)
        return QRT_OK;
    tensor a_batch = *a, b_batch = *b, batch = *call->outputs;
    a_batch.rank = (int)greatest_int(a->rank - 2, 0);
    b_batch.rank = (int)greatest_int(b->rank - 2, 0);
    batch.rank = (int)greatest_int(a_batch.rank, b_batch.rank);
    int64_t rows = a->rank > 1 ? a->shape[a->rank - 2] : 1, depth = a->shape[a->rank - 1];
    int64_t columns = b->rank > 1 ? b->shape[b->rank - 1] : 1;
    matmul_context context = {matrix_of(call->outputs, rows, columns, false),
                              optional_input(call, LEFT_ZERO_POINT),
                              optional_input(call, RIGHT_ZERO_POINT)};
    product p = {.rows = rows,
                 .depth = depth,
                 .columns = columns,
                 .left = matrix_of(a, rows, depth, false),
                 .right = matrix_of(b, depth, columns, false),
                 .context = &context,
                 .adjust_left = context.left_zeros ? center_left : NULL,
                 .adjust_right = context.right_zeros ? center_right : NULL,
                 .store = store_sums};
    walk w = broadcast_walk(&batch, &a_batch, &b_batch, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            p.left.start = walk_at(&w, 0, i) * rows * depth;
            p.right.start = walk_at(&w, 1, i) * depth * columns;
            context.y.start = (w.position + i) * rows * columns;
            if (SINGLE_TYPES & TYPE_SET(a->type) || call->node->op == OP_MATMUL_INTEGER)
                product_run(&p);
            else
                multiply_wide(&p, &context.y);
        }
    return QRT_OK;
}

const op_row op_matmul = {"MatMul", 0, 2, 2, 1, NULL, infer_matmul, run_matmul};
const op_row op_matmul_integer = {
    "MatMulInteger", 0, 2, 4, 1, NULL, infer_matmul_integer, run_matmul,
};

/* ---- Gemm ---- */

static qrt_status infer_gemm(graph *g, node *n, qrt_error *error)
{
    (void)g;
    const value *a = n->inputs[0], *b = n->inputs[1], *c = node_input(n, 2);
    TRY(require_type(a, SINGLE_TYPES, error));
    TRY(require_same_type(b, a, error));
    TRY(require_same_type(c, a, error));
    TRY(require_rank(a, 2, 2, error));
    TRY(require_rank(b, 2, 2, error));
    bool flip_a = node_int(n, "transA", 0), flip_b = node_int(n, "transB", 0);
    TRY(require_equal(n, a->shape[!flip_a], b->shape[flip_b], "the inner extents", error));
    dim_shape shape = {2, {a->shape[flip_a], b->shape[!flip_b]}};
    TRY(require_broadcasts_to(n, c, &shape, error));
    set_output(n, 0, a->type, &shape);
    return QRT_OK;
}

static qrt_status run_gemm(const kernel_call *call)
{
    const node *n = call->node;
    const tensor *a = &call->inputs[0], *c = optional_input(call, 2), *y = call->outputs;
    bool flip_a = node_int(n, "transA", 0), flip_b = node_int(n, "transB", 0);
    int64_t rows = y->shape[0], depth = a->shape[!flip_a], columns = y->shape[1];
    matmul_context result = {.y = matrix_of(y, rows, columns, false)};
    product_run(&(product){.rows = columns ? rows : 0,
                           .depth = depth,
                           .columns = columns,
                           .left = matrix_of(a, rows, depth, flip_a),
                           .right = matrix_of(&call->inputs[1], depth, columns, flip_b),
                           .context = &result,
                           .store = store_sums});
    double alpha = node_float(n, "alpha", 1), beta = node_float(n, "beta", 1);
    walk w = broadcast_walk(y, c, NULL, NULL);
    while (walk_next(&w))
        for (int64_t i = 0; i < w.length; i++) {
            double added = c && beta != 0 ? beta * real_at(c, walk_at(&w, 0, i)) : 0;
            set_real(y, w.position + i, alpha * real_at(y, w.position + i) + added);
        }
    return QRT_OK;
}

const op_row op_gemm = {"Gemm", 0, 2, 3, 1, "alpha beta transA transB", infer_gemm, run_gemm};
