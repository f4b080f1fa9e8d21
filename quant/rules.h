/* How each layer is to be quantized, as an ordered list of rules that each set one key. Flags,
 * recipes, the API and the tuner all make such rules. `rule_table` lists the keys and values. */
#ifndef QRT_QUANT_RULES_H
#define QRT_QUANT_RULES_H

#include "core/graph/graph.h"

typedef enum approach {
    APPROACH_AUTO,
    APPROACH_STATIC,
    APPROACH_DYNAMIC,
    APPROACH_WEIGHTS,
    APPROACH_FLOAT
} approach;

typedef enum calibrator {
    CALIBRATOR_AUTO, /* a range for each channel, with a margin for data not yet seen */
    CALIBRATOR_MINMAX,
    CALIBRATOR_MEAN_MINMAX,
    CALIBRATOR_ABSMAX,
    CALIBRATOR_PERCENTILE,
    CALIBRATOR_HIST,
    CALIBRATOR_KL,
    CALIBRATOR_MSE
} calibrator;

typedef enum smoothing {
    SMOOTHING_AUTO, /* chosen by the layer's error; off without data or with a set calibrator */
    SMOOTHING_OFF,
    SMOOTHING_FIXED,
    SMOOTHING_TIED /* what auto may choose for a tied head (linear/tied.h); not a choice */
} smoothing;

typedef enum rule_key {
    RULE_APPROACH,
    RULE_CALIBRATOR,
    RULE_PERCENTILE,
    RULE_ACTIVATIONS,
    RULE_WEIGHTS,
    RULE_WEIGHT_RANGE,
    RULE_SMOOTHING,
    RULE_BIAS_CORRECTION,
    RULE_ROUNDING,
    RULE_CONV_SUMS,
    RULE_KEYS
} rule_key;

typedef struct rule_syntax {
    const char *name;
    const char *choices[CALIBRATOR_MSE + 2]; /* NULL-terminated; the first is the default */
} rule_syntax;

extern const rule_syntax rule_table[RULE_KEYS];
extern const char *const *const approach_names; /* indexed by `approach` */

/* The names of every approach but APPROACH_FLOAT, which makes sense only with a pattern. */
#define QUANTIZING_APPROACHES "auto", "static", "dynamic", "weights"

typedef struct layer_settings {
    approach approach;
    calibrator calibrator;
    smoothing smoothing;
    double strength; /* with SMOOTHING_FIXED */
    double percentile;
    bool symmetric_activations, per_tensor_weights, asymmetric_weights, bias_correction;
    bool round_to_nearest;
    bool int8_sums; /* quantize a Conv's sums wherever other runtimes need that to run in INT8 */
} layer_settings;

/* `pattern` is a node's name, or an fnmatch pattern of names or of op types; NULL is every layer.
 * Rules with a pattern win over rules without one. Otherwise the later rule wins. */
typedef struct layer_rule {
    const char *pattern;
    const char *key, *value; /* as text; once parsed, used only in messages and the recipe */
    bool exact;              /* `pattern` is a literal node name */
    /* Set by rules_add: */
    rule_key id;
    int choice;    /* an index into the key's choices, SMOOTHING_FIXED, or a switch's state */
    double number; /* a percentile, or the strength of SMOOTHING_FIXED */
} layer_rule;
typedef LIST(layer_rule) rule_list;

/* Parses the rule's key and value, and appends a copy. The key may have any letter case, and _ for
 * -. Fails on a bad value, or on an unknown key, for which the message suggests the nearest. */
qrt_status rules_add(arena *a, rule_list *rules, layer_rule rule, qrt_error *error);

/* Whether any rule sets `key` for the layer, to a value other than auto. */
bool rules_set_key(const rule_list *rules, const node *layer, rule_key key);

bool rule_matches(const layer_rule *rule, const node *layer);

/* The settings that the rules give `layer`. If it is NULL, only rules without a pattern count. */
layer_settings settings_of(const rule_list *rules, const node *layer);

/* The first rule that needs calibration data, or NULL. That includes an explicit `rounding =
 * compensated`, which is the default only when there is data. */
const layer_rule *rule_needing_data(const rule_list *rules);

/* Names the rule for a message: the option and its value, or the `layer` option and the pattern. */
qrt_error rule_description(const layer_rule *rule);

bool same_settings(const layer_settings *a, const layer_settings *b);

#endif
