#include "core/runtime/execute/resident.h"

void resident_forget(resident *r)
{
    r->on_host.current = r->on_device.current = false;
}

static void free_copy(resident_copy *copy, const device *d)
{
    if (!d)
        memory_free(copy->handle);
    else if (copy->handle)
        d->plugin->free(d->handle, copy->handle);
    *copy = (resident_copy){0};
}

void resident_release(resident *r)
{
    free_copy(&r->on_host, NULL);
    free_copy(&r->on_device, r->device);
}

static qrt_status make_room(resident_copy *copy, const device *d, size_t size, qrt_error *error)
{
    if (copy->handle && size <= copy->capacity)
        return QRT_OK;
    free_copy(copy, d);
    void *handle = d ? NULL : memory_alloc(size);
    if (d)
        TRY(d->plugin->alloc(d->handle, size ? size : 1, &handle, error));
    else if (!handle)
        return FAIL(error, QRT_NO_MEMORY, "out of memory for %zu bytes of keys and values", size);
    *copy = (resident_copy){handle, size, false};
    return QRT_OK;
}

static qrt_status transfer(const resident *r, bool to_device, size_t size, qrt_error *error)
{
    if (size == 0)
        return QRT_OK;
    const qrt_plugin *plugin = r->device->plugin;
    const qrt_memory there = {r->on_device.handle, 0};
    qrt_status status = to_device
                            ? plugin->upload(r->instance, there, r->on_host.handle, size, error)
                            : plugin->download(r->instance, r->on_host.handle, there, size, error);
    qrt_error later;
    qrt_status waited = plugin->wait(r->instance, status == QRT_OK ? error : &later);
    return status == QRT_OK ? waited : status;
}

static qrt_status reach_host(resident *r, size_t size, qrt_error *error)
{
    if (r->on_host.current)
        return QRT_OK;
    TRY(make_room(&r->on_host, NULL, size, error));
    if (r->on_device.current)
        TRY(transfer(r, false, size, error));
    r->on_host.current = true;
    return QRT_OK;
}

static qrt_status reach_device(resident *r, const device *d, void *instance, size_t size,
                               qrt_error *error)
{
    if (r->device != d) {
        if (r->on_device.current)
            TRY(reach_host(r, size, error));
        free_copy(&r->on_device, r->device);
        r->device = d;
    }
    if (r->on_device.current)
        return QRT_OK;
    TRY(make_room(&r->on_device, d, size, error));
    r->instance = instance;
    if (r->on_host.current)
        TRY(transfer(r, true, size, error));
    r->on_device.current = true;
    return QRT_OK;
}

qrt_status resident_reach(resident *r, const device *d, void *instance, size_t size, void **handle,
                          qrt_error *error)
{
    TRY(d ? reach_device(r, d, instance, size, error) : reach_host(r, size, error));
    *handle = (d ? r->on_device : r->on_host).handle;
    return QRT_OK;
}
