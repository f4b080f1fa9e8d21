/* CLBlast is asked for the transposed product, y' = b' a', in column-major terms. Its main kernel
 * then reads the weights `b` in place, and rearranges only the smaller `a`. */
#include "driver/blas.h"

#include "driver/gate.h"

#include <clblast_c.h>
#include <dlfcn.h>
#include <pthread.h>

#define LIBRARY "libclblast.so.1"

static pthread_once_t loading = PTHREAD_ONCE_INIT;
static qrt_error problem;
static __typeof__(CLBlastSgemmWithTempBuffer) *multiply;
static __typeof__(CLBlastSgemmStridedBatched) *multiply_batch;
static __typeof__(CLBlastSGemmTempBufferSize) *measure_workspace;

static void open_library(void)
{
    gate_watch watch;
    gate_watch_begin(&watch);
    void *library = dlopen(LIBRARY, RTLD_NOW | RTLD_LOCAL);
    gate_watch_end(&watch);
    if (!library) {
        describe_error(&problem, "FP32 products on OpenCL need CLBlast: %s", dlerror());
        return;
    }
    multiply = dlsym(library, "CLBlastSgemmWithTempBuffer");
    multiply_batch = dlsym(library, "CLBlastSgemmStridedBatched");
    measure_workspace = dlsym(library, "CLBlastSGemmTempBufferSize");
    if (!multiply || !multiply_batch || !measure_workspace)
        describe_error(&problem,
                       "FP32 products on OpenCL need CLBlast 1.5 or later; " LIBRARY " is older");
}

static void load(void)
{
    open_library();
    if (problem.message[0])
        host->log(QRT_LOG_WARNING, problem.message);
}

const char *blas_load(void)
{
    pthread_once(&loading, load);
    return problem.message[0] ? problem.message : NULL;
}

qrt_status blas_workspace(cl_command_queue queue, const blas_product *largest, size_t *bytes,
                          qrt_error *error)
{
    /* CLBlast copies an operand that has an offset, so any offset gives the worst case. */
    const size_t some_offset = 1;
    return check_cl(measure_workspace(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                                      largest->columns, largest->rows, largest->depth, 0,
                                      largest->columns, some_offset, largest->depth, some_offset,
                                      largest->columns, &queue, bytes),
                    "size CLBlast's workspace", error);
}

qrt_status blas_multiply(cl_command_queue queue, const blas_product *p, cl_mem workspace,
                         cl_event *event, qrt_error *error)
{
    const CLBlastStatusCode result =
        p->batch > 1 ? multiply_batch(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                                      p->columns, p->rows, p->depth, 1.0F, p->b.buffer, p->b.offset,
                                      p->columns, p->b_stride, p->a.buffer, p->a.offset, p->depth,
                                      p->a_stride, 0.0F, p->y.buffer, p->y.offset, p->columns,
                                      p->rows * p->columns, p->batch, &queue, event)
                     : multiply(CLBlastLayoutColMajor, CLBlastTransposeNo, CLBlastTransposeNo,
                                p->columns, p->rows, p->depth, 1.0F, p->b.buffer, p->b.offset,
                                p->columns, p->a.buffer, p->a.offset, p->depth, 0.0F, p->y.buffer,
                                p->y.offset, p->columns, &queue, event, workspace);
    return check_cl(result, "multiply with CLBlast", error);
}

qrt_status blas_prepare(const hardware *h, bool batched, qrt_error *error)
{
    static const float zeros[2];
    TRY(gate_check(error));
    blas_product tiny = {
        .rows = 1, .depth = 1, .columns = 1, .batch = batched ? COUNT_OF(zeros) : 1};
    cl_command_queue queue = NULL;
    qrt_status status = queue_create(h, &queue, error);
    if (status == QRT_OK)
        status = buffer_create(h, zeros, sizeof zeros, &tiny.a.buffer, error);
    if (status == QRT_OK)
        status = buffer_create(h, NULL, sizeof zeros, &tiny.y.buffer, error);
    tiny.b = tiny.a;
    if (status == QRT_OK)
        status = blas_multiply(queue, &tiny, NULL, NULL, error);
    queue_release(queue);
    buffer_release(tiny.a.buffer);
    buffer_release(tiny.y.buffer);
    return status;
}
