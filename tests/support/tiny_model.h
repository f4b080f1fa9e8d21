/* A BERT checkpoint with seeded random weights, small enough to make afresh in each test. */
#ifndef QRT_TESTS_TINY_MODEL_H
#define QRT_TESTS_TINY_MODEL_H

enum {
    TINY_VOCABULARY = 32,
    TINY_POSITIONS = 32,
    TINY_HIDDEN = 64,
    TINY_HEADS = 2,
    TINY_LAYERS = 2,
    TINY_INTERMEDIATE = 128
};

typedef enum tiny_head {
    TINY_CLASSIFIER, /* with the labels NEGATIVE and POSITIVE */
    TINY_ENCODER,
    TINY_ANSWERER
} tiny_head;

/* Writes config.json, model.safetensors, vocab.txt and tokenizer_config.json into the new folder
 * test_path(name), and returns that path. The weights are the same at every call. */
const char *tiny_model(const char *name, tiny_head head);

/* From 2 to 13 words of the vocabulary, one token each, drawn with test_random. */
const char *tiny_sentence(void);

#endif
