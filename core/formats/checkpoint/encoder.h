/* The network of BERT and its relatives: a post-norm encoder with learned positions, and its heads.
 * bert.c describes each relative. */
#ifndef QRT_FORMATS_CHECKPOINT_ENCODER_H
#define QRT_FORMATS_CHECKPOINT_ENCODER_H

#include "core/formats/checkpoint/loader.h"

enum { MAX_CLASS_PREFIXES = 3 };

typedef struct layer_names {
    const char *list; /* modules are named "<list>.<layer number>.<one of those below>" */
    const char *attention, *query, *key, *value, *attention_output, *attention_norm;
    const char *inner, *output, *output_norm;
} layer_names;

typedef struct family {
    const char *class_prefixes[MAX_CLASS_PREFIXES]; /* of transformers' classes for this network */
    const char *base; /* the prefix of the encoder's modules, if the checkpoint has a head */
    const layer_names *layer;
    bool has_pooler; /* though a checkpoint may lack its weights */
    /* The Linear between the first token and the classifier; NULL to use the encoder's pooler. */
    const char *summary, *summary_activation;
    const char *classifier;
    /* As in RoBERTa: positions start after the padding id, and one token type needs no input. */
    bool positions_follow_padding;
} family;

typedef struct encoder {
    loader *loader;
    const family *family;
    const char *base; /* the family's, or ""; load_encoder sets it */
    int64_t vocabulary, positions;
    int64_t token_types; /* 0 if there is no such table */
    int64_t pad;         /* the padding id, for `positions_follow_padding` */
    int64_t embedding_width, width, inner_width, heads, layers;
    bias_buckets buckets; /* zero if there is no position bias */
    const char *activation;
    float epsilon;
} encoder;

/* Adds the inputs, the encoder and the head that the config names. */
void load_encoder(encoder *e);

#endif
