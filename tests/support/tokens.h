/* Batches of token ids for the tiny BERT, or any model with its inputs and a larger vocabulary. */
#ifndef QRT_TESTS_TOKENS_H
#define QRT_TESTS_TOKENS_H

#include "tests/support/running.h"

typedef struct token_batch {
    int64_t samples, length;
    int64_t *ids, *mask, *types;
} token_batch;

/* Random ids and types under a mask of ones. */
token_batch random_tokens(int64_t samples, int64_t length);

/* Sets those of the three inputs that the model has, and returns the first failure. */
qrt_status set_tokens(qrt_request *request, const token_batch *batch, qrt_error *error);

/* Runs, and returns a copy of the first output. */
tensor run_tokens(qrt_request *request, const token_batch *batch);

#endif
