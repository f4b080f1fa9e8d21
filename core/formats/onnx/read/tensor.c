/* TensorProto. Large matrices stay in the file wherever it holds them as plain bytes. */
#include "core/formats/onnx/read/reader.h"
#include "core/formats/onnx/schema.h"

#include <inttypes.h>

typedef struct tensor_fields {
    const char *name;
    int64_t type;
    integer_list dims;
    bytes raw; /* `data` is NULL if there is no raw_data */
    bool external;
    external_place place;
} tensor_fields;

qrt_status read_element_type(reader *r, int64_t number, qrt_type *type)
{
    static const char *const others[] = {
        [0] = "undefined",   [8] = "string",          [14] = "complex64",
        [15] = "complex128", [17] = "float8e4m3fn",   [18] = "float8e4m3fnuz",
        [19] = "float8e5m2", [20] = "float8e5m2fnuz", [21] = "uint4",
        [22] = "int4",       [23] = "float4e2m1",     [24] = "float8e8m0"};
    bool listed = number >= 0 && number < (int64_t)COUNT_OF(others);
    if (!listed)
        return FAIL(r->error, QRT_UNSUPPORTED, "element type %" PRId64 " is not supported", number);
    if (others[number])
        return FAIL(r->error, QRT_UNSUPPORTED, "element type %s is not supported", others[number]);
    *type = (qrt_type)number;
    return QRT_OK;
}

static void read_place_entry(reader *r, const message *m, external_place *place)
{
    const graph_property entry = read_entry(r, m);
    if (strcmp(entry.key, "location") == 0)
        place->location = entry.text;
    else if (strcmp(entry.key, "offset") == 0)
        place->offset = entry.text;
    else if (strcmp(entry.key, "length") == 0)
        place->length = entry.text;
}

static tensor_fields read_fields(reader *r, bytes proto)
{
    tensor_fields fields = {.name = ""};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field == TENSOR_NAME)
            fields.name = wire_text(r->scratch, &m);
        else if (m.field == TENSOR_DATA_TYPE)
            fields.type = wire_integer(&m);
        else if (m.field == TENSOR_DIMS)
            wire_append_integers(r->scratch, &m, &fields.dims);
        else if (m.field == TENSOR_RAW_DATA)
            fields.raw = wire_bytes(&m);
        else if (m.field == TENSOR_DATA_LOCATION)
            fields.external = wire_integer(&m) == LOCATION_EXTERNAL;
        else if (m.field == TENSOR_EXTERNAL_DATA)
            read_place_entry(r, &m, &fields.place);
    }
    return fields;
}

static qrt_status set_shape(reader *r, const integer_list *dims, tensor *t)
{
    if (dims->count > QRT_MAX_RANK)
        return FAIL(r->error, QRT_UNSUPPORTED, "rank %zu is above the limit of %d", dims->count,
                    QRT_MAX_RANK);
    t->rank = (int)dims->count;
    for (int i = 0; i < t->rank; i++)
        t->shape[i] = dims->items[i];
    if (shape_count(t->shape, t->rank) < 0)
        return FAIL(r->error, QRT_INVALID, "shape %s is negative or too large",
                    shape_text(t->shape, t->rank).text);
    return QRT_OK;
}

static bytes read_float_data(reader *r, bytes proto, const tensor *t)
{
    uint32_t field = t->type == QRT_F32 ? TENSOR_FLOAT_DATA : TENSOR_DOUBLE_DATA;
    bytes first = {proto.data, 0};
    size_t parts = 0;
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);)
        if (m.field == field && parts++ == 0)
            first = m.content;
    if (parts <= 1)
        return first;
    byte_list joined = {0};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);) {
        if (m.field != field)
            continue;
        m.content = read_past_holes(r, m.content);
        wire_append_fixed(r->arena, &m, type_bytes(t->type), &joined);
    }
    return (bytes){joined.items, joined.count};
}

/* Narrow integers, bools and the bits of 16-bit floats are all stored as varints. */
static bytes read_varint_data(reader *r, bytes proto, const tensor *t)
{
    uint32_t field = TENSOR_INT32_DATA;
    if (t->type == QRT_I64)
        field = TENSOR_INT64_DATA;
    else if (t->type == QRT_U32 || t->type == QRT_U64)
        field = TENSOR_UINT64_DATA;
    arena *wide = arena_create(r->scratch);
    integer_list numbers = {0};
    for (message m = wire_open(proto, &r->damaged); wire_next(&m);)
        if (m.field == field)
            wire_append_integers(wide, &m, &numbers);
    qrt_type stored = type_is_float(t->type) ? QRT_U16 : t->type;
    uint8_t *data = arena_alloc(r->arena, numbers.count, type_bytes(stored));
    for (size_t i = 0; i < numbers.count; i++)
        element_set_integer(data, stored, (int64_t)i, numbers.items[i]);
    arena_destroy(wide);
    return (bytes){data, numbers.count * type_bytes(stored)};
}

static void *as_zeros_and_ones(arena *a, bytes content)
{
    uint8_t *flags = ARENA_NEW(a, uint8_t, content.size);
    for (size_t i = 0; i < content.size; i++)
        flags[i] = content.data[i] != 0;
    return flags;
}

static qrt_status read_content(reader *r, bytes proto, const tensor_fields *fields, tensor *t)
{
    TRY(read_element_type(r, fields->type, &t->type));
    TRY(set_shape(r, &fields->dims, t));
    bytes content = fields->raw;
    stored_file *file = NULL;
    size_t offset = 0;
    if (fields->external) {
        content.size = tensor_bytes(t);
        TRY(find_external(r, &fields->place, &file, &offset, &content.size));
    } else {
        if (!content.data)
            content = t->type == QRT_F32 || t->type == QRT_F64 ? read_float_data(r, proto, t)
                                                               : read_varint_data(r, proto, t);
        file = find_in_file(r, content, &offset) ? r->file : NULL;
    }
    if (content.size != tensor_bytes(t))
        return FAIL(r->error, QRT_INVALID, "has %zu bytes of data, but %s %s needs %zu",
                    content.size, type_name(t->type), shape_text(t->shape, t->rank).text,
                    tensor_bytes(t));
    t->data = (void *)content.data;
    if (file)
        stored_file_tensor(file, offset, t);
    if (t->type == QRT_BOOL)
        t->data = as_zeros_and_ones(r->arena, (bytes){t->data, content.size});
    return QRT_OK;
}

qrt_status read_tensor(reader *r, bytes proto, named_tensor *result)
{
    tensor_fields fields = read_fields(r, proto);
    *result = (named_tensor){.name = fields.name};
    qrt_status status = read_content(r, proto, &fields, &result->tensor);
    if (status != QRT_OK)
        return FAIL_AT(r->error, status, "tensor \"%s\"", fields.name);
    return QRT_OK;
}
