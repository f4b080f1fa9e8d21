/* The CPU plugin, dressed as a device with its own memory: its handles are not addresses of data.
 *
 *   declines   what to leave to others, separated by spaces: an op, or "/" and part of a name
 *   fail       a count of good runs
 *   journal    a file that gets a letter for each bind, allocation, upload, run and download */
#include "qrt/plugin.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

enum { MAX_BOUNDARY = 64 };

static const qrt_plugin *cpu;

typedef struct remote {
    void *device;
    const char *declines, *journal;
    long good_runs;
} remote;

/* A program or an instance. */
typedef struct wrapped {
    remote *remote;
    void *inner;
    size_t boundary;
} wrapped;

static void record(const remote *r, char letter)
{
    FILE *file = r->journal ? fopen(r->journal, "a") : NULL;
    if (file) {
        fputc(letter, file);
        fclose(file);
    }
}

static qrt_status remote_open(size_t index, const char *const *options, qrt_device_info *info,
                              void **device, qrt_error *error)
{
    remote r = {.declines = "", .good_runs = -1};
    for (; *options; options += 2) {
        if (strcmp(options[0], "declines") == 0)
            r.declines = options[1];
        else if (strcmp(options[0], "journal") == 0)
            r.journal = options[1];
        else
            r.good_runs = strtol(options[1], NULL, 10);
    }
    qrt_status status = cpu->open(index, options, info, &r.device, error);
    if (status == QRT_OK)
        *(remote *)(*device = malloc(sizeof r)) = r;
    return status;
}

static void remote_close(void *device)
{
    cpu->close(((remote *)device)->device);
    free(device);
}

static const char *remote_claim(void *device, const qrt_node *node)
{
    const remote *r = device;
    char part[64];
    int used = 0;
    for (const char *rest = r->declines; sscanf(rest, "%63s%n", part, &used) == 1; rest += used)
        if (strcmp(node->op, part) == 0 || (part[0] == '/' && strstr(node->name, part + 1)))
            return "as asked";
    return cpu->claim(r->device, node);
}

static qrt_status wrap(qrt_status status, const wrapped *content, void **result)
{
    if (status == QRT_OK)
        *(wrapped *)(*result = malloc(sizeof *content)) = *content;
    return status;
}

static qrt_status remote_compile(void *device, const qrt_partition *partition, qrt_team *team,
                                 void **program, qrt_error *error)
{
    wrapped p = {device, NULL, partition->input_count + partition->output_count};
    return wrap(cpu->compile(p.remote->device, partition, team, &p.inner, error), &p, program);
}

static qrt_status remote_bind(void *program, const int64_t *capacity, size_t threads,
                              void **instance, qrt_error *error)
{
    wrapped self = *(wrapped *)program;
    record(self.remote, 'b');
    return wrap(cpu->bind(self.inner, capacity, threads, &self.inner, error), &self, instance);
}

static void remote_release_program(void *program)
{
    cpu->release_program(((wrapped *)program)->inner);
    free(program);
}

static void remote_release_instance(void *instance)
{
    cpu->release_instance(((wrapped *)instance)->inner);
    free(instance);
}

static char *address(qrt_memory memory)
{
    return *(char **)memory.handle + memory.offset;
}

static bool never_cancelled(const qrt_run *run)
{
    (void)run;
    return false;
}

static qrt_status remote_run(void *instance, const qrt_run *run, qrt_error *error)
{
    const wrapped *self = instance;
    record(self->remote, 'r');
    if (self->remote->good_runs-- == 0 || self->boundary > MAX_BOUNDARY) {
        snprintf(error->message, sizeof error->message, "as asked");
        return QRT_DEVICE;
    }
    qrt_memory memory[MAX_BOUNDARY];
    for (size_t i = 0; i < self->boundary; i++)
        memory[i] = (qrt_memory){address(run->memory[i]), 0};
    qrt_run local = *run;
    local.memory = memory;
    local.cancelled = never_cancelled;
    return cpu->run(self->inner, &local, error);
}

/* Full of NaNs, so that reading what nothing has written shows. */
static qrt_status remote_alloc(void *device, size_t size, void **handle, qrt_error *error)
{
    (void)error;
    record(device, 'a');
    void **box = *handle = malloc(sizeof *box);
    *box = memset(malloc(size), 0xFF, size);
    return QRT_OK;
}

static void remote_free(void *device, void *handle)
{
    (void)device;
    free(*(void **)handle);
    free(handle);
}

static qrt_status remote_upload(void *instance, qrt_memory to, const void *from, size_t size,
                                qrt_error *error)
{
    (void)error;
    record(((wrapped *)instance)->remote, 'u');
    memcpy(address(to), from, size);
    return QRT_OK;
}

static qrt_status remote_download(void *instance, void *to, qrt_memory from, size_t size,
                                  qrt_error *error)
{
    (void)error;
    record(((wrapped *)instance)->remote, 'd');
    memcpy(to, address(from), size);
    return QRT_OK;
}

static qrt_status remote_wait(void *instance, qrt_error *error)
{
    (void)instance;
    (void)error;
    return QRT_OK;
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *host)
{
    static const qrt_plugin table = {
        .size = sizeof table,
        .abi = QRT_PLUGIN_ABI,
        .name = "REMOTE",
        .open = remote_open,
        .close = remote_close,
        .claim = remote_claim,
        .compile = remote_compile,
        .bind = remote_bind,
        .run = remote_run,
        .release_program = remote_release_program,
        .release_instance = remote_release_instance,
        .alloc = remote_alloc,
        .free = remote_free,
        .upload = remote_upload,
        .download = remote_download,
        .wait = remote_wait,
    };
    void *library = dlopen(CPU_PLUGIN, RTLD_NOW);
    const qrt_plugin *(*entry)(const qrt_host *) = NULL;
    *(void **)&entry = library ? dlsym(library, "qrt_plugin_entry") : NULL;
    cpu = entry ? entry(host) : NULL;
    return cpu ? &table : NULL;
}
