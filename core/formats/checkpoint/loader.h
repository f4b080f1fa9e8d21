/* The functions that an architecture is written with: they read config.json, and add PyTorch's
 * modules as nodes. The first failure is kept in the builder's status, and later calls return
 * placeholders, so an architecture need not check each call. */
#ifndef QRT_FORMATS_CHECKPOINT_LOADER_H
#define QRT_FORMATS_CHECKPOINT_LOADER_H

#include "core/formats/checkpoint/safetensors.h"
#include "core/formats/config.h"
#include "core/ops/builder.h"

typedef struct loader {
    builder builder;
    arena *scratch;
    config_file config;
    safetensors *weights;
    bool is_pooled; /* sentence-transformers' modules take the encoder's vectors */
} loader;

/* ---- config.c ---- */

/* Fails with a message about the config, unless the loader has failed already. */
#define CONFIG_FAIL(l, status, ...) config_fail(l, status, arena_printf((l)->scratch, __VA_ARGS__))
void config_fail(loader *l, qrt_status status, const char *cause);

/* Each gives `absent` for a key that is missing or null. Sizes and reals are positive. */
int64_t config_size(loader *l, const char *key, int64_t absent);
int64_t config_index(loader *l, const char *key, int64_t absent); /* may be 0 */
double config_real(loader *l, const char *key, double absent);
const char *config_text(loader *l, const char *key, const char *absent);
bool config_flag(loader *l, const char *key, bool absent);

/* Reads an activation's name, and translates it to the name that the Linear op uses. */
const char *config_activation(loader *l, const char *key, const char *absent);

int64_t config_label_count(loader *l);

/* The name of transformers' class for the model, or NULL if the config names none. */
const char *config_class(loader *l);

/* Fails unless the key is absent, null, false or empty. */
void config_refuse(loader *l, const char *key);

/* ---- modules.c ---- A node is named `module`, and its weight "<module>.weight". */

typedef struct linear_layer {
    const char *module;
    int64_t width;          /* of the output */
    const char *activation; /* or NULL */
    value *residual;        /* or NULL */
    value *weight;          /* NULL for the module's own */
    bool unbiased;
} linear_layer;

bool has_module(const loader *l, const char *module);
value *load_table(loader *l, const char *module, int64_t rows, int64_t width);
value *add_linear(loader *l, value *x, linear_layer layer);
value *add_layer_norm(loader *l, value *x, const char *module, float epsilon);
value *add_rms_norm(loader *l, value *x, const char *module, float epsilon);

/* Turns a mask of ones and zeros into Attention's key bias. */
value *add_key_bias(builder *b, value *mask);

/* ---- position_bias.c ---- */

typedef struct bias_buckets {
    int64_t heads, count, max_distance;
    bool causal; /* later keys are masked, and have no buckets */
} bias_buckets;

/* Adds the relative position bias, [1, heads, length, length], from the table of `module`. */
value *add_position_bias(loader *l, const char *module, const bias_buckets *t, const dim *length);

/* ---- The architectures: each adds the graph's inputs, nodes and outputs ---- */

void load_bert(loader *l);
void load_distilbert(loader *l);
void load_electra(loader *l);
void load_mpnet(loader *l);
void load_roberta(loader *l);
void load_t5(loader *l);
void load_mt5(loader *l);

#endif
