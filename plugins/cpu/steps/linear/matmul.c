/* MatMul of two tensors that are known only at run time.
 *
 * A work item is a block of rows and a strip of columns of one product. The left matrix is read in
 * place. So is the right one, unless enough rows share it to repay copying its strip into dense,
 * aligned rows. */
#include "kernels/tensors.h"
#include "steps/steps.h"
#include "steps/tensor/walk.h"

enum {
    BLOCK_ROWS = 24 * TILE_ROWS,
    BLOCK_DEPTH = 128, /* so that a block of the strip stays in the L1 cache */
    LEAST_ROWS_TO_COPY = 3 * TILE_ROWS,
    PRODUCTS_PER_BYTE = 8 /* as many take about as long as moving one byte */
};

typedef struct matmul {
    const qrt_operand *a, *b, *y;
    slot_id a_slot, b_slot, y_slot;
} matmul;

/* The extents of one run. The walks map each matrix of the result to those of the operands. */
typedef struct product {
    size_t rows, depth, columns;
    walk a, b;
} product;

/* A vector is a matrix of one row on the left, and of one column on the right. */
static void measure(const matmul *op, const worker *w, product *p)
{
    const qrt_operand *operands[] = {op->a, op->b};
    p->rows = op->a->rank > 1 ? extent(w, op->a->dims[op->a->rank - 2]) : 1;
    p->depth = extent(w, op->a->dims[op->a->rank - 1]);
    p->columns = op->b->rank > 1 ? extent(w, op->b->dims[op->b->rank - 1]) : 1;
    qrt_operand batch = *op->y;
    batch.rank -= (op->a->rank > 1) + (op->b->rank > 1);
    for (size_t i = 0; i < 2; i++) {
        qrt_operand own = *operands[i];
        own.rank -= smaller(own.rank, 2);
        broadcast_walk(i ? &p->b : &p->a, &own, &batch, w);
    }
}

static void multiply_strip(const worker *w, matrix a, matrix b, float *y, size_t y_stride)
{
    const bool copies = a.rows >= LEAST_ROWS_TO_COPY && b.stride > STRIP_COLUMNS;
    for (size_t done = 0; done < b.rows; done += BLOCK_DEPTH) {
        const size_t depth = smaller(b.rows - done, BLOCK_DEPTH);
        matrix block = {b.x + done * b.stride, depth, b.columns, b.stride};
        if (copies) {
            float *copy = w->scratch;
            for (size_t k = 0; k < depth; k++)
                memcpy(copy + k * STRIP_COLUMNS, block.x + k * b.stride, b.columns * sizeof *copy);
            block = (matrix){copy, depth, b.columns, STRIP_COLUMNS};
        }
        w->kernels->tensors->multiply((matrix){a.x + done, a.rows, depth, a.stride}, block,
                                      done > 0, y, y_stride);
    }
}

static void multiply_item(const matmul *op, const worker *w, const product *p, size_t index,
                          size_t row, size_t column)
{
    const size_t rows = smaller(p->rows - row, BLOCK_ROWS);
    const size_t columns = smaller(p->columns - column, STRIP_COLUMNS);
    float *y = (float *)w->addresses[op->y_slot] + (index * p->rows + row) * p->columns + column;
    if (!p->depth) {
        for (size_t r = 0; r < rows; r++)
            memset(y + r * p->columns, 0, columns * sizeof *y);
        return;
    }
    const float *a = w->addresses[op->a_slot], *b = w->addresses[op->b_slot];
    const matrix left = {a + (locate(&p->a, index) * p->rows + row) * p->depth, rows, p->depth,
                         p->depth};
    b += locate(&p->b, index) * p->depth * p->columns + column;
    if (op->b->rank == 1 || fixed_width(op->b) == 1)
        w->kernels->tensors->multiply_vector(left, b, y);
    else
        multiply_strip(w, left, (matrix){b, p->depth, columns, p->columns}, y, p->columns);
}

static void run_matmul(const step *s, worker *w)
{
    const matmul *op = s->data;
    const size_t count = extent(w, op->y->count);
    if (!count)
        return;
    product p;
    measure(op, w, &p);
    const size_t blocks = divide_up(p.rows, BLOCK_ROWS),
                 strips = divide_up(p.columns, STRIP_COLUMNS);
    const size_t items = count / (p.rows * p.columns) * blocks * strips;
    const size_t item_bytes =
        count / items * (sizeof(float) + p.depth / PRODUCTS_PER_BYTE) + p.depth;
    for (size_t item, end; take_span(w, items, item_bytes, &item, &end);)
        for (; item < end; item++)
            multiply_item(op, w, &p, item / (blocks * strips), item / strips % blocks * BLOCK_ROWS,
                          item % strips * STRIP_COLUMNS);
}

static size_t strip_bytes(const step *s, const kernel_set *kernels, const int64_t *capacity)
{
    (void)s;
    (void)kernels;
    (void)capacity;
    return BLOCK_DEPTH * STRIP_COLUMNS * sizeof(float);
}

bool lower_matmul(lowering *l, const qrt_node *node)
{
    matmul *op = lower_alloc(l, sizeof *op);
    if (!op)
        return false;
    *op = (matmul){.a = node->inputs[0], .b = node->inputs[1], .y = node->outputs[0]};
    op->a_slot = lower_values(l, op->a);
    op->b_slot = lower_values(l, op->b);
    op->y_slot = lower_values(l, op->y);
    lower_step(l, (step){.run = run_matmul,
                         .scratch_bytes = strip_bytes,
                         .data = op,
                         .node_count = 1,
                         .kernel = "matmul",
                         .precision = "fp32"});
    return true;
}
