#include "core/formats/numpy/npz.h"

#include "core/ops/kernel.h"

#include <ctype.h>
#include <inttypes.h>
#include <stdlib.h>

#define MAGIC "\x93NUMPY"

enum {
    MAGIC_BYTES = sizeof MAGIC - 1,
    LENGTH_OFFSET = MAGIC_BYTES + 2, /* after the major and minor versions */
    NEWEST_VERSION = 3,
    DATA_ALIGNMENT = 64,
    DECIMAL = 10
};

static const struct {
    qrt_type type;
    const char *code;
} type_codes[] = {
    {QRT_BOOL, "b1"}, {QRT_I8, "i1"},  {QRT_I16, "i2"}, {QRT_I32, "i4"},
    {QRT_I64, "i8"},  {QRT_U8, "u1"},  {QRT_U16, "u2"}, {QRT_U32, "u4"},
    {QRT_U64, "u8"},  {QRT_F16, "f2"}, {QRT_F32, "f4"}, {QRT_F64, "f8"},
};

typedef struct layout {
    bool big_endian, column_major;
} layout;

static const char *skip_spaces(const char *text)
{
    return text + strspn(text, " ");
}

/* The text from the key's value on, or "" if the key is absent. */
static const char *find_value(const char *header, const char *key)
{
    const char *at = strstr(header, key);
    const char *colon = at ? strchr(at, ':') : NULL;
    return colon ? skip_spaces(colon + 1) : "";
}

/* `text` starts like '<f4'. */
static qrt_status parse_type(const char *text, tensor *t, layout *stored, qrt_error *error)
{
    if (*text != '\'' && *text != '"')
        return FAIL(error, QRT_UNSUPPORTED, "only arrays of bools, integers and floats are read");
    const char *descr = text + 1;
    int length = (int)strcspn(descr, "'\"");
    stored->big_endian = *descr == '>';
    for (size_t i = 0; i < COUNT_OF(type_codes); i++) {
        size_t code_length = strlen(type_codes[i].code);
        if ((size_t)length == code_length + 1 && strchr("<>|=", *descr) &&
            strncmp(descr + 1, type_codes[i].code, code_length) == 0) {
            t->type = type_codes[i].type;
            return QRT_OK;
        }
    }
    return FAIL(error, QRT_UNSUPPORTED,
                "has dtype '%.*s'; only arrays of bools, integers and floats are read", length,
                descr);
}

/* `text` starts like (2, 3), (2,) or (). */
static qrt_status parse_shape(const char *text, tensor *t, qrt_error *error)
{
    if (*text != '(')
        return FAIL(error, QRT_INVALID, "its header has no shape");
    for (text = skip_spaces(text + 1); isdigit((unsigned char)*text);) {
        if (t->rank == QRT_MAX_RANK)
            return FAIL(error, QRT_UNSUPPORTED, "its rank is above the limit of %d", QRT_MAX_RANK);
        char *end = NULL;
        t->shape[t->rank++] = strtoll(text, &end, DECIMAL);
        text = end + strspn(end, "L, "); /* Python 2 wrote 3L */
    }
    if (*text != ')' || shape_count(t->shape, t->rank) < 0)
        return FAIL(error, QRT_INVALID, "its shape is damaged or too large");
    return QRT_OK;
}

static qrt_status parse_header(const char *header, tensor *t, layout *stored, qrt_error *error)
{
    TRY(parse_type(find_value(header, "descr"), t, stored, error));
    const char *order = find_value(header, "fortran_order");
    stored->column_major = strncmp(order, "True", strlen("True")) == 0;
    if (!stored->column_major && strncmp(order, "False", strlen("False")) != 0)
        return FAIL(error, QRT_INVALID, "its header has no fortran_order");
    return parse_shape(find_value(header, "shape"), t, error);
}

static void reverse_each_element(const tensor *t)
{
    size_t width = type_bytes(t->type);
    uint8_t *element = t->data;
    for (int64_t left = tensor_count(t); left > 0; left--, element += width) {
        for (size_t i = 0; i < width / 2; i++) {
            uint8_t byte = element[i];
            element[i] = element[width - 1 - i];
            element[width - 1 - i] = byte;
        }
    }
}

static void *to_row_major(arena *a, const tensor *t)
{
    tensor reordered = *t;
    reordered.data = arena_alloc(a, tensor_bytes(t), 1);
    walk w = {0};
    for (int axis = 0; axis < t->rank; axis++)
        walk_add_axis(&w, t->shape[axis], STRIDES(extent_product(t, 0, axis)));
    copy_walk(&reordered, t, 0, &w);
    return reordered.data;
}

static void normalize(arena *a, tensor *t, layout stored)
{
    if (stored.big_endian)
        reverse_each_element(t);
    if (t->type == QRT_BOOL)
        for (uint8_t *flag = t->data, *end = flag + tensor_count(t); flag < end; flag++)
            *flag = *flag != 0;
    if ((uintptr_t)t->data % _Alignof(max_align_t) != 0)
        t->data = arena_copy(a, t->data, tensor_bytes(t));
    if (stored.column_major)
        t->data = to_row_major(a, t);
}

qrt_status npy_parse(arena *a, uint8_t *file, size_t size, tensor *result, qrt_error *error)
{
    if (size < LENGTH_OFFSET + sizeof(uint32_t) || memcmp(file, MAGIC, MAGIC_BYTES) != 0)
        return FAIL(error, QRT_INVALID, "not a NumPy array");
    int version = file[MAGIC_BYTES];
    if (version < 1 || version > NEWEST_VERSION)
        return FAIL(error, QRT_UNSUPPORTED, "version %d of .npy is not supported", version);
    qrt_type length_type = version == 1 ? QRT_U16 : QRT_U32;
    size_t header_start = LENGTH_OFFSET + type_bytes(length_type);
    size_t header_size = (size_t)element_integer(file + LENGTH_OFFSET, length_type, 0);
    if (header_size > size - header_start)
        return FAIL(error, QRT_INVALID, "its header is truncated");

    layout stored = {0};
    *result = (tensor){.data = file + header_start + header_size};
    TRY(parse_header(arena_text(a, (const char *)file + header_start, header_size), result, &stored,
                     error));
    size_t data_size = size - header_start - header_size;
    if (data_size != tensor_bytes(result))
        return FAIL(error, QRT_INVALID, "has %zu bytes of data, but %s %s needs %zu", data_size,
                    type_name(result->type), shape_text(result->shape, result->rank).text,
                    tensor_bytes(result));
    normalize(a, result, stored);
    return QRT_OK;
}

bytes npy_header(arena *a, const tensor *t)
{
    const char *code = "";
    for (size_t i = 0; i < COUNT_OF(type_codes); i++)
        if (type_codes[i].type == t->type)
            code = type_codes[i].code;
    const char *shape = "";
    for (int i = 0; i < t->rank; i++)
        shape = arena_printf(a, "%s%s%" PRId64, shape, i > 0 ? ", " : "", t->shape[i]);
    const char *dict =
        arena_printf(a, "{'descr': '%c%s', 'fortran_order': False, 'shape': (%s%s), }",
                     type_bytes(t->type) == 1 ? '|' : '<', code, shape, t->rank == 1 ? "," : "");

    const size_t start = LENGTH_OFFSET + sizeof(uint16_t);
    size_t size = (start + strlen(dict)) / DATA_ALIGNMENT * DATA_ALIGNMENT + DATA_ALIGNMENT;
    uint8_t *header = ARENA_NEW(a, uint8_t, size);
    memcpy(header, MAGIC "\x01\x00", LENGTH_OFFSET);
    element_set_integer(header + LENGTH_OFFSET, QRT_U16, 0, (int64_t)(size - start));
    memcpy(header + start, arena_printf(a, "%-*s\n", (int)(size - start - 1), dict), size - start);
    return (bytes){header, size};
}
