/* The expanded form of a dim, which dim.c and dim_rules.c compute with. */
#ifndef QRT_GRAPH_POLYNOMIAL_H
#define QRT_GRAPH_POLYNOMIAL_H

#include "core/graph/dim.h"

enum { MAX_TERMS = 12, MAX_DEGREE = 6 };

typedef struct term {
    int64_t coefficient;
    int degree;
    const dim *atoms[MAX_DEGREE];
} term;

typedef struct polynomial {
    int count;
    term terms[MAX_TERMS];
} polynomial;

/* ---- dim.c ---- */

/* One of the binary kinds, on numbers. It saturates. */
int64_t dim_apply(dim_kind kind, int64_t a, int64_t b);

polynomial polynomial_of(const dim *d);
const dim *polynomial_dim(dim_table *table, const polynomial *p);

/* False if the result does not fit. A term that cancels stays, with the coefficient 0. */
bool polynomial_add_term(polynomial *p, const term *t);

/* ---- dim_rules.c ---- */

/* floor(a / b) in terms of a simpler quotient, or NULL if there is none. */
const dim *simpler_quotient(const dim *a, const dim *b);

/* Cancels a minimum against a maximum: max(n - 3, 0) + min(n, 3) is n. */
void join_complements(polynomial *p);

/* Narrows the range of a sum whose terms depend on each other: n - 7 * div(n, 7) is 0 to 6. */
void tighten_range(dim *sum);

#endif
