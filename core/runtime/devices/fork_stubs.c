#include "core/runtime/devices/loader.h"

#include "core/base/error.h"

/* The stubs ignore every argument but `error`. */
#pragma GCC diagnostic ignored "-Wunused-parameter"
/* NOLINTBEGIN(misc-unused-parameters) */

static const char reason[] = "its driver was loaded before this process was forked, and does not "
                             "work in a child; fork before using the device, or spawn the process";

static qrt_status refuse(void *instance, qrt_error *error)
{
    return FAIL(error, QRT_DEVICE, "%s", reason);
}

static qrt_status refuse_open(size_t index, const char *const *options, qrt_device_info *info,
                              void **device, qrt_error *error)
{
    return refuse(NULL, error);
}

static qrt_status refuse_bind(void *program, const int64_t *capacity, size_t threads,
                              void **instance, qrt_error *error)
{
    return refuse(NULL, error);
}

static qrt_status refuse_run(void *instance, const qrt_run *run, qrt_error *error)
{
    return refuse(NULL, error);
}

static qrt_status refuse_alloc(void *device, size_t bytes, void **handle, qrt_error *error)
{
    return refuse(NULL, error);
}

static qrt_status refuse_upload(void *instance, qrt_memory to, const void *from, size_t bytes,
                                qrt_error *error)
{
    return refuse(NULL, error);
}

static qrt_status refuse_download(void *instance, void *to, qrt_memory from, size_t bytes,
                                  qrt_error *error)
{
    return refuse(NULL, error);
}

static void keep(void *object)
{
}

static void keep_memory(void *device, void *handle)
{
}

/* NOLINTEND(misc-unused-parameters) */

/* `claim` and `compile` need no stubs: a child compiles only on a device that it has opened. */
void install_fork_stubs(qrt_plugin *table)
{
    table->open = refuse_open;
    table->bind = refuse_bind;
    table->run = refuse_run;
    table->alloc = refuse_alloc;
    table->upload = refuse_upload;
    table->download = refuse_download;
    table->wait = refuse;
    table->close = table->release_program = table->release_instance = keep;
    table->free = keep_memory;
}
