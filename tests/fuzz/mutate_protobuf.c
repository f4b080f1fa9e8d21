/* Changes one field of a protocol buffer, and mends the lengths of the messages around it. It needs
 * no schema: whatever parses as a message is taken for one. */
#include "core/base/protobuf.h"
#include "tests/fuzz/mutate.h"

#include <pb_encode.h>
#include <string.h>

enum { MAX_FIELDS = 8192, MAX_DEPTH = 12, LONGEST_VARINT = 10, NO_PARENT = -1 };

typedef struct field {
    size_t begin, value, content, end; /* the tag, the number or length, what that measures */
    uint64_t number;
    pb_wire_type_t type;
    uint32_t kind; /* equal for fields that lie at the same place in the schema */
    int parent;
    bool has_children;
} field;

static field fields[MAX_FIELDS];
static int field_count;

static bool list_fields(const mutation *m, size_t begin, size_t end, int parent, int depth)
{
    const int before = field_count;
    bool damaged = false;
    message walk = wire_open((bytes){m->data + begin, end - begin}, &damaged);
    for (size_t at = begin; field_count < MAX_FIELDS && wire_next(&walk);) {
        const int index = field_count++;
        field *f = &fields[index];
        *f = (field){.begin = at, .value = at, .end = end - walk.rest.size, .type = walk.type};
        while (m->data[f->value++] & 0x80)
            continue;
        f->content = f->type == PB_WT_STRING ? f->end - walk.content.size : f->value;
        f->number = walk.varint;
        f->kind = (parent == NO_PARENT ? 0 : fields[parent].kind * 31) + walk.field;
        f->parent = parent;
        f->has_children = f->type == PB_WT_STRING && depth < MAX_DEPTH &&
                          list_fields(m, f->content, f->end, index, depth + 1);
        at = f->end;
    }
    field_count = damaged ? before : field_count;
    return field_count > before;
}

static bool put_varint(mutation *m, size_t at, size_t size, uint64_t number)
{
    uint8_t encoded[LONGEST_VARINT];
    pb_ostream_t stream = pb_ostream_from_buffer(encoded, sizeof encoded);
    pb_encode_varint(&stream, number);
    return replace_bytes(m, at, size, (bytes){encoded, stream.bytes_written});
}

/* From the inside out, since a length may itself grow. The input had `old_size` bytes. */
static void mend_lengths(mutation *m, int index, size_t old_size)
{
    for (; index != NO_PARENT; index = fields[index].parent) {
        const field *f = &fields[index];
        put_varint(m, f->value, f->content - f->value, f->end - f->content + m->size - old_size);
    }
}

static const field *pick_like(mutation *m, const field *f, bool same_kind)
{
    const size_t start = random_below(m, field_count);
    for (int i = 0; i < field_count; i++) {
        const field *other = &fields[(start + i) % field_count];
        if (other != f && other->type == f->type && other->has_children == f->has_children &&
            (!same_kind || other->kind == f->kind))
            return other;
    }
    return f;
}

static bool change_content(mutation *m, const field *f)
{
    const size_t size = f->end - f->content;
    const size_t choice = random_below(m, 4);
    if (choice == 0 && size >= sizeof(int64_t) && size % sizeof(int64_t) == 0) {
        const size_t at = f->content + random_below(m, size / sizeof(int64_t)) * sizeof(int64_t);
        int64_t number = 0;
        memcpy(&number, m->data + at, sizeof number);
        number = random_integer(m, number);
        return replace_bytes(m, at, sizeof number, (bytes){(uint8_t *)&number, sizeof number});
    }
    if (choice == 1)
        return scramble_bytes(m, f->content, size);
    const field *other = pick_like(m, f, choice != 0);
    const bytes copy = {m->data + other->content, other->end - other->content};
    return replace_bytes(m, f->content, size, choice == 2 ? trade_part(m, ~f->kind, copy) : copy);
}

static bool change_value(mutation *m, const field *f)
{
    static const float reals[] = {
        0, 1, -1, 0.5F, 3, 1e-40F, 1e9F, 3e38F, __builtin_inff(), __builtin_nanf("")};
    if (f->type == PB_WT_VARINT)
        return put_varint(m, f->value, f->end - f->value, random_integer(m, (int64_t)f->number));
    if (f->type == PB_WT_STRING)
        return change_content(m, f);
    const float *real = &reals[random_below(m, COUNT_OF(reals))];
    return replace_bytes(m, f->value, sizeof *real, (bytes){(const uint8_t *)real, sizeof *real});
}

/* Drops the field, or puts a copy of itself or of one of its kind before it or in its place. */
static bool change_structure(mutation *m, const field *f)
{
    const size_t choice = random_below(m, 4);
    const field *other = choice == 1 ? f : pick_like(m, f, true);
    bytes copy = {m->data + other->begin, choice == 0 ? 0 : other->end - other->begin};
    if (choice > 0 && random_below(m, 2))
        copy = trade_part(m, f->kind, copy);
    return replace_bytes(m, f->begin, choice % 3 == 0 ? f->end - f->begin : 0, copy);
}

bool mutate_protobuf(mutation *m)
{
    field_count = 0;
    if (!list_fields(m, m->begin, m->end, NO_PARENT, 0))
        return false;
    const int index = (int)random_below(m, field_count);
    const field *f = &fields[index];
    const size_t old_size = m->size;
    const bool is_structural = random_below(m, 8) < (f->has_children ? 7U : 2U);
    if (!(is_structural ? change_structure : change_value)(m, f))
        return false;
    mend_lengths(m, !is_structural && f->type == PB_WT_STRING ? index : f->parent, old_size);
    return true;
}
