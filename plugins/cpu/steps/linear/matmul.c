/* MatMul of two tensors that are known only at run time, through OpenBLAS. The library is loaded
 * when a model first needs it, since loading it takes time and starts threads. */
#include "steps/steps.h"

#include <dlfcn.h>
#include <limits.h>
#include <pthread.h>

enum {
    CBLAS_ROW_MAJOR = 101,
    CBLAS_NO_TRANSPOSE = 111,
    /* OpenBLAS's rounding depends on the shape, so the blocks must not depend on the threads. */
    BLOCK_ROWS = 64,
    BLOCK_DEPTH = 64,
    /* OpenBLAS runs a call of up to this many multiplications on the calling thread, so its
     * process-wide thread count can be left alone. */
    CALL_PRODUCTS = 1 << 18,
    COLUMN_MULTIPLE = 16,
    MAX_CALLERS = 32 /* OpenBLAS has buffers for a limited number of threads */
};

static void (*sgemm)(int order, int transpose_a, int transpose_b, int m, int n, int k, float alpha,
                     const float *a, int a_stride, const float *b, int b_stride, float beta,
                     float *c, int c_stride);

/* OpenBLAS's serial build has no locks, so concurrent calls can share a buffer and corrupt it. */
static bool one_caller_at_a_time;

/* Locked around each call into OpenBLAS. A fork waits for those calls to return, or the child
 * would inherit OpenBLAS's own lock permanently held. */
static pthread_rwlock_t inside = PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;

static void before_fork(void)
{
    pthread_rwlock_wrlock(&inside);
}

static void in_parent(void)
{
    pthread_rwlock_unlock(&inside);
}

static void in_child(void)
{
    inside = (pthread_rwlock_t)PTHREAD_RWLOCK_WRITER_NONRECURSIVE_INITIALIZER_NP;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(before_fork, in_parent, in_child);
}

/* The library stays loaded, because its threads may outlive any model. */
static void load_openblas(void)
{
    void *library = dlopen("libopenblas.so.0", RTLD_NOW | RTLD_LOCAL);
    if (!library)
        return;
    int (*get_parallel)(void);
    *(void **)&get_parallel = dlsym(library, "openblas_get_parallel");
    *(void **)&sgemm = dlsym(library, "cblas_sgemm");
    one_caller_at_a_time = !get_parallel || get_parallel() == 0;
}

typedef struct matmul {
    const qrt_operand *a, *b, *y;
    slot_id a_slot, b_slot, y_slot;
} matmul;

const char *claim_matmul(const qrt_node *node)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    if (node->inputs[0]->rank < 2 || node->inputs[1]->rank < 2)
        return "no kernel for a product with a vector";
    pthread_rwlock_rdlock(&inside);
    pthread_once(&once, load_openblas);
    pthread_rwlock_unlock(&inside);
    return sgemm ? NULL : "OpenBLAS (libopenblas.so.0) is not installed";
}

/* Which matrix of `x` broadcasts to matrix `index` of `y`. */
static size_t matrix_of(const worker *w, const qrt_operand *x, const qrt_operand *y, size_t index)
{
    size_t matrix = 0, inner = 1;
    for (size_t back = 3; back <= x->rank; back++) {
        const size_t length = extent(w, x->dims[x->rank - back]);
        matrix += index % length * inner;
        inner *= length;
        index /= extent(w, y->dims[y->rank - back]);
    }
    return matrix;
}

/* y [rows, n] = a [rows, k] times b [k, n], where no extent is 0. */
static void multiply_block(const float *a, const float *b, float *y, size_t rows, size_t k,
                           size_t n)
{
    const size_t widest = CALL_PRODUCTS / rows / smaller(k, BLOCK_DEPTH);
    const size_t columns = smaller(n, widest - widest % COLUMN_MULTIPLE);
    const size_t depth = CALL_PRODUCTS / rows / columns;
    (one_caller_at_a_time ? pthread_rwlock_wrlock : pthread_rwlock_rdlock)(&inside);
    for (size_t column = 0; column < n; column += columns)
        for (size_t at = 0; at < k; at += depth)
            sgemm(CBLAS_ROW_MAJOR, CBLAS_NO_TRANSPOSE, CBLAS_NO_TRANSPOSE, (int)rows,
                  (int)smaller(n - column, columns), (int)smaller(k - at, depth), 1, a + at, (int)k,
                  b + at * n + column, (int)n, at ? 1.0F : 0.0F, y + column, (int)n);
    pthread_rwlock_unlock(&inside);
}

static void run_matmul(const step *s, worker *w)
{
    const matmul *op = s->data;
    const size_t m = extent(w, op->a->dims[op->a->rank - 2]);
    const size_t k = extent(w, op->a->dims[op->a->rank - 1]);
    const size_t n = extent(w, op->b->dims[op->b->rank - 1]);
    const size_t count = extent(w, op->y->count), blocks = divide_up(m, BLOCK_ROWS);
    if (k > INT_MAX || n > INT_MAX)
        w->problem = "a matrix is too wide for OpenBLAS";
    if (!count || w->problem)
        return;
    w->sharers = smaller(w->threads, MAX_CALLERS);
    const float *a = w->addresses[op->a_slot], *b = w->addresses[op->b_slot];
    for (size_t item; take_item(w, count / (m * n) * blocks, &item);) {
        const size_t matrix = item / blocks, row = item % blocks * BLOCK_ROWS;
        const size_t rows = smaller(m - row, BLOCK_ROWS);
        float *y = (float *)w->addresses[op->y_slot] + (matrix * m + row) * n;
        if (k == 0)
            memset(y, 0, rows * n * sizeof *y);
        else
            multiply_block(a + (matrix_of(w, op->a, op->y, matrix) * m + row) * k,
                           b + matrix_of(w, op->b, op->y, matrix) * k * n, y, rows, k, n);
    }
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
    lower_fp32_step(l, run_matmul, op, "openblas_sgemm");
    return true;
}
