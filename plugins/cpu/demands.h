/* Finds the forms in which each buffer is read (lower.h), before any step is made.
 *
 * Quantizing commutes with the ops that only move or pick elements. So if such an op's output is
 * read in one quantized form alone, the op asks for its input in that form too, and so on back to
 * a step that computes something. The answers are the same, and no floats pass through memory. */
#ifndef QRT_CPU_DEMANDS_H
#define QRT_CPU_DEMANDS_H

#include "lower.h"

/* Fills in l->demands, which is zeroed. */
void note_demands(lowering *l);

/* Describes the quantized form in which `reader` needs `input`. The form has no slot yet. */
quantized_form quantized_form_for(const qrt_node *reader, const qrt_operand *input);

/* Returns the form of `x` that is equal to `wanted`, or NULL. */
quantized_form *find_form(const lowering *l, const qrt_operand *x, const quantized_form *wanted);

/* If input `index` of such an op has been written in the form that its output needs, returns that
 * form; else NULL. `column` is where a Concat puts the input, and otherwise 0. */
const quantized_form *carried_form(const lowering *l, const qrt_node *node, size_t index,
                                   size_t column);

#endif
