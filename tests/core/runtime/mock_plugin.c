/* A device with its own memory that runs Relu, and MatMul by a constant matrix, and misbehaves as
 * its options say:
 *
 *   run_ms       how long a run takes          fail   "compile", "bind", or a count of good runs
 *   fail_io      a run fails with QRT_IO, not QRT_DEVICE
 *   run_gate, compile_gate   a file to wait for; the same name plus ".reached" is made first
 *   journal      a file that gets a letter for each compile, bind, upload, run and download
 *   only_when_named, signal  present or absent */
#include "qrt/plugin.h"

#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

enum { MAX_BUFFERS = 16 };

typedef struct mock {
    const char *const *options;
    atomic_long runs;
} mock;

typedef struct mock_program {
    mock *device;
    const qrt_partition *partition;
} mock_program;

typedef struct mock_instance {
    mock_program program;
    float *buffers[MAX_BUFFERS];
} mock_instance;

static const char *option(const mock *m, const char *key, const char *absent)
{
    for (const char *const *pair = m->options; *pair; pair += 2)
        if (strcmp(pair[0], key) == 0)
            return pair[1];
    return absent;
}

static void append(const char *path, char letter)
{
    FILE *file = path ? fopen(path, "a") : NULL;
    if (file) {
        fputc(letter, file);
        fclose(file);
    }
}

static void record(const mock *m, char letter)
{
    append(option(m, "journal", NULL), letter);
}

static void pass_gate(const char *gate)
{
    char reached[4096];
    if (!gate)
        return;
    snprintf(reached, sizeof reached, "%s.reached", gate);
    append(reached, '.');
    while (access(gate, F_OK) != 0)
        usleep(1000);
}

static qrt_status fail(qrt_status status, qrt_error *error)
{
    snprintf(error->message, sizeof error->message, "as asked");
    return status;
}

static void ignore_signal(int number)
{
    (void)number;
}

static qrt_status mock_open(size_t index, const char *const *options, qrt_device_info *info,
                            void **device, qrt_error *error)
{
    if (index > 0)
        return fail(QRT_NOT_FOUND, error);
    mock *m = *device = calloc(1, sizeof *m);
    m->options = options;
    info->kind = QRT_KIND_GPU;
    info->full_name = "a mock";
    info->only_when_named = option(m, "only_when_named", NULL) != NULL;
    if (option(m, "signal", NULL))
        signal(SIGINT, ignore_signal);
    return QRT_OK;
}

static const char *mock_claim(void *device, const qrt_node *node)
{
    (void)device;
    bool product = strcmp(node->op, "MatMul") == 0 && node->inputs[1]->constant;
    return product || strcmp(node->op, "Relu") == 0 ? NULL : "not one of the mock's ops";
}

static atomic_int compiles;

/* Like the destructors that a compiler registers during its first build. */
static void crash_if_compiling(void)
{
    if (compiles)
        abort();
}

static qrt_status mock_compile(void *device, const qrt_partition *partition, qrt_team *team,
                               void **program, qrt_error *error)
{
    (void)team;
    record(device, 'c');
    const char *gate = option(device, "compile_gate", NULL);
    if (gate)
        atexit(crash_if_compiling);
    compiles++;
    pass_gate(gate);
    compiles--;
    if (strcmp(option(device, "fail", ""), "compile") == 0 || partition->buffer_count > MAX_BUFFERS)
        return fail(QRT_DEVICE, error);
    mock_program *p = *program = malloc(sizeof *p);
    *p = (mock_program){device, partition};
    return QRT_OK;
}

static qrt_status mock_bind(void *program, const int64_t *capacity, size_t threads, void **instance,
                            qrt_error *error)
{
    (void)threads;
    const mock_program *p = program;
    record(p->device, 'b');
    if (strcmp(option(p->device, "fail", ""), "bind") == 0)
        return fail(QRT_NO_MEMORY, error);
    mock_instance *self = *instance = calloc(1, sizeof *self);
    self->program = *p;
    const qrt_partition *partition = p->partition;
    for (size_t i = partition->input_count + partition->output_count; i < partition->buffer_count;
         i++)
        self->buffers[i] =
            calloc((size_t)capacity[partition->buffers[i]->count] + 1, sizeof(float));
    return QRT_OK;
}

static void mock_release_instance(void *instance)
{
    mock_instance *self = instance;
    for (size_t i = 0; i < MAX_BUFFERS; i++)
        free(self->buffers[i]);
    free(self);
}

static float *address(qrt_memory memory)
{
    return (float *)((char *)memory.handle + memory.offset);
}

static float *data_of(const mock_instance *self, const qrt_run *run, const qrt_operand *operand)
{
    float *inner = self->buffers[operand->buffer];
    return inner ? inner : address(run->memory[operand->buffer]);
}

static void run_node(const mock_instance *self, const qrt_run *run, const qrt_node *node)
{
    const float *x = data_of(self, run, node->inputs[0]);
    float *y = data_of(self, run, node->outputs[0]);
    const qrt_operand *w = qrt_node_input(node, 1);
    for (int64_t i = 0; i < run->extents[node->outputs[0]->count]; i++) {
        y[i] = !w && x[i] > 0 ? x[i] : 0;
        for (int64_t k = 0; w && k < w->shape[0]; k++)
            y[i] += x[i / w->shape[1] * w->shape[0] + k] *
                    ((const float *)w->constant)[k * w->shape[1] + i % w->shape[1]];
    }
}

static qrt_status mock_run(void *instance, const qrt_run *run, qrt_error *error)
{
    const mock_instance *self = instance;
    mock *m = self->program.device;
    record(m, 'r');
    pass_gate(option(m, "run_gate", NULL));
    usleep(1000 * (useconds_t)strtol(option(m, "run_ms", "0"), NULL, 10));
    if (run->cancelled(run))
        return QRT_CANCELLED;
    if (m->runs++ >= strtol(option(m, "fail", "1000000"), NULL, 10))
        return fail(*option(m, "fail_io", "") ? QRT_IO : QRT_DEVICE, error);
    for (size_t i = 0; i < self->program.partition->node_count; i++)
        run_node(self, run, self->program.partition->nodes[i]);
    return QRT_OK;
}

static qrt_status mock_alloc(void *device, size_t size, void **handle, qrt_error *error)
{
    (void)device;
    *handle = calloc(1, size);
    return *handle ? QRT_OK : fail(QRT_NO_MEMORY, error);
}

static void mock_free(void *device, void *handle)
{
    (void)device;
    free(handle);
}

static qrt_status mock_upload(void *instance, qrt_memory to, const void *from, size_t size,
                              qrt_error *error)
{
    (void)error;
    record(((mock_instance *)instance)->program.device, 'u');
    memcpy(address(to), from, size);
    return QRT_OK;
}

static qrt_status mock_download(void *instance, void *to, qrt_memory from, size_t size,
                                qrt_error *error)
{
    (void)error;
    record(((mock_instance *)instance)->program.device, 'd');
    memcpy(to, address(from), size);
    return QRT_OK;
}

static qrt_status mock_wait(void *instance, qrt_error *error)
{
    (void)instance;
    (void)error;
    return QRT_OK;
}

#ifndef MOCK_ABI
#define MOCK_ABI QRT_PLUGIN_ABI
#endif

const qrt_plugin *qrt_plugin_entry(const qrt_host *host)
{
    (void)host;
    static const qrt_plugin table = {
        .size = sizeof table,
        .abi = MOCK_ABI,
        .name = "MOCK",
        .open = mock_open,
        .close = free,
        .claim = mock_claim,
        .compile = mock_compile,
        .bind = mock_bind,
        .run = mock_run,
        .release_program = free,
        .release_instance = mock_release_instance,
        .alloc = mock_alloc,
        .free = mock_free,
        .upload = mock_upload,
        .download = mock_download,
        .wait = mock_wait,
    };
    return &table;
}
