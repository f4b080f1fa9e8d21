/* Small ONNX files, put together byte by byte. The field numbers are those of onnx.proto, and
 * deliberately not taken from the code under test. */
#ifndef QRT_TESTS_FORMATS_ONNX_PROTO_H
#define QRT_TESTS_FORMATS_ONNX_PROTO_H

#include "core/formats/onnx/onnx.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define NOTHING ((bytes){0})
#define JOIN(...) join((const bytes[]){__VA_ARGS__}, COUNT_OF(((const bytes[]){__VA_ARGS__})))
#define RAW(type, ...)                                                                             \
    ((bytes){(const uint8_t *)(const type[]){__VA_ARGS__}, sizeof((const type[]){__VA_ARGS__})})

static inline bytes join(const bytes *parts, size_t count)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++)
        size += parts[i].size;
    uint8_t *joined = ARENA_NEW(test_arena, uint8_t, size);
    for (size_t i = 0, at = 0; i < count; at += parts[i++].size)
        if (parts[i].size > 0)
            memcpy(joined + at, parts[i].data, parts[i].size);
    return (bytes){joined, size};
}

static inline bytes varint(int64_t number)
{
    uint8_t *encoded = ARENA_NEW(test_arena, uint8_t, 10);
    size_t size = 0;
    uint64_t rest = (uint64_t)number;
    for (; rest > 0x7f; rest >>= 7)
        encoded[size++] = (uint8_t)(rest | 0x80);
    encoded[size++] = (uint8_t)rest;
    return (bytes){encoded, size};
}

static inline bytes integer_field(int field, int64_t number)
{
    return JOIN(varint(field << 3), varint(number));
}

static inline bytes float_field(int field, float number)
{
    return JOIN(varint(field << 3 | 5), RAW(float, number));
}

static inline bytes nested(int field, bytes content)
{
    return JOIN(varint(field << 3 | 2), varint((int64_t)content.size), content);
}

static inline bytes text_field(int field, const char *text)
{
    return nested(field, (bytes){(const uint8_t *)text, strlen(text)});
}

/* Encodes each word of a list that has spaces between them. */
static inline bytes each_word(int field, const char *words, bytes (*encode)(int, const char *))
{
    bytes all = NOTHING;
    for (; *words; words += strspn(words, " ")) {
        size_t length = strcspn(words, " ");
        all = JOIN(all, encode(field, arena_text(test_arena, words, length)));
        words += length;
    }
    return all;
}

static inline bytes number_word(int field, const char *word)
{
    return integer_field(field, strtoll(word, NULL, 10));
}

/* "-" is an absent input or output. */
static inline bytes name_word(int field, const char *word)
{
    return text_field(field, strcmp(word, "-") == 0 ? "" : word);
}

/* A number, a name, or "?" for neither. */
static inline bytes dimension_word(int field, const char *word)
{
    if (*word == '?')
        return nested(field, NOTHING);
    return nested(field, strchr("-0123456789", *word) ? number_word(1, word) : text_field(2, word));
}

static inline bytes entry(int field, const char *key, const char *text)
{
    return nested(field, JOIN(text_field(1, key), text_field(2, text)));
}

static inline bytes tensor_proto(const char *name, int type, const char *shape, bytes data_fields)
{
    return JOIN(each_word(1, shape, number_word), integer_field(2, type), text_field(8, name),
                data_fields);
}

static inline bytes raw_data(bytes elements)
{
    return nested(9, elements);
}

/* ---- Fields of a node ---- */

static inline bytes attribute_proto(const char *name, int type, bytes content)
{
    return nested(5, JOIN(text_field(1, name), content, integer_field(20, type)));
}

static inline bytes int_attribute(const char *name, int64_t number)
{
    return attribute_proto(name, 2, integer_field(3, number));
}

static inline bytes ints_attribute(const char *name, const char *numbers)
{
    return attribute_proto(name, 7, each_word(8, numbers, number_word));
}

static inline bytes float_attribute(const char *name, float number)
{
    return attribute_proto(name, 1, float_field(2, number));
}

/* ---- Fields of a graph ---- */

static inline bytes op(const char *type, const char *inputs, const char *outputs, bytes more)
{
    return nested(1, JOIN(each_word(1, inputs, name_word), each_word(2, outputs, name_word),
                          text_field(4, type), more));
}

static inline bytes weight(const char *name, int type, const char *shape, bytes data_fields)
{
    return nested(5, tensor_proto(name, type, shape, data_fields));
}

static inline bytes input(const char *name, int type, const char *shape)
{
    bytes tensor_type =
        JOIN(integer_field(1, type), nested(2, each_word(1, shape, dimension_word)));
    return nested(11, JOIN(text_field(1, name), nested(2, nested(1, tensor_type))));
}

static inline bytes output(const char *name)
{
    return nested(12, text_field(1, name));
}

/* ---- Files ---- */

static inline bytes model_proto(int opset, bytes graph_fields)
{
    return JOIN(integer_field(1, 8), nested(7, graph_fields), nested(8, integer_field(2, opset)));
}

static inline qrt_status read_bytes(bytes file, model *m)
{
    return onnx_read(test_arena, test_write("model.onnx", file.data, file.size), m, &test_error);
}

static inline qrt_status try_graph(int opset, bytes graph_fields)
{
    model m;
    return read_bytes(model_proto(opset, graph_fields), &m);
}

static inline graph *graph_of(int opset, bytes graph_fields)
{
    model m;
    assert_ok(read_bytes(model_proto(opset, graph_fields), &m));
    return m.graph;
}

#endif
