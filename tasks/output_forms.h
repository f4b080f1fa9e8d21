/* What a graph shows about each output's layout: whether a small error in a layer can change its
 * shape or the order of its rows. That decides how two models' outputs are compared. */
#ifndef QRT_TASKS_OUTPUT_FORMS_H
#define QRT_TASKS_OUTPUT_FORMS_H

#include "core/graph/graph.h"

typedef enum form_kind {
    FORM_FIXED,   /* the inputs alone decide its shape */
    FORM_ROWS,    /* a list of rows that the model selected, such as detections */
    FORM_SIGNAL,  /* a waveform or a spectrogram whose length the model chose */
    FORM_VARYING, /* the model chooses its shape in some other way, as by leaving a loop */
    FORM_COUNT    /* one integer that follows from a NonMaxSuppression, such as its count */
} form_kind;

typedef struct output_form {
    form_kind kind;
    int axis;       /* along which the rows lie, or a signal's time runs */
    bool is_padded; /* the rows are filled up to a fixed count, with rows of 0 or -1 */
    bool is_ranked; /* it depends on the order that a TopK found */
} output_form;

/* Whether a row that holds only such numbers is padding. */
bool may_be_padding(output_form form, double number);

/* By the output's index, in `a`. */
const output_form *output_forms_of(arena *a, const graph *g);

#endif
