#include "core/runtime/execute/resident.h"

#include <string.h>

void resident_forget(resident *r)
{
    r->on_host.current = r->on_device.current = false;
}

static void free_copy(resident_copy *copy, const device *d)
{
    device_free(d, copy->handle);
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
    TRY(device_alloc(d, size, "keys and values", &copy->handle, error));
    copy->capacity = size;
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
    return device_wait(r->device, r->instance, status, error);
}

static qrt_status enlarge_on_host(resident *r, size_t size, qrt_error *error)
{
    resident_copy larger = {0};
    TRY(make_room(&larger, NULL, size, error));
    memcpy(larger.handle, r->on_host.handle, r->size);
    free_copy(&r->on_host, NULL);
    r->on_host = (resident_copy){larger.handle, size, .current = true};
    return QRT_OK;
}

/* A plugin cannot copy within its own memory, so the content goes by way of the host. */
static qrt_status enlarge_on_device(resident *r, size_t size, qrt_error *error)
{
    TRY(make_room(&r->on_host, NULL, r->size, error));
    TRY(transfer(r, false, r->size, error));
    TRY(make_room(&r->on_device, r->device, size, error));
    TRY(transfer(r, true, r->size, error));
    free_copy(&r->on_host, NULL);
    r->on_device.current = true;
    return QRT_OK;
}

static qrt_status reach_host(resident *r, size_t size, qrt_error *error)
{
    if (r->on_host.current)
        return size > r->on_host.capacity ? enlarge_on_host(r, size, error) : QRT_OK;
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
    r->instance = instance;
    if (r->on_device.current)
        return size > r->on_device.capacity ? enlarge_on_device(r, size, error) : QRT_OK;
    TRY(make_room(&r->on_device, d, size, error));
    if (r->on_host.current)
        TRY(transfer(r, true, size, error));
    r->on_device.current = true;
    return QRT_OK;
}

qrt_status resident_reach(resident *r, const device *d, void *instance, size_t size, void **handle,
                          qrt_error *error)
{
    TRY(d ? reach_device(r, d, instance, size, error) : reach_host(r, size, error));
    r->size = size;
    *handle = (d ? r->on_device : r->on_host).handle;
    return QRT_OK;
}
