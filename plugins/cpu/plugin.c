#include "program.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

static const qrt_host *_Atomic the_host;

qrt_status report(qrt_error *error, qrt_status status, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
    return status;
}

static qrt_status device_open(size_t index, const char *const *options, qrt_device_info *info,
                              void **opened, qrt_error *error)
{
    if (index > 0)
        return report(error, QRT_NOT_FOUND, "there is only one CPU device");
    if (options && options[0])
        return report(error, QRT_INVALID, "the CPU plugin has no option \"%s\"", options[0]);
    isa chosen;
    const char *cap = getenv("QRT_CPU_ISA");
    if (!isa_choose(cap, &chosen))
        return report(error, QRT_INVALID, "QRT_CPU_ISA is \"%s\"; expected " ISA_CHOICES, cap);

    const qrt_host *host = the_host;
    device *d = host->alloc(sizeof *d);
    if (!d)
        return report(error, QRT_NO_MEMORY, "out of memory while opening the CPU");
    *d = (device){.host = host, .isa = chosen};
    processor_name(d->name, sizeof d->name);
    snprintf(d->fingerprint, sizeof d->fingerprint, "%.63s/%s/" QRT_VERSION, d->name, chosen.name);

    info->kind = QRT_KIND_CPU;
    info->full_name = d->name;
    info->isa = chosen.name;
    info->precisions = "fp32 int8";
    info->fingerprint = d->fingerprint;
    *opened = d;
    return QRT_OK;
}

static void device_close(void *opened)
{
    const device *d = opened;
    d->host->free(opened);
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *host)
{
    static const qrt_plugin plugin = {
        .size = sizeof plugin,
        .abi = QRT_PLUGIN_ABI,
        .name = "CPU",
        .open = device_open,
        .close = device_close,
        .claim = claim_node,
        .compile = program_compile,
        .bind = instance_bind,
        .run = instance_run,
        .release_program = program_release,
        .release_instance = instance_release,
        .reads_weights = true,
    };
    the_host = host;
    return &plugin;
}
