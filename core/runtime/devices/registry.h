/* Finds plugins, loads them when they are wanted, and opens their devices.
 *
 * Plugins are those named in plugins.ini and those in the folders of QRT_PLUGIN_PATH. Once loaded,
 * a plugin stays for the life of the process, since a driver's threads may outlive its devices. */
#ifndef QRT_RUNTIME_DEVICES_REGISTRY_H
#define QRT_RUNTIME_DEVICES_REGISTRY_H

#include "core/base/memory.h"
#include "qrt/plugin.h"

typedef struct device {
    const char *name; /* as users write it: "CPU", "OPENCL.1" */
    const char *file; /* the plugin's; NULL for REFERENCE */
    qrt_device_info info;
    const qrt_plugin *plugin; /* NULL for REFERENCE, which core runs itself */
    void *handle;
} device;

typedef struct device_list {
    LIST(const device *) devices;
    LIST(const char *) problems; /* one line for each plugin that gave no device */
} device_list;

/* Devices that these functions open are closed when `a` is destroyed. */

/* Every device of every plugin, then REFERENCE. */
qrt_status devices_list(arena *a, device_list *list, qrt_error *error);

/* One device by name, in any letter case: "CPU", "OPENCL", "OPENCL.1", "GPU.1", "REFERENCE". */
qrt_status device_open(arena *a, const char *name, const device **opened, qrt_error *error);

/* The devices of one plugin file, which need not be registered; an error if it has none. */
qrt_status devices_of_file(arena *a, const char *path, device_list *list, qrt_error *error);

/* Checks that `name` could be a device on some hardware. Loads no plugin listed in plugins.ini. */
qrt_status device_name_check(arena *a, const char *name, qrt_error *error);

/* Gives text that changes when a plugin is added, removed or replaced. Loads no plugin. */
qrt_status plugins_signature(arena *a, const char **signature, qrt_error *error);

const device *reference_device(void);

/* Memory of the device `d`, or of the host if `d` is NULL. `what` is for the message. */
static inline qrt_status device_alloc(const device *d, size_t size, const char *what, void **handle,
                                      qrt_error *error)
{
    void *made = d ? NULL : memory_alloc(size);
    if (d)
        TRY(d->plugin->alloc(d->handle, size ? size : 1, &made, error));
    else if (!made)
        return FAIL(error, QRT_NO_MEMORY, "out of memory for %zu bytes of %s", size, what);
    *handle = made;
    return QRT_OK;
}

static inline void device_free(const device *d, void *handle)
{
    if (!d)
        memory_free(handle);
    else if (handle)
        d->plugin->free(d->handle, handle);
}

/* Waits for the instance's work, if `d` has `wait`. An earlier failure, `status`, takes priority.
 */
static inline qrt_status device_wait(const device *d, void *instance, qrt_status status,
                                     qrt_error *error)
{
    qrt_error unused;
    qrt_status waited =
        d->plugin->wait ? d->plugin->wait(instance, status == QRT_OK ? error : &unused) : QRT_OK;
    return status == QRT_OK ? waited : status;
}

#endif
