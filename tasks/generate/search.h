/* Greedy and beam search over a batch, with transformers' meaning for each setting. The caller gets
 * a step from search_next, runs the model, and gives each row's best tokens to search_advance.
 * Samples do not affect each other. Memory grows with the outputs, in the search's arena. */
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

/* Who chose max_new_tokens. */
typedef enum limit_origin { LIMIT_FROM_USER, LIMIT_FROM_MODEL, LIMIT_FROM_QRT } limit_origin;

typedef struct token_list {
    const int32_t *ids;
    size_t count;
} token_list;

/* The last of `tokens` has `bias` added to its score wherever the others have just come. */
typedef struct phrase {
    token_list tokens;
    float bias;
} phrase;

typedef struct phrase_list {
    const phrase *items;
    size_t count;
} phrase_list;

/* What bans tokens or changes their scores. Zero turns each rule off. */
typedef struct token_rules {
    size_t no_repeat_ngram_size, encoder_no_repeat_ngram_size;
    double repetition_penalty, encoder_repetition_penalty; /* 1 is also off */
    token_list forced_first, forced_last; /* forced_bos_token_id and forced_eos_token_id */
    token_list suppressed, suppressed_first;
    phrase_list bad_words; /* their last tokens are banned, and `bias` is not used */
    phrase_list sequence_bias;
    size_t decay_start; /* with the next, exponential_decay_length_penalty */
    double decay_factor;
    bool renormalize;
} token_rules;

typedef struct search_settings {
    size_t beams;                          /* 1 is greedy */
    size_t min_new_tokens, max_new_tokens; /* the maximum is at least 1, and counts the end token */
    limit_origin limit_origin;
    bool cuts_loops; /* an output is also cut once it has repeated a long passage */
    double length_penalty;
    early_stopping early_stopping;
    int32_t start_token;
    token_list end_tokens;
    token_rules rules;
    /* Why the model's files ask for more than this search does, or NULL. */
    const char *refusal_if_greedy, *refusal_with_beams;
} search_settings;

/* What was generated: without the start token, and with the end token if it came. */
typedef struct search_output {
    const int32_t *tokens;
    size_t length;
    bool done;
    bool cut; /* done by reaching max_new_tokens, or by `cuts_loops` */
} search_output;

typedef struct search_state search_state;

/* Borrows the arrays of `settings` and of `sources`. */
search_state *search_create(arena *a, const search_settings *settings,
                            const decoding_sources *sources);

decoding_limits search_limits(const search_state *s);

/* The rows to score next, valid until search_advance; NULL when every sample is done. */
const decoding_step *search_next(search_state *s);

/* Takes the best tokens of each row of the latest step. Fails if a row has no usable token. */
qrt_status search_advance(search_state *s, const token_choices *choices, qrt_error *error);

/* The tokens that are certain so far; with several beams, there are none until the sample is done.
 * Valid until the next search_advance or, once the sample is done, as long as the search. */
search_output search_result(const search_state *s, size_t sample);

#endif
