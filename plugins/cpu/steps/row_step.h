/* Steps that make their result one whole row at a time, and so can also quantize it. */
#ifndef QRT_CPU_ROW_STEP_H
#define QRT_CPU_ROW_STEP_H

#include "lower.h"

/* The first member of such a step's data. */
typedef struct row_step row_step;
struct row_step {
    void (*make_row)(const row_step *s, worker *w, size_t row, float *y);
    qrt_dim count;
    outlet outlet;
};

/* Fills in the count and the outlet, and adds the step. */
void lower_row_step(lowering *l, row_step *s, const qrt_operand *output, size_t width,
                    const char *kernel);

#endif
