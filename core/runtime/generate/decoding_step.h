/* The interface between a search and the decoder. A row is one sequence that is being extended: a
 * beam of a sample that has not finished. */
#ifndef QRT_RUNTIME_GENERATE_DECODING_STEP_H
#define QRT_RUNTIME_GENERATE_DECODING_STEP_H

#include "qrt/qrt.h"

/* The texts that a generation starts from, without padding. */
typedef struct decoding_sources {
    size_t samples;
    const int32_t *tokens;
    const int32_t *offsets; /* [samples + 1]: sample s has tokens offsets[s] up to offsets[s + 1] */
} decoding_sources;

/* Upper bounds for every step of one generation. `steps` costs nothing until it is reached. */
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
    bool wants_logits;     /* costs a device with its own memory a download */
} decoding_step;

typedef struct token_choices {
    /* Both are [rows, choices], best first. The id is -1 where a row has no more to offer. */
    const float *log_probabilities;
    const int32_t *ids;
    float *logits; /* [rows, vocabulary] if the step wanted them; the search may overwrite them */
    size_t vocabulary;
} token_choices;

/* The search's callbacks. They run on the thread that holds the stream, and may use arenas. */
typedef struct decoding_driver {
    /* Starts a search. Called again if another device takes over. The sources' arrays last until
     * the search ends. */
    decoding_limits (*begin)(void *user, const decoding_sources *sources);
    /* Takes the latest step's `choices`, or NULL before the first step. Sets `step` to the next
     * step, or to NULL to end the search. */
    qrt_status (*next)(void *user, const token_choices *choices, const decoding_step **step,
                       qrt_error *error);
    void *user;
} decoding_driver;

#endif
