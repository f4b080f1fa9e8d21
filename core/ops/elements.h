/* Symbolic evaluation of small integer tensors. Their elements are tracked as dims, so that shapes
 * which a model computes are known before it runs. A shape rule calls these functions after
 * set_output. Unless every element of the output can be derived, none is recorded. */
#ifndef QRT_OPS_ELEMENTS_H
#define QRT_OPS_ELEMENTS_H

#include "core/ops/op.h"

/* How many elements `v` has, if they are all known; otherwise -1. */
int known_elements(const graph *g, const value *v);

/* The number of elements if `v` is a small, fixed-shape integer or bool tensor; otherwise -1. */
int element_capacity(const value *v);

/* Records `elements` on `v`, converted to its type. Records nothing if any of them is NULL. */
void set_elements(graph *g, value *v, const dim *const *elements);

/* Gives `to` the elements of `from`, for an op that keeps their order, such as Reshape or Cast.
 * Across a Cast, also recovers extents that the model has computed in floats. */
void carry_elements(graph *g, const value *from, value *to);

/* An element of a float tensor, rounded towards zero, if it follows from shapes; otherwise NULL. */
const dim *truncated_element(const graph *g, const value *v, int index);

/* a / b, rounded towards zero as by Div. NULL if `b` may be negative and leave a remainder. */
const dim *truncated_quotient(const dim *a, const dim *b);

/* For an elementwise op: `combine` gets an element of each input, and may return NULL. */
enum { MAX_COMBINED_INPUTS = 8 };
typedef const dim *(*element_rule)(const node *n, const dim *const *operands);
void combine_elements(graph *g, node *n, element_rule combine);

/* For an op, such as Gather, that only rearranges the elements of its first `data_inputs`. */
void move_elements(graph *g, node *n, int data_inputs);

/* The constant 1 if `d` is always positive, 0 if it never is; NULL if that depends on symbols. */
const dim *decide_positive(const dim *d);

/* The constant 1 if `d` is always zero, 0 if it never is; NULL if that depends on symbols. */
const dim *decide_zero(const dim *d);

#endif
