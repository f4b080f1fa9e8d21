/* Comparing numbers and texts. */
#ifndef QRT_BASE_ORDER_H
#define QRT_BASE_ORDER_H

#include <stddef.h>
#include <stdint.h>
#include <string.h>

static inline size_t least_size(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t greatest_size(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline int64_t least_int(int64_t a, int64_t b)
{
    return a < b ? a : b;
}

static inline int64_t greatest_int(int64_t a, int64_t b)
{
    return a > b ? a : b;
}

/* For qsort, on numbers that are not NaN. */
static inline int doubles_ascending(const void *left, const void *right)
{
    double a = *(const double *)left;
    double b = *(const double *)right;
    return (a > b) - (a < b);
}

/* For qsort, on pointers to text: by bytes, whatever the locale. */
static inline int texts_ascending(const void *left, const void *right)
{
    return strcmp(*(const char *const *)left, *(const char *const *)right);
}

#endif
