/* Carries the elements of small integer tensors through ops as dims, so that the shapes which a
 * model computes are known before it runs. Each call follows the setting of the output's shape, and
 * leaves the elements unknown where it cannot derive them all. */
#ifndef QRT_OPS_ELEMENTS_H
#define QRT_OPS_ELEMENTS_H

#include "core/ops/op.h"

/* How many elements `v` has, if they are all known; otherwise -1. */
int known_elements(const graph *g, const value *v);

/* The number of elements if `v` is a tensor that could carry them; otherwise -1. */
int element_capacity(const value *v);

/* Gives `v` these elements, converted to its type. A NULL among them stands for unknown. */
void set_elements(graph *g, value *v, const dim *const *elements);

/* For an op that keeps the elements in their order. */
void carry_elements(graph *g, const value *from, value *to);

/* The same for a Cast, which also sees extents that have passed through floats. */
void cast_elements(graph *g, const value *from, value *to);

/* An element of a float tensor, rounded towards zero, if it follows from shapes; otherwise NULL. */
const dim *truncated_element(const graph *g, const value *v, int index);

/* Rounds towards zero, as Div and Cast do. NULL if `b` may be negative and leave a remainder. */
const dim *truncated_quotient(const dim *a, const dim *b);

/* For an elementwise op: `combine` gets an element of each input, and may return NULL. */
enum { MAX_COMBINED_INPUTS = 8 };
typedef const dim *(*element_rule)(const node *n, const dim *const *operands);
void combine_elements(graph *g, node *n, element_rule combine);

/* For an op that only rearranges its first `data_inputs`, as its other inputs direct. */
void move_elements(graph *g, node *n, int data_inputs);

/* 1 or 0 if `d` is positive for all values of the symbols, or for none; otherwise NULL. */
const dim *decide_positive(const dim *d);

/* Likewise, whether `d` is zero. */
const dim *decide_zero(const dim *d);

#endif
