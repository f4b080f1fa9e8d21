#include "instance.h"

#include "driver/gate.h"
#include "storage.h"

#define NANOSECOND 1e-9

struct instance {
    const program *program;
    cl_command_queue queue;
    bool pending; /* work is enqueued; the exit gate is held until the next wait */
    cl_kernel handles[KERNEL_COUNT];
    storage storage;
    qrt_memory *places; /* of each buffer, then of each step's scratch */
    cl_mem workspace;
    cl_mem fault;       /* NULL unless the program reports faults */
    cl_uint fault_code; /* the host's copy of `fault`, valid after a wait */
    cl_event *events;   /* for profiling: each step's last event, then the run's first */
};

static const cl_uint no_fault = 0;

/* ---- Binding ---- */

static size_t outer_buffers(const qrt_partition *partition)
{
    return partition->input_count + partition->output_count;
}

/* Fills `blocks` with the intermediate buffers and then each step's scratch, in `places` order. */
static qrt_status measure(const instance *in, const int64_t *capacity, qrt_block *blocks,
                          size_t *workspace_bytes, qrt_error *error)
{
    const qrt_partition *partition = in->program->partition;
    for (size_t i = outer_buffers(partition); i < partition->buffer_count; i++) {
        const qrt_buffer *buffer = partition->buffers[i];
        *blocks++ = (qrt_block){.bytes = buffer->element_bytes * capacity[buffer->count],
                                .first = buffer->first_node,
                                .last = buffer->last_node};
    }
    const dispatch largest = {.queue = in->queue, .extents = capacity, .error = error};
    for (size_t i = 0; i < partition->node_count; i++) {
        const step *s = &in->program->steps[i];
        step_needs needs = {0};
        if (s->op->measure)
            TRY(s->op->measure(&largest, s, &needs));
        *blocks++ =
            (qrt_block){.bytes = needs.scratch, .first = i, .last = larger(i, s->scratch_until)};
        *workspace_bytes = larger(*workspace_bytes, needs.workspace);
    }
    return QRT_OK;
}

static qrt_status allocate_memory(instance *in, const int64_t *capacity, qrt_error *error)
{
    const qrt_partition *partition = in->program->partition;
    const hardware *h = in->program->device->hardware;
    const size_t outer = outer_buffers(partition);
    const size_t count = partition->buffer_count - outer + partition->node_count;
    qrt_block *blocks = allocate_zeroed(count, sizeof *blocks);
    if (!blocks)
        return out_of_memory(error);

    size_t workspace_bytes = 0;
    qrt_status status = measure(in, capacity, blocks, &workspace_bytes, error);
    if (status == QRT_OK)
        status = storage_create(&in->storage, h, blocks, count, in->places + outer, error);
    if (status == QRT_OK && workspace_bytes > 0)
        status = buffer_create(h, NULL, workspace_bytes, &in->workspace, error);
    host->free(blocks);
    return status;
}

static qrt_status clear_fault(instance *in, qrt_error *error)
{
    in->fault_code = no_fault;
    return check_cl(clEnqueueWriteBuffer(in->queue, in->fault, CL_TRUE, 0, sizeof no_fault,
                                         &no_fault, 0, NULL, NULL),
                    "copy to the device", error);
}

static qrt_status create_resources(instance *in, const int64_t *capacity, qrt_error *error)
{
    const program *p = in->program;
    const size_t steps = p->partition->node_count;
    in->places = allocate_zeroed(p->partition->buffer_count + steps, sizeof *in->places);
    in->events = allocate_zeroed(steps + 1, sizeof(cl_event));
    if (!in->places || !in->events)
        return out_of_memory(error);

    TRY(queue_create(p->device->hardware, &in->queue, error));
    for (size_t id = 0; id < KERNEL_COUNT; id++)
        if (p->kernels[id])
            TRY(kernel_handle(&p->device->kernels[id], &in->handles[id], error));
    if (p->reports_faults) {
        TRY(buffer_create(p->device->hardware, NULL, sizeof no_fault, &in->fault, error));
        TRY(clear_fault(in, error));
    }
    return allocate_memory(in, capacity, error);
}

qrt_status instance_bind(const program *p, const int64_t *capacity, instance **bound,
                         qrt_error *error)
{
    instance *in = allocate_zeroed(1, sizeof *in);
    if (!in)
        return out_of_memory(error);
    in->program = p;
    const qrt_status status = create_resources(in, capacity, error);
    if (status == QRT_OK)
        *bound = in;
    else
        instance_release(in);
    return status;
}

void instance_release(instance *in)
{
    queue_release(in->queue);
    for (size_t id = 0; id < KERNEL_COUNT; id++)
        if (in->handles[id])
            clReleaseKernel(in->handles[id]);
    storage_release(&in->storage);
    buffer_release(in->workspace);
    buffer_release(in->fault);
    host->free(in->places);
    host->free(in->events);
    host->free(in);
}

/* ---- Profiling ---- */

static cl_ulong event_time(cl_event event, cl_profiling_info moment)
{
    cl_ulong time = 0;
    clGetEventProfilingInfo(event, moment, sizeof time, &time, NULL);
    return time;
}

/* CLBlast reports only its last kernel's event, so a step is timed from the end of the previous
 * step to its own end. */
static void fill_profile(const instance *in, qrt_timing *profile)
{
    const size_t steps = in->program->partition->node_count;
    cl_event first = in->events[steps];
    cl_ulong clock = first ? event_time(first, CL_PROFILING_COMMAND_START) : 0;
    for (size_t i = 0; i < steps; i++) {
        const cl_ulong end =
            in->events[i] ? event_time(in->events[i], CL_PROFILING_COMMAND_END) : 0;
        if (end > clock) {
            profile[i].seconds = (double)(end - clock) * NANOSECOND;
            clock = end;
        }
    }
}

static void release_events(instance *in)
{
    for (size_t i = 0; i <= in->program->partition->node_count; i++) {
        if (in->events[i])
            clReleaseEvent(in->events[i]);
        in->events[i] = NULL;
    }
}

/* ---- Running ---- */

static qrt_status begin_work(instance *in, qrt_error *error)
{
    if (!in->pending)
        TRY(gate_enter(error));
    in->pending = true;
    return QRT_OK;
}

static bool has_work(const dispatch *d, const qrt_node *node)
{
    for (size_t i = 0; i < node->output_count; i++)
        if (node->outputs[i] && count_of(d, node->outputs[i]) > 0)
            return true;
    return false;
}

static qrt_status enqueue_steps(instance *in, const qrt_run *run, qrt_error *error)
{
    const qrt_partition *partition = in->program->partition;
    qrt_error cause;
    dispatch d = {.device = in->program->device,
                  .queue = in->queue,
                  .handles = in->handles,
                  .extents = run->extents,
                  .buffers = in->places,
                  .scratch = in->places + partition->buffer_count,
                  .workspace = in->workspace,
                  .fault = in->fault,
                  .first_event = &in->events[partition->node_count],
                  .error = &cause};
    for (size_t i = 0; i < partition->node_count; i++) {
        const step *s = &in->program->steps[i];
        if (run->cancelled && run->cancelled(run))
            return FAIL(error, QRT_CANCELLED, "the request was cancelled");
        d.kernel = s->kernel;
        d.last_event = run->profile ? &in->events[i] : NULL;
        const qrt_status status = has_work(&d, s->node) ? s->op->enqueue(&d, s) : QRT_OK;
        if (status != QRT_OK)
            return FAIL(error, status, "%s: %s", s->node->name, cause.message);
        if (run->profile)
            run->profile[i] = (qrt_timing){d.kernel, s->precision, 0.0};
        if (run->profile && !*d.first_event && in->events[i])
            clRetainEvent(*d.first_event = in->events[i]);
    }
    return QRT_OK;
}

qrt_status instance_run(instance *in, const qrt_run *run, qrt_error *error)
{
    TRY(begin_work(in, error));
    memcpy(in->places, run->memory, outer_buffers(in->program->partition) * sizeof *in->places);
    qrt_status status = enqueue_steps(in, run, error);
    if (status == QRT_OK)
        status = check_cl(run->profile ? clFinish(in->queue) : clFlush(in->queue), "run", error);
    if (status == QRT_OK && run->profile)
        fill_profile(in, run->profile);
    release_events(in);
    return status;
}

qrt_status instance_upload(instance *in, qrt_memory to, const void *from, size_t bytes,
                           qrt_error *error)
{
    if (bytes == 0)
        return QRT_OK;
    TRY(begin_work(in, error));
    return check_cl(
        clEnqueueWriteBuffer(in->queue, to.handle, CL_FALSE, to.offset, bytes, from, 0, NULL, NULL),
        "copy to the device", error);
}

qrt_status instance_download(instance *in, void *to, qrt_memory from, size_t bytes,
                             qrt_error *error)
{
    if (bytes == 0)
        return QRT_OK;
    TRY(begin_work(in, error));
    return check_cl(clEnqueueReadBuffer(in->queue, from.handle, CL_FALSE, from.offset, bytes, to, 0,
                                        NULL, NULL),
                    "copy from the device", error);
}

static qrt_status finish_work(instance *in, qrt_error *error)
{
    const qrt_status asked = instance_download(in, &in->fault_code, (qrt_memory){in->fault, 0},
                                               in->fault ? sizeof in->fault_code : 0, error);
    TRY(check_cl(clFinish(in->queue), "finish the device's work", error));
    TRY(asked);
    if (in->fault_code == no_fault)
        return QRT_OK;

    const qrt_node *node = in->program->steps[in->fault_code - 1].node;
    TRY(clear_fault(in, error));
    return FAIL(error, QRT_INVALID, "%s: an index is out of range", node->name);
}

qrt_status instance_wait(instance *in, qrt_error *error)
{
    if (!in->pending)
        return QRT_OK;
    const qrt_status status = finish_work(in, error);
    in->pending = false;
    return gate_leave(status);
}
