#include "weight_reader.h"

static const void *fail(const weight_reader *r, qrt_status status, const qrt_error *why)
{
    qrt_status none = QRT_OK;
    if (atomic_compare_exchange_strong(&r->outcome->status, &none, status))
        *r->outcome->error = *why;
    return NULL;
}

const void *read_weights(weight_reader *r, const qrt_operand *weight, size_t first, size_t count)
{
    if (r->outcome->status != QRT_OK)
        return NULL;
    const size_t element = weight->type == QRT_F32 ? sizeof(float) : 1, bytes = count * element;
    if (bytes > r->capacity) {
        weight_reader_release(r);
        r->buffer = r->host->alloc(bytes);
        if (!r->buffer)
            return fail(r, QRT_NO_MEMORY, &(qrt_error){"out of memory while packing weights"});
        r->capacity = bytes;
    }
    const void *elements = (const char *)weight->constant + first * element;
    qrt_error why;
    const qrt_status status = r->host->read(&elements, bytes, r->buffer, &why);
    return status == QRT_OK ? elements : fail(r, status, &why);
}

void weight_reader_release(weight_reader *r)
{
    r->host->free(r->buffer);
    r->buffer = NULL;
    r->capacity = 0;
}
