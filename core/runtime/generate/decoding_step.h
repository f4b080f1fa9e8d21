/* The interface between a search and the decoder. A row is one sequence that is being extended: a
 * beam of a sample that has not finished. */
#ifndef QRT_RUNTIME_GENERATE_DECODING_STEP_H
#define QRT_RUNTIME_GENERATE_DECODING_STEP_H

#include "qrt/qrt.h"

/* Upper bounds for every step of one generation. */
typedef struct decoding_limits {
    size_t rows, steps, bans;
    size_t choices; /* the tokens that each row offers, at every step */
} decoding_limits;

typedef struct decoding_step {
    size_t rows;
    const int32_t *tokens;  /* [rows]: each row's latest token */
    const int32_t *origins; /* [rows]: the previous step's row that each extends; -1 at first */
    const int32_t *offsets; /* [samples + 1]: sample s has rows offsets[s] up to offsets[s + 1] */
    size_t bans;
    const int32_t *banned; /* [rows, bans], filled up with -1 */
} decoding_step;

/* Both are [rows, choices], best first. The id is -1 where a row has no more tokens to offer. */
typedef struct token_choices {
    const float *log_probabilities;
    const int32_t *ids;
} token_choices;

/* The search's callbacks. They run on the thread that holds the stream, and may use arenas. */
typedef struct decoding_driver {
    /* Starts a search. Called again if another device takes over. */
    decoding_limits (*begin)(void *user, size_t samples);
    /* Takes the latest step's `choices`, or NULL before the first step. Sets `step` to the next
     * step, or to NULL to end the search. */
    qrt_status (*next)(void *user, const token_choices *choices, const decoding_step **step,
                       qrt_error *error);
    void *user;
} decoding_driver;

#endif
