/* Greedy and beam search over a batch, with transformers' meaning for each setting. The caller gets
 * a step from search_next, runs the model, and gives each row's best tokens to search_advance.
 * Samples do not affect each other, and nothing is allocated after search_create. */
#ifndef QRT_TASKS_GENERATE_SEARCH_H
#define QRT_TASKS_GENERATE_SEARCH_H

#include "core/base/memory.h"
#include "core/runtime/generate/decoding_step.h"

/* When to stop a sample once it has as many finished sequences as beams. */
typedef enum early_stopping {
    STOP_WHEN_UNLIKELY, /* false: if no beam, by ending now, would beat the worst finished one */
    STOP_WHEN_FULL,     /* true: at once */
    STOP_WHEN_CERTAIN   /* "never": if no beam could do so at any length */
} early_stopping;

typedef struct search_settings {
    size_t beams;                          /* 1 is greedy */
    size_t min_new_tokens, max_new_tokens; /* the maximum is at least 1, and counts the end token */
    size_t no_repeat_ngram_size;           /* or 0 */
    double length_penalty;
    early_stopping early_stopping;
    int32_t start_token;
    const int32_t *end_tokens;
    size_t end_token_count;
    bool limit_asked_for; /* the user set max_new_tokens, so reaching it needs no warning */
} search_settings;

/* What was generated: without the start token, and with the end token if it came. */
typedef struct search_output {
    const int32_t *tokens;
    size_t length;
    bool done;
    bool cut; /* done by reaching max_new_tokens */
} search_output;

typedef struct search_state search_state;

search_state *search_create(arena *a, const search_settings *settings, size_t samples);

decoding_limits search_limits(const search_state *s);

/* The rows to score next, valid until search_advance; NULL when every sample is done. */
const decoding_step *search_next(search_state *s);

/* Takes the best tokens of each row of the latest step. Fails if a row has no usable token. */
qrt_status search_advance(search_state *s, const token_choices *choices, qrt_error *error);

/* The tokens that are certain so far; with several beams, there are none until the sample is done.
 * Valid until the next search_advance or, once the sample is done, as long as the search. */
search_output search_result(const search_state *s, size_t sample);

#endif
