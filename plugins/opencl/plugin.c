/* The OPENCL plugin's table. Each call enters the exit gate (driver/gate.h) before using a driver.
 *
 *     plugin -> instance -> program -> ops/ -> device -> driver/ -> kernels/ */
#include "driver/gate.h"
#include "instance.h"
#include "ops/ops.h"

static qrt_status open_device(size_t index, const char *const *options, qrt_device_info *info,
                              void **opened, qrt_error *error)
{
    if (options && options[0])
        return FAIL(error, QRT_INVALID, "unknown option \"%s\": OPENCL takes none", options[0]);
    device *d = NULL;
    TRY(gate_enter(error));
    TRY(gate_leave(device_open(index, info, &d, error)));
    *opened = d;
    return QRT_OK;
}

static void close_device(void *d)
{
    if (gate_enter(NULL) != QRT_OK)
        return;
    device_close(d);
    gate_leave(QRT_OK);
}

static const char *claim(void *d, const qrt_node *node)
{
    if (gate_enter(NULL) != QRT_OK)
        return "the process is exiting";
    const op *row = NULL;
    const char *reason = op_claim(((device *)d)->hardware, node, &row);
    gate_leave(QRT_OK);
    return reason;
}

static qrt_status compile(void *d, const qrt_partition *partition, qrt_team *team, void **compiled,
                          qrt_error *error)
{
    (void)team;
    program *p = NULL;
    TRY(gate_enter(error));
    TRY(gate_leave(program_compile(d, partition, &p, error)));
    *compiled = p;
    return QRT_OK;
}

static qrt_status bind_instance(void *p, const int64_t *capacity, size_t threads, void **bound,
                                qrt_error *error)
{
    (void)threads;
    instance *in = NULL;
    TRY(gate_enter(error));
    TRY(gate_leave(instance_bind(p, capacity, &in, error)));
    *bound = in;
    return QRT_OK;
}

static qrt_status run_instance(void *in, const qrt_run *run, qrt_error *error)
{
    return instance_run(in, run, error);
}

static void release_program(void *p)
{
    if (gate_enter(NULL) != QRT_OK)
        return;
    program_release(p);
    gate_leave(QRT_OK);
}

static void release_instance(void *in)
{
    qrt_error ignored;
    instance_wait(in, &ignored);
    if (gate_enter(NULL) != QRT_OK)
        return;
    instance_release(in);
    gate_leave(QRT_OK);
}

static qrt_status alloc_buffer(void *d, size_t bytes, void **handle, qrt_error *error)
{
    hardware *h = ((device *)d)->hardware;
    cl_mem buffer = NULL;
    TRY(gate_enter(error));
    qrt_status status = hardware_connect(h, error);
    if (status == QRT_OK)
        status = buffer_create(h, NULL, bytes, &buffer, error);
    *handle = buffer;
    return gate_leave(status);
}

static void free_buffer(void *d, void *handle)
{
    (void)d;
    if (gate_enter(NULL) != QRT_OK)
        return;
    buffer_release(handle);
    gate_leave(QRT_OK);
}

static qrt_status upload(void *in, qrt_memory to, const void *from, size_t bytes, qrt_error *error)
{
    return instance_upload(in, to, from, bytes, error);
}

static qrt_status download(void *in, void *to, qrt_memory from, size_t bytes, qrt_error *error)
{
    return instance_download(in, to, from, bytes, error);
}

static qrt_status wait_for_instance(void *in, qrt_error *error)
{
    return instance_wait(in, error);
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *services)
{
    static const qrt_plugin table = {
        .size = sizeof table,
        .abi = QRT_PLUGIN_ABI,
        .name = "OPENCL",
        .open = open_device,
        .close = close_device,
        .claim = claim,
        .compile = compile,
        .bind = bind_instance,
        .run = run_instance,
        .release_program = release_program,
        .release_instance = release_instance,
        .alloc = alloc_buffer,
        .free = free_buffer,
        .upload = upload,
        .download = download,
        .wait = wait_for_instance,
        .reads_weights = true,
    };
    host = services;
    return &table;
}
