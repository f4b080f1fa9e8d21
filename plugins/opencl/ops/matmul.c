/* MatMul, with NumPy's rules for vectors and for broadcasting, by CLBlast. */
#include "ops/ops.h"
#include "ops/walk.h"

enum { A, B };
enum { MATRIX_RANK = 2 };

static const char *claim(const qrt_node *node)
{
    return all_inputs_float(node) ? blas_load() : "MatMul must be float32";
}

static qrt_status prepare(preparation *p, step *s)
{
    s->kernel = "clblast_sgemm";
    if (s->node->inputs[B]->rank > MATRIX_RANK)
        TRY(device_require_blas(p->device, true, p->error));
    return device_require_blas(p->device, false, p->error);
}

/* Maps each matrix of the result to the offsets of its two operand matrices. */
static index_space batch_of(const dispatch *d, const qrt_node *node)
{
    const size_t rank = larger(larger(node->inputs[A]->rank, node->inputs[B]->rank), MATRIX_RANK);
    walk w = {.rank = rank - MATRIX_RANK};
    for (size_t axis = 0; axis < w.rank; axis++)
        w.extents[axis] = extent_of(d, node->outputs[0], axis);
    broadcast_strides(d, node->inputs[A], rank, w.strides[A]);
    broadcast_strides(d, node->inputs[B], rank, w.strides[B]);
    return walk_space(&w);
}

/* Returns the first CLBlast call, which covers the innermost batch axis. */
static blas_product first_product(const dispatch *d, const step *s, const index_space *batch)
{
    const qrt_operand *a = s->node->inputs[A];
    const qrt_operand *b = s->node->inputs[B];
    blas_product p = {.rows = a->rank < MATRIX_RANK ? 1 : extent_of(d, a, a->rank - MATRIX_RANK),
                      .depth = extent_of(d, a, a->rank - 1),
                      .columns = b->rank < MATRIX_RANK ? 1 : extent_of(d, b, b->rank - 1),
                      .a = input_at(d, s, A),
                      .b = input_at(d, s, B),
                      .y = output_at(d, s, 0),
                      .batch = batch->rank > 0 ? batch->extents[0] : 1,
                      .a_stride = batch->strides[0][A],
                      .b_stride = batch->strides[0][B]};
    /* Matrices of `a` that share one `b` are merged into one taller matrix. */
    if (p.b_stride == 0) {
        p.rows *= p.batch;
        p.batch = 1;
    }
    return p;
}

static qrt_status fill_with_zeros(dispatch *d, location y, size_t count)
{
    const float zero = 0.0F;
    return check_cl(clEnqueueFillBuffer(d->queue, y.buffer, &zero, sizeof zero,
                                        y.offset * sizeof zero, count * sizeof zero, 0, NULL,
                                        next_event(d)),
                    "fill a buffer", d->error);
}

static qrt_status enqueue(dispatch *d, const step *s)
{
    const index_space batch = batch_of(d, s->node);
    const blas_product first = first_product(d, s, &batch);
    const size_t count = count_of(d, s->node->outputs[0]);
    if (first.depth == 0)
        return fill_with_zeros(d, first.y, count);

    const size_t call_count = first.batch * first.rows * first.columns;
    for (size_t call = 0; call * call_count < count; call++) {
        blas_product p = first;
        p.y.offset += call * call_count;
        for (size_t axis = 1, rest = call; axis < batch.rank; rest /= batch.extents[axis++]) {
            p.a.offset += rest % batch.extents[axis] * batch.strides[axis][A];
            p.b.offset += rest % batch.extents[axis] * batch.strides[axis][B];
        }
        TRY(blas_multiply(d->queue, &p, NULL, next_event(d), d->error));
    }
    return QRT_OK;
}

const op matmul_ops[] = {{.name = "MatMul", claim, prepare, enqueue}, {0}};
