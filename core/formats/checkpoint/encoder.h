/* The network of BERT and its relatives: an encoder with learned positions and a norm after each
 * residual, and its heads. bert.c has what tells the relatives apart. */
#ifndef QRT_FORMATS_CHECKPOINT_ENCODER_H
#define QRT_FORMATS_CHECKPOINT_ENCODER_H

#include "core/formats/checkpoint/loader.h"

enum { MAX_CLASS_PREFIXES = 3 };

typedef struct layer_names {
    const char *list; /* before a layer's number; the rest follow it */
    const char *attention, *query, *key, *value, *attention_output, *attention_norm;
    const char *inner, *output, *output_norm;
} layer_names;

typedef struct family {
    const char *class_prefixes[MAX_CLASS_PREFIXES]; /* of transformers' classes for this network */
    const char *base; /* before the encoder's modules, where the checkpoint has a head */
    const layer_names *layer;
    bool has_pooler; /* which a checkpoint may still lack */
    /* From the first token to the classifier's input; NULL where that is the encoder's pooler. */
    const char *summary, *summary_activation;
    const char *classifier;
    /* As in RoBERTa: positions follow from the ids, and a single token type is no input. */
    bool counts_past_padding;
} family;

typedef struct encoder {
    loader *loader;
    const family *family;
    const char *base; /* the family's, or ""; load_encoder sets it */
    int64_t vocabulary, positions;
    int64_t token_types; /* 0 if there is no such table */
    int64_t pad;         /* the id of padding, where positions count past it */
    int64_t embedding_width, width, inner_width, heads, layers;
    bias_buckets buckets; /* zero if there is no position bias */
    const char *activation;
    float epsilon;
} encoder;

/* Adds the inputs, the encoder and the head that the config names. */
void load_encoder(encoder *e);

#endif
