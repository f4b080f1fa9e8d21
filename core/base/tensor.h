/* Element types, and tensors of known shape. */
#ifndef QRT_BASE_TENSOR_H
#define QRT_BASE_TENSOR_H

#include "core/base/memory.h"
#include "qrt/plugin.h"

/* No tensor has more elements, so byte counts never overflow. */
#define MAX_ELEMENTS ((int64_t)1 << 36)

/* Dense and row-major. Owns nothing. */
typedef struct tensor {
    qrt_type type;
    int rank;
    int64_t shape[QRT_MAX_RANK];
    void *data;
} tensor;

typedef struct named_tensor {
    const char *name;
    tensor tensor;
} named_tensor;

size_t type_bytes(qrt_type type);     /* 0 for a number that is no qrt_type */
const char *type_name(qrt_type type); /* as NumPy spells it: "float32" */
bool type_is_float(qrt_type type);

/* The product of the extents, or -1 if one is negative or they exceed MAX_ELEMENTS. */
int64_t shape_count(const int64_t *shape, size_t rank);

int64_t tensor_count(const tensor *t);
size_t tensor_bytes(const tensor *t);

/* "[2,64]", with "?" for a negative extent. Use in place: shape_text(shape, rank).text. */
typedef struct short_text {
    char text[192];
} short_text;
short_text shape_text(const int64_t *shape, size_t rank);

/* Read or write one element, of any type and alignment. A real stored as an integer is truncated
 * and saturates, and NaN becomes 0. An integer stored in a narrower integer type wraps. */
double element_real(const void *data, qrt_type type, int64_t index);
int64_t element_integer(const void *data, qrt_type type, int64_t index);
void element_set_real(void *data, qrt_type type, int64_t index, double number);
void element_set_integer(void *data, qrt_type type, int64_t index, int64_t number);

/* Replaces the data of a float tensor with an FP32 copy in `a`. The data may be stored. */
void tensor_to_f32(arena *a, tensor *t);

#endif
