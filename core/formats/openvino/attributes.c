#include "core/base/settings.h"
#include "core/formats/openvino/layers.h"
#include "core/ops/dynamic/computed_shapes.h"

attribute_list copy_attributes(arena *a, attribute_list list)
{
    attribute_list copy = {0};
    for (size_t i = 0; i < list.count; i++)
        LIST_PUSH(a, copy, list.items[i]);
    return copy;
}

static int64_t whole_number(source_node *src, const char *name, const char *text)
{
    int64_t number = 0;
    qrt_error why;
    source_check(src, parse_integer(name, text, -INT64_MAX, INT64_MAX, &number, &why), &why);
    return number;
}

int64_t layer_int(source_node *src, const char *name, int64_t absent)
{
    const char *text = source_text(src, name, NULL);
    return text ? whole_number(src, name, text) : absent;
}

double layer_real(source_node *src, const char *name, double absent)
{
    const char *text = source_text(src, name, NULL);
    qrt_error why;
    if (text)
        source_check(src, parse_any_real(name, text, &absent, &why), &why);
    return absent;
}

bool layer_flag(source_node *src, const char *name, bool absent)
{
    const char *text = source_text(src, name, NULL);
    qrt_error why;
    if (text)
        source_check(src, parse_switch(name, text, &absent, &why), &why);
    return absent;
}

int layer_choice(source_node *src, const char *name, const char *const *choices)
{
    int choice = 0;
    qrt_error why;
    if (parse_choice(name, source_text(src, name, choices[0]), choices, &choice, &why) != QRT_OK)
        source_fail(src, QRT_UNSUPPORTED, "%s", why.message);
    return choice;
}

qrt_type layer_type(source_node *src, const char *name, qrt_type absent)
{
    static const char *const names[] = {
        [QRT_F32] = "f32",     [QRT_F16] = "f16", [QRT_BF16] = "bf16", [QRT_F64] = "f64",
        [QRT_I8] = "i8",       [QRT_I16] = "i16", [QRT_I32] = "i32",   [QRT_I64] = "i64",
        [QRT_U8] = "u8",       [QRT_U16] = "u16", [QRT_U32] = "u32",   [QRT_U64] = "u64",
        [QRT_BOOL] = "boolean"};
    const char *text = source_text(src, name, absent ? names[absent] : "");
    for (size_t type = 0; type < COUNT_OF(names); type++)
        if (names[type] && strcmp(names[type], text) == 0)
            return (qrt_type)type;
    source_fail(src, QRT_UNSUPPORTED, "element type \"%s\" is not supported", text);
    return QRT_F32;
}

/* Older tools write some whole numbers as "1.0". */
static int64_t read_extent(source_node *src, const char *name, char *word)
{
    if (strchr(word, '?') || strstr(word, ".."))
        return -1;
    char *point = strchr(word, '.');
    if (point && strcmp(point, ".0") == 0)
        *point = '\0';
    return whole_number(src, name, word);
}

integers layer_ints(source_node *src, const char *name)
{
    integers list = {0};
    char *rest = arena_printf(src->scratch, "%s", source_text(src, name, ""));
    for (char *word; source_ok(src) && (word = strtok_r(rest, ", ", &rest));) {
        if (list.count == (int)COUNT_OF(list.of))
            source_fail(src, QRT_UNSUPPORTED, "\"%s\" has too many numbers", name);
        else if (strcmp(word, "...") == 0)
            source_fail(src, QRT_UNSUPPORTED, "has no shape; qrt needs to know its rank");
        else
            list.of[list.count++] = read_extent(src, name, word);
    }
    return list;
}

dim_list input_dims(source_node *src, size_t slot)
{
    value *v = source_input(src, slot);
    v = src->builder.measures ? build_measured(&src->builder, v) : v;
    const int64_t count = v ? value_fixed_count(v) : 0;
    dim_list list = {0};
    for (; list.count < count && list.count < (int)COUNT_OF(list.of); list.count++) {
        const dim *element = value_element(src->builder.graph, v, list.count);
        if (!element)
            break;
        list.of[list.count] = dim_resolve(element);
    }
    if (list.count != count)
        source_fail(src, QRT_UNSUPPORTED,
                    "input %zu sets the output's shape, but is too long or depends on tensor data",
                    slot);
    return list;
}

value *input_vector(source_node *src, size_t slot)
{
    const dim_list list = input_dims(src, slot);
    return source_input(src, slot) ? build_dims(&src->builder, list.of, list.count) : NULL;
}

integers input_ints(source_node *src, size_t slot)
{
    const dim_list given = input_dims(src, slot);
    integers list = {0};
    for (; list.count < given.count && given.of[list.count]->kind == DIM_CONSTANT; list.count++)
        list.of[list.count] = given.of[list.count]->value;
    if (list.count < given.count)
        source_fail(src, QRT_UNSUPPORTED, "input %zu must be a constant", slot);
    return list;
}

int64_t input_int(source_node *src, size_t slot)
{
    const integers list = input_ints(src, slot);
    if (list.count == 1)
        return list.of[0];
    source_fail(src, QRT_UNSUPPORTED, "input %zu must be one constant integer", slot);
    return 0;
}

const double *constant_reals(source_node *src, const value *v)
{
    if (v->producer && v->producer->op == OP_CAST && type_is_float(v->type))
        v = v->producer->inputs[0];
    if (!v->data)
        return NULL;
    const int64_t count = value_fixed_count(v);
    double *reals = ARENA_NEW(src->scratch, double, (size_t)count + 1);
    const void *elements = constant_tensor(src->scratch, v).data;
    for (int64_t i = 0; i < count; i++)
        reals[i] = element_real(elements, v->type, i);
    return reals;
}
