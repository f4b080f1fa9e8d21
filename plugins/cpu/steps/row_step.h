/* Steps that make their result one whole row at a time, and so can also quantize it.
 *
 * The next step may adopt one whose result it alone reads. When the rows are few, the adopted step
 * then does nothing, and each thread of the reader makes all of them for itself: that is quicker
 * than waiting for the others and fetching theirs. */
#ifndef QRT_CPU_ROW_STEP_H
#define QRT_CPU_ROW_STEP_H

#include "lower.h"

enum { ROW_SOURCES = 2 };

/* The first member of such a step's data. */
typedef struct row_step row_step;
struct row_step {
    /* NULL if the rows are those of the first source, and only need quantizing. */
    void (*make_row)(const row_step *s, worker *w, size_t row, float *y);
    slot_id sources[ROW_SOURCES]; /* all that it reads, or none if it may not be adopted */
    qrt_dim count;
    step_output output;
    size_t adopted_rows; /* up to this many are left to the reader */
};

/* Adds the step: for the next node, or to prepare that node's input if `kernel` is NULL. */
void add_row_step(lowering *l, row_step *s, const char *kernel);

/* Fills in the count and the step_output, and adds the step. */
void lower_row_step(lowering *l, row_step *s, const qrt_operand *output, size_t width,
                    const char *kernel);

/* Writes the codes of consecutive rows of floats. */
void quantize_rows(const worker *w, sink to, const float *y, size_t row, size_t rows);

/* The step about to be added adopts l->adoptable, whose step_output has just one form. */
const row_step *adopt_row_step(lowering *l);

/* Makes the first rows in that form, within `adopted_bytes` of aligned memory, and gives them. */
const void *make_adopted_rows(const row_step *s, worker *w, size_t rows, void *memory);
size_t adopted_bytes(const row_step *s);

#endif
