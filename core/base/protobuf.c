#include "core/base/protobuf.h"

#include "core/base/span.h"

#include <pb_decode.h>

message wire_open(bytes content, bool *damaged)
{
    return (message){.rest = content, .damaged = damaged};
}

static bool require(const message *m, bool condition)
{
    *m->damaged |= !condition;
    return condition;
}

/* Reads a field's tag, then its value if that is a varint, or else the value's length in bytes. */
static bool decode_head(pb_istream_t *stream, message *m, uint64_t *length)
{
    bool at_end = false;
    if (!pb_decode_tag(stream, &m->type, &m->field, &at_end) || m->field == 0)
        return false;
    switch (m->type) {
    case PB_WT_VARINT:
        return pb_decode_varint(stream, &m->varint);
    case PB_WT_STRING:
        return pb_decode_varint(stream, length);
    case PB_WT_32BIT:
        *length = sizeof(uint32_t);
        return true;
    case PB_WT_64BIT:
        *length = sizeof(uint64_t);
        return true;
    default:
        return false;
    }
}

bool wire_next(message *m)
{
    if (*m->damaged || m->rest.size == 0)
        return false;
    pb_istream_t stream = pb_istream_from_buffer(m->rest.data, m->rest.size);
    uint64_t length = 0;
    if (!require(m, decode_head(&stream, m, &length) && length <= stream.bytes_left))
        return false;
    m->content = (bytes){m->rest.data + (m->rest.size - stream.bytes_left), length};
    m->rest = (bytes){m->content.data + length, stream.bytes_left - length};
    return true;
}

int64_t wire_integer(const message *m)
{
    return require(m, m->type == PB_WT_VARINT) ? (int64_t)m->varint : 0;
}

float wire_float(const message *m)
{
    float number = 0;
    if (require(m, m->type == PB_WT_32BIT))
        memcpy(&number, m->content.data, sizeof number);
    return number;
}

bytes wire_bytes(const message *m)
{
    return require(m, m->type == PB_WT_STRING) ? m->content : (bytes){m->content.data, 0};
}

const char *wire_text(arena *a, const message *m)
{
    const bytes content = wire_bytes(m);
    const char *text = arena_text(a, (const char *)content.data, content.size);
    return require(m, strlen(text) == content.size && span_is_utf8(span_of(text))) ? text : "";
}

message wire_child(const message *m)
{
    return wire_open(wire_bytes(m), m->damaged);
}

void wire_append_integers(arena *a, const message *m, integer_list *numbers)
{
    if (m->type != PB_WT_STRING) {
        LIST_PUSH(a, *numbers, wire_integer(m));
        return;
    }
    pb_istream_t stream = pb_istream_from_buffer(m->content.data, m->content.size);
    uint64_t number = 0;
    while (stream.bytes_left > 0 && require(m, pb_decode_varint(&stream, &number)))
        LIST_PUSH(a, *numbers, (int64_t)number);
}

void wire_append_fixed(arena *a, const message *m, size_t element_bytes, byte_list *elements)
{
    size_t size = m->content.size;
    bool whole = m->type == PB_WT_STRING ? size % element_bytes == 0 : size == element_bytes;
    if (!require(m, whole) || size == 0)
        return;
    LIST_RESERVE(a, *elements, elements->count + size);
    memcpy(elements->items + elements->count, m->content.data, size);
    elements->count += size;
}
