/* Walks the fields of a protocol buffer in place, without touching the bytes that it skips.
 *
 * Damage, which includes a field of the wrong wire type, sets a flag that the whole file shares.
 * From then on every walk ends at once, so a caller checks the flag before it trusts a result.
 *
 *     for (message m = wire_open(content, &damaged); wire_next(&m);)
 *         if (m.field == NODE_NAME)
 *             name = wire_text(a, &m); */
#ifndef QRT_BASE_PROTOBUF_H
#define QRT_BASE_PROTOBUF_H

#include "core/base/file.h"

#include <pb.h>

typedef struct message {
    bytes rest;
    bool *damaged;
    uint32_t field; /* the current field's number, wire type and value */
    pb_wire_type_t type;
    uint64_t varint;
    bytes content;
} message;

typedef LIST(int64_t) integer_list;
typedef LIST(uint8_t) byte_list;

message wire_open(bytes content, bool *damaged);
bool wire_next(message *m);

/* The current field's value. Text must be UTF-8 with no NUL. */
int64_t wire_integer(const message *m);
float wire_float(const message *m);
bytes wire_bytes(const message *m);
const char *wire_text(arena *a, const message *m);
message wire_child(const message *m);

/* Append the current field's elements to a repeated field's list, whether packed or not. */
void wire_append_integers(arena *a, const message *m, integer_list *numbers);
void wire_append_fixed(arena *a, const message *m, size_t element_bytes, byte_list *elements);

#endif
