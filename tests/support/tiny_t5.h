/* A T5 checkpoint with seeded random weights, small enough to make afresh in each test. */
#ifndef QRT_TESTS_TINY_T5_H
#define QRT_TESTS_TINY_T5_H

enum {
    TINY_T5_VOCABULARY = 40,
    TINY_T5_WIDTH = 48,
    TINY_T5_HEADS = 2,
    TINY_T5_HEAD_WIDTH = 16,
    TINY_T5_INNER_WIDTH = 80,
    TINY_T5_ENCODER_LAYERS = 2,
    TINY_T5_DECODER_LAYERS = 3,
    TINY_T5_BUCKETS = 8,
    TINY_T5_MAX_DISTANCE = 16
};

enum { TINY_T5_PAD, TINY_T5_END, TINY_T5_UNKNOWN, TINY_T5_FIRST_WORD };

typedef enum tiny_t5_kind {
    TINY_T5,     /* ReLU, and a head tied to the embeddings */
    TINY_FLAN_T5 /* gated GELU, and a head of its own */
} tiny_t5_kind;

/* Writes config.json, model.safetensors and tokenizer.json into the new folder test_path(name), and
 * returns that path. Each word of tiny_sentence is one token. The weights are the same at every
 * call. */
const char *tiny_t5(const char *name, tiny_t5_kind kind);

#endif
