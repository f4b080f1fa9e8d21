#include "core/base/tensor.h"

#include "core/base/stored.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>

typedef struct type_row {
    const char *name;
    size_t bytes;
    double min, max; /* of an integer type, as far as a double can say */
} type_row;

static const type_row types[] = {
    [QRT_F32] = {"float32", 4, 0, 0},
    [QRT_U8] = {"uint8", 1, 0, UINT8_MAX},
    [QRT_I8] = {"int8", 1, INT8_MIN, INT8_MAX},
    [QRT_U16] = {"uint16", 2, 0, UINT16_MAX},
    [QRT_I16] = {"int16", 2, INT16_MIN, INT16_MAX},
    [QRT_I32] = {"int32", 4, INT32_MIN, INT32_MAX},
    [QRT_I64] = {"int64", 8, -0x1p63, 0x1p63},
    [QRT_BOOL] = {"bool", 1, 0, 1},
    [QRT_F16] = {"float16", 2, 0, 0},
    [QRT_F64] = {"float64", 8, 0, 0},
    [QRT_U32] = {"uint32", 4, 0, UINT32_MAX},
    [QRT_U64] = {"uint64", 8, 0, 0x1p64},
    [QRT_BF16] = {"bfloat16", 2, 0, 0},
};

size_t type_bytes(qrt_type type)
{
    return (size_t)type < sizeof types / sizeof types[0] ? types[type].bytes : 0;
}

const char *type_name(qrt_type type)
{
    return type_bytes(type) ? types[type].name : "an unknown type";
}

bool type_is_float(qrt_type type)
{
    return type == QRT_F32 || type == QRT_F16 || type == QRT_BF16 || type == QRT_F64;
}

int64_t shape_count(const int64_t *shape, size_t rank)
{
    int64_t count = 1; /* of the extents other than 0, so that no part of the product overflows */
    bool empty = false;
    for (size_t i = 0; i < rank; i++) {
        if (shape[i] < 0 || shape[i] > MAX_ELEMENTS / count)
            return -1;
        empty |= shape[i] == 0;
        count *= shape[i] ? shape[i] : 1;
    }
    return empty ? 0 : count;
}

int64_t tensor_count(const tensor *t)
{
    return shape_count(t->shape, (size_t)t->rank);
}

size_t tensor_bytes(const tensor *t)
{
    return (size_t)tensor_count(t) * type_bytes(t->type);
}

short_text shape_text(const int64_t *shape, size_t rank)
{
    short_text result = {"["};
    char *end = result.text + 1;
    for (size_t i = 0; i < rank && i < QRT_MAX_RANK; i++) {
        if (i)
            *end++ = ',';
        if (shape[i] < 0)
            *end++ = '?';
        else
            end += sprintf(end, "%" PRId64, shape[i]);
    }
    *end = ']';
    return result;
}

typedef union element {
    uint8_t u8;
    int8_t i8;
    uint16_t u16;
    int16_t i16;
    uint32_t u32;
    int32_t i32;
    uint64_t u64;
    int64_t i64;
    float f32;
    double f64;
} element;

/* Copies of a constant size compile to single moves. */
static void copy_element(void *to, const void *from, size_t size)
{
    if (size == 4)
        memcpy(to, from, 4);
    else if (size == 8)
        memcpy(to, from, 8);
    else if (size == 2)
        memcpy(to, from, 2);
    else
        memcpy(to, from, 1);
}

static element load(const void *data, qrt_type type, int64_t index)
{
    element e = {.u64 = 0};
    copy_element(&e, (const char *)data + (size_t)index * types[type].bytes, types[type].bytes);
    return e;
}

static void store(void *data, qrt_type type, int64_t index, element e)
{
    copy_element((char *)data + (size_t)index * types[type].bytes, &e, types[type].bytes);
}

/* Does no arithmetic on subnormal floats, which is very slow on some processors. */
static inline float from_half(uint16_t half)
{
    const uint32_t size = half & 0x7FFF, rebias = (127 - 15) << 23;
    element e = {.u32 = (size << 13) + (size >= 0x7C00 ? 2 * rebias : rebias)};
    if (size < 0x400)
        e.f32 = (float)size * 0x1p-24F;
    e.u32 |= (uint32_t)(half & 0x8000) << 16;
    return e.f32;
}

static float from_bfloat(uint16_t bfloat)
{
    return (element){.u32 = (uint32_t)bfloat << 16}.f32;
}

static uint16_t to_half(double number)
{
    uint16_t sign = signbit(number) ? 0x8000 : 0;
    double size = fabs(number);
    if (isnan(number))
        return sign | 0x7E00;
    if (size >= 65520)
        return sign | 0x7C00;
    int exponent = size < 0x1p-14 ? -14 : ilogb(size);
    /* The leading bit of the significand, and any carry from rounding, add to the exponent. */
    return sign | (uint16_t)(((exponent + 14) << 10) + (int)nearbyint(ldexp(size, 10 - exponent)));
}

static uint16_t to_bfloat(float number)
{
    element e = {.f32 = number};
    return isnan(number) ? 0x7FC0 : (uint16_t)((e.u32 + 0x7FFF + (e.u32 >> 16 & 1)) >> 16);
}

static int64_t truncate_to(qrt_type type, double number)
{
    if (type == QRT_BOOL)
        return number != 0;
    if (isnan(number))
        return 0;
    number = fmin(fmax(number, types[type].min), types[type].max);
    if (number < 0x1p63)
        return (int64_t)number;
    if (type == QRT_I64)
        return INT64_MAX;
    return number < 0x1p64 ? (int64_t)(uint64_t)number : -1;
}

double element_real(const void *data, qrt_type type, int64_t index)
{
    element e = load(data, type, index);
    switch (type) {
    case QRT_F32:
        return e.f32;
    case QRT_F64:
        return e.f64;
    case QRT_F16:
        return from_half(e.u16);
    case QRT_BF16:
        return from_bfloat(e.u16);
    case QRT_U64:
        return (double)e.u64;
    default:
        return (double)element_integer(data, type, index);
    }
}

int64_t element_integer(const void *data, qrt_type type, int64_t index)
{
    element e = load(data, type, index);
    switch (type) {
    case QRT_BOOL:
        return e.u8 != 0;
    case QRT_U8:
        return e.u8;
    case QRT_I8:
        return e.i8;
    case QRT_U16:
        return e.u16;
    case QRT_I16:
        return e.i16;
    case QRT_U32:
        return e.u32;
    case QRT_I32:
        return e.i32;
    case QRT_I64:
    case QRT_U64:
        return e.i64;
    default:
        return truncate_to(QRT_I64, element_real(data, type, index));
    }
}

void element_set_real(void *data, qrt_type type, int64_t index, double number)
{
    if (type == QRT_F32)
        store(data, type, index, (element){.f32 = (float)number});
    else if (type == QRT_F64)
        store(data, type, index, (element){.f64 = number});
    else if (type == QRT_F16)
        store(data, type, index, (element){.u16 = to_half(number)});
    else if (type == QRT_BF16)
        store(data, type, index, (element){.u16 = to_bfloat((float)number)});
    else
        element_set_integer(data, type, index, truncate_to(type, number));
}

void element_set_integer(void *data, qrt_type type, int64_t index, int64_t number)
{
    _Static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__, "the low bytes must come first");
    if (type_is_float(type))
        element_set_real(data, type, index, (double)number);
    else
        store(data, type, index, (element){.i64 = type == QRT_BOOL ? number != 0 : number});
}

void tensor_to_f32(arena *a, tensor *t)
{
    arena *scratch = arena_create(a);
    tensor old = *t;
    old.data = (void *)stored_borrow(scratch, t->data, tensor_bytes(t));
    const int64_t count = tensor_count(t);
    float *floats = ARENA_NEW(a, float, (size_t)count);
    /* Each 16-bit type has its own loop, since a model has hundreds of millions of weights. */
    if (old.type == QRT_F16)
        for (int64_t i = 0; i < count; i++)
            floats[i] = from_half(load(old.data, QRT_F16, i).u16);
    else if (old.type == QRT_BF16)
        for (int64_t i = 0; i < count; i++)
            floats[i] = from_bfloat(load(old.data, QRT_BF16, i).u16);
    else
        for (int64_t i = 0; i < count; i++)
            floats[i] = (float)element_real(old.data, old.type, i);
    arena_destroy(scratch);
    t->type = QRT_F32;
    t->data = floats;
}
