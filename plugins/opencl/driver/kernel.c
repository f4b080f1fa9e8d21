#include "driver/kernel.h"

#include "driver/sources.h"

#include <stdio.h>

/* With vectors of four this gives work-groups of 128, a multiple of every GPU's SIMD width. */
enum { PREFERRED_BANDS = 8 };

/* Keeps both dimensions of the NDRange below 65,535 work-items. Above that PoCL recompiles the
 * kernel, and some GPUs limit the number of work-groups in the second dimension. */
enum { GRID_SIDE = 65534 };

enum { MAX_TENSORS = 10 };

/* The files that a kernel needs besides arguments.h and common.cl. */
enum { USES_DOT = 1, USES_FINISH = 2, USES_WINDOW = 4, USES_PRODUCT = 8 };

static const struct kernel_row {
    const char *name;
    const char *source;
    size_t argument_bytes, tensors;
    unsigned uses;
} rows[KERNEL_COUNT] = {
#define ROW(kernel, count, files)                                                                  \
    {                                                                                              \
#kernel, kernel##_source, sizeof(kernel##_arguments), count, files                         \
    }
#define PRODUCT(name, source, files)                                                               \
    {                                                                                              \
        name, source, sizeof(product_arguments), 8, (files) | USES_FINISH | USES_PRODUCT           \
    }
    [KERNEL_ATTENTION] = ROW(attention, 8, 0),
    [KERNEL_ATTENTION_ROW] = ROW(attention_row, 10, 0),
    [KERNEL_DOT_PROBE] = ROW(dot_probe, 2, USES_DOT),
    [KERNEL_ELEMENTWISE] = ROW(elementwise, 4, 0),
    [KERNEL_EMBEDDING] = ROW(embedding, 5, 0),
    [KERNEL_EPILOGUE] = ROW(epilogue, 3, USES_FINISH),
    [KERNEL_GATHER] = ROW(gather, 4, 0),
    [KERNEL_GEMM_FP32] = PRODUCT("gemm_fp32", gemm_source, USES_WINDOW),
    [KERNEL_GEMM_INT8] = PRODUCT("gemm_int8", gemm_source, USES_WINDOW | USES_DOT),
    [KERNEL_GEMV_FP32] = PRODUCT("gemv_fp32", gemv_source, 0),
    [KERNEL_GEMV_INT8] = PRODUCT("gemv_int8", gemv_source, USES_DOT),
    [KERNEL_LAYER_NORM] = ROW(layer_norm, 4, 0),
    [KERNEL_QUANTIZE] = ROW(quantize, 5, 0),
    [KERNEL_REDUCE] = ROW(reduce, 2, 0),
    [KERNEL_SLIDE] = ROW(slide, 7, USES_FINISH | USES_WINDOW),
    [KERNEL_SOFTMAX] = ROW(softmax, 2, 0),
    [KERNEL_TOP_TOKENS] = ROW(top_tokens, 6, 0),
#undef PRODUCT
#undef ROW
};

bool kernel_uses_dot(kernel_id id)
{
    return rows[id].uses & USES_DOT;
}

static size_t lanes_of(const hardware *h)
{
    return TILE_COLUMNS / h->vector_width;
}

static size_t most_bands(const hardware *h)
{
    size_t bands = PREFERRED_BANDS;
    while (bands * lanes_of(h) > h->largest_group)
        bands /= 2;
    return bands;
}

static const char *dot_options(const hardware *h, dot_kind dot)
{
    /* Some drivers declare the extension's functions only for the newer language. */
    if (dot == DOT_KHR)
        return h->opencl_3 ? " -DDOT_KHR -cl-std=CL3.0" : " -DDOT_KHR";
    return dot == DOT_DP4A ? " -DDOT_DP4A" : " -DDOT_PLAIN";
}

static build_spec spec_for(const hardware *h, kernel_id id, dot_kind dot, size_t bands)
{
    const struct kernel_row *row = &rows[id];
    build_spec r = {.name = row->name,
                    .parts = {arguments_source, common_source,
                              row->uses & USES_DOT ? dot_source : "",
                              row->uses & USES_FINISH ? finish_source : "",
                              row->uses & USES_WINDOW ? window_source : "",
                              row->uses & USES_PRODUCT ? product_source : "", row->source}};
    /* Some compilers print a count of their warnings, hence -w. */
    snprintf(r.options, sizeof r.options, "-w -DNAME=%s -DGROUP_SIZE=%zu -DWIDTH=%zu%s%s",
             row->name, bands * lanes_of(h), h->vector_width,
             kernel_uses_dot(id) ? dot_options(h, dot) : "",
             h->exact_division ? " -cl-fp32-correctly-rounded-divide-sqrt" : "");
    return r;
}

build_spec kernel_spec(const hardware *h, kernel_id id, dot_kind dot)
{
    return spec_for(h, id, dot, most_bands(h));
}

qrt_status kernel_handle(const built_kernel *built, cl_kernel *handle, qrt_error *error)
{
    cl_int result = CL_SUCCESS;
    *handle = clCreateKernel(built->program, rows[built->id].name, &result);
    return check_cl(result, "create a kernel", error);
}

static qrt_status check_fit(const hardware *h, const built_kernel *built, bool *fits,
                            qrt_error *error)
{
    cl_kernel handle = NULL;
    TRY(kernel_handle(built, &handle, error));
    size_t largest_group = 0;
    cl_ulong local_bytes = 0;
    cl_int result = clGetKernelWorkGroupInfo(handle, h->id, CL_KERNEL_WORK_GROUP_SIZE,
                                             sizeof largest_group, &largest_group, NULL);
    if (result == CL_SUCCESS)
        result = clGetKernelWorkGroupInfo(handle, h->id, CL_KERNEL_LOCAL_MEM_SIZE,
                                          sizeof local_bytes, &local_bytes, NULL);
    clReleaseKernel(handle);
    *fits = built->group_size <= largest_group && local_bytes <= h->local_bytes;
    return check_cl(result, "read a kernel's limits", error);
}

/* Launches the kernel with no work. Some drivers finish compiling at the first launch, on their own
 * thread, and that must happen now, inside the exit gate, rather than in the first request. */
static qrt_status warm_up(const hardware *h, const built_kernel *built, qrt_error *error)
{
    static const reduce_arguments largest_arguments;
    _Static_assert(sizeof largest_arguments >= sizeof(product_arguments),
                   "they serve every kernel");
    static const location no_tensors[MAX_TENSORS];
    return kernel_run_alone(h, built, &(kernel_launch){1, &largest_arguments, no_tensors}, error);
}

qrt_status kernel_build(const hardware *h, kernel_id id, dot_kind dot, built_kernel *built,
                        qrt_error *error)
{
    for (size_t bands = most_bands(h); bands > 0; bands /= 2) {
        const build_spec r = spec_for(h, id, dot, bands);
        built_kernel attempt = {.id = id, .group_size = bands * lanes_of(h), .bands = bands};
        TRY(build_program(h, &r, &attempt.program, error));

        bool fits = false;
        qrt_status status = check_fit(h, &attempt, &fits, error);
        if (status == QRT_OK && fits)
            status = warm_up(h, &attempt, error);
        if (status == QRT_OK && fits) {
            *built = attempt;
            return QRT_OK;
        }
        kernel_release(&attempt);
        TRY(status);
    }
    return FAIL(error, QRT_UNSUPPORTED,
                "the kernel %s does not fit the device's work-groups or its local memory",
                rows[id].name);
}

void kernel_release(built_kernel *built)
{
    if (built->program)
        clReleaseProgram(built->program);
    built->program = NULL;
}

static cl_int set_arguments(const struct kernel_row *row, cl_kernel handle,
                            const kernel_launch *launch)
{
    cl_uint slot = 0;
    cl_int result = clSetKernelArg(handle, slot++, row->argument_bytes, launch->arguments);
    for (size_t i = 0; i < row->tensors && result == CL_SUCCESS; i++) {
        const cl_uint offset = launch->tensors[i].offset;
        result = clSetKernelArg(handle, slot++, sizeof(cl_mem), &launch->tensors[i].buffer);
        if (result == CL_SUCCESS)
            result = clSetKernelArg(handle, slot++, sizeof offset, &offset);
    }
    return result;
}

qrt_status kernel_enqueue(const built_kernel *built, cl_kernel handle, cl_command_queue queue,
                          const kernel_launch *launch, cl_event *event, qrt_error *error)
{
    TRY(check_cl(set_arguments(&rows[built->id], handle, launch), "pass arguments", error));
    const size_t groups = larger(launch->groups, 1);
    const size_t height = divide_up(groups, GRID_SIDE / built->group_size);
    const size_t global[] = {divide_up(groups, height) * built->group_size, height};
    const size_t local[] = {built->group_size, 1};
    return check_cl(clEnqueueNDRangeKernel(queue, handle, COUNT_OF(global), NULL, global, local, 0,
                                           NULL, event),
                    "start a kernel", error);
}

qrt_status kernel_run_alone(const hardware *h, const built_kernel *built,
                            const kernel_launch *launch, qrt_error *error)
{
    cl_kernel handle = NULL;
    cl_command_queue queue = NULL;
    TRY(kernel_handle(built, &handle, error));
    qrt_status status = queue_create(h, &queue, error);
    if (status == QRT_OK)
        status = kernel_enqueue(built, handle, queue, launch, NULL, error);
    if (status == QRT_OK)
        status = check_cl(clFinish(queue), "run a kernel", error);
    queue_release(queue);
    clReleaseKernel(handle);
    return status;
}
