#include "device.h"

#include "driver/blas.h"
#include "driver/dot.h"
#include "driver/gate.h"

/* Smaller constants are not worth sharing, and would only lengthen the list. */
enum { SHARED_BYTES = 1 << 16 };

qrt_status device_open(size_t index, qrt_device_info *info, device **opened, qrt_error *error)
{
    hardware *h = NULL;
    TRY(hardware_find(index, &h, error));
    device *d = allocate_zeroed(1, sizeof *d);
    if (!d)
        return out_of_memory(error);
    d->hardware = h;
    pthread_mutex_init(&d->build_lock, NULL);
    pthread_mutex_init(&d->constants_lock, NULL);

    info->kind = h->kind;
    info->only_when_named = h->kind == QRT_KIND_CPU;
    info->full_name = h->name;
    info->isa = dot_name(dot_advertised(h));
    info->precisions = "fp32 int8";
    info->fingerprint = h->fingerprint;
    info->memory_bytes = h->memory_bytes;
    *opened = d;
    return QRT_OK;
}

void device_close(device *d)
{
    for (size_t id = 0; id < KERNEL_COUNT; id++)
        kernel_release(&d->kernels[id]);
    pthread_mutex_destroy(&d->build_lock);
    pthread_mutex_destroy(&d->constants_lock);
    host->free(d);
}

/* ---- Kernels ---- */

static qrt_status build_kernel(device *d, kernel_id id, qrt_error *error)
{
    gate_watch watch;
    gate_watch_begin(&watch);
    qrt_status status = QRT_OK;
    if (kernel_uses_dot(id) && !d->dot_chosen) {
        status = dot_choose(d->hardware, &d->dot, error);
        d->dot_chosen = status == QRT_OK;
    }
    if (status == QRT_OK)
        status = kernel_build(d->hardware, id, d->dot, &d->kernels[id], error);
    gate_watch_end(&watch);
    return status;
}

static qrt_status build_blas(device *d, bool batched, qrt_error *error)
{
    gate_watch watch;
    gate_watch_begin(&watch);
    const qrt_status status = blas_prepare(d->hardware, batched, error);
    gate_watch_end(&watch);
    d->blas_ready[batched] = status == QRT_OK;
    return status;
}

qrt_status device_require_kernel(device *d, kernel_id id, qrt_error *error)
{
    pthread_mutex_lock(&d->build_lock);
    const qrt_status status = d->kernels[id].program ? QRT_OK : build_kernel(d, id, error);
    pthread_mutex_unlock(&d->build_lock);
    return status;
}

qrt_status device_require_blas(device *d, bool batched, qrt_error *error)
{
    const char *problem = blas_load();
    if (problem)
        return FAIL(error, QRT_UNSUPPORTED, "%s", problem);
    pthread_mutex_lock(&d->build_lock);
    const qrt_status status = d->blas_ready[batched] ? QRT_OK : build_blas(d, batched, error);
    pthread_mutex_unlock(&d->build_lock);
    return status;
}

/* ---- Constants ---- */

static bool is_shared(const constant_source *source)
{
    return source->in_graph && source->bytes >= SHARED_BYTES;
}

static bool same_source(const constant_source *a, const constant_source *b)
{
    return a->matrix.elements == b->matrix.elements && a->bytes == b->bytes &&
           a->layout == b->layout && a->matrix.type == b->matrix.type &&
           a->matrix.depth == b->matrix.depth && a->matrix.taps == b->matrix.taps &&
           a->matrix.groups == b->matrix.groups &&
           a->matrix.word_elements == b->matrix.word_elements &&
           a->matrix.transposed == b->matrix.transposed;
}

static qrt_status lay_out_and_upload(const hardware *h, const constant_source *source,
                                     cl_mem *buffer, qrt_error *error)
{
    if (source->layout == LAYOUT_AS_IS)
        return buffer_create(h, source->matrix.elements, source->bytes, buffer, error);

    const bool panels = source->layout == LAYOUT_PANELS;
    const size_t bytes = panels ? panel_bytes(&source->matrix) : source->bytes;
    void *staged = allocate_zeroed(bytes, 1);
    if (!staged)
        return out_of_memory(error);
    if (panels)
        pack_panels(&source->matrix, staged);
    else
        untranspose_floats(&source->matrix, staged);
    const qrt_status status = buffer_create(h, staged, bytes, buffer, error);
    host->free(staged);
    return status;
}

static qrt_status upload(const hardware *h, constant_source source, cl_mem *buffer,
                         qrt_error *error)
{
    void *copy = NULL;
    qrt_status status =
        source.in_graph ? matrix_read(&source.matrix, source.bytes, &copy, error) : QRT_OK;
    if (status == QRT_OK)
        status = lay_out_and_upload(h, &source, buffer, error);
    host->free(copy);
    return status;
}

static qrt_status find_or_upload(device *d, const constant_source *source, constant **acquired,
                                 qrt_error *error)
{
    for (constant *c = is_shared(source) ? d->shared_constants : NULL; c; c = c->next) {
        if (same_source(&c->source, source)) {
            c->users++;
            *acquired = c;
            return QRT_OK;
        }
    }

    cl_mem buffer = NULL;
    TRY(upload(d->hardware, *source, &buffer, error));
    constant *c = host->alloc(sizeof *c);
    if (!c) {
        buffer_release(buffer);
        return out_of_memory(error);
    }
    *c = (constant){.buffer = buffer, .source = *source, .users = 1};
    if (is_shared(source)) {
        c->next = d->shared_constants;
        d->shared_constants = c;
    }
    *acquired = c;
    return QRT_OK;
}

qrt_status constant_acquire(device *d, const constant_source *source, constant **acquired,
                            qrt_error *error)
{
    pthread_mutex_lock(&d->constants_lock);
    const qrt_status status = find_or_upload(d, source, acquired, error);
    pthread_mutex_unlock(&d->constants_lock);
    return status;
}

void constant_release(device *d, constant *c)
{
    if (!c)
        return;
    pthread_mutex_lock(&d->constants_lock);
    if (--c->users == 0) {
        if (is_shared(&c->source)) {
            constant **link = &d->shared_constants;
            while (*link != c)
                link = &(*link)->next;
            *link = c->next;
        }
        buffer_release(c->buffer);
        host->free(c);
    }
    pthread_mutex_unlock(&d->constants_lock);
}
