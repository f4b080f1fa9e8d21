/* How each layer is to be quantized, as an ordered list of rules that each set one key.
 *
 *   approach         auto, static, dynamic, weights, or float to leave the layer alone
 *   calibrator       auto, minmax, mean-minmax, absmax, percentile, hist, kl, mse
 *   percentile       50 to 100, for the calibrator of that name
 *   activations      asymmetric, symmetric
 *   weights          per-channel, per-tensor
 *   weight-range     symmetric, asymmetric
 *   smoothing        auto, off, or SmoothQuant's strength from 0 to 1
 *   bias-correction  on, off
 *   rounding         compensated, nearest
 *   conv-sums        auto, int8
 *
 * The first value of each is its default. Flags, recipes and the API all come through here. */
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
    SMOOTHING_AUTO, /* from the layer's error; off without data, or with a named calibrator */
    SMOOTHING_OFF,
    SMOOTHING_FIXED,
    SMOOTHING_TIED /* what auto can come to for a tied head (tied.h); no rule names it */
} smoothing;

/* NULL-terminated. The first two are indexed by their enums. */
extern const char *const approach_names[], *const calibrator_names[], *const rule_keys[];

typedef struct layer_settings {
    approach approach;
    calibrator calibrator;
    smoothing smoothing;
    double strength; /* with SMOOTHING_FIXED */
    double percentile;
    bool symmetric_activations, per_tensor_weights, asymmetric_weights, bias_correction;
    bool round_to_nearest;
    bool int8_sums; /* a Conv rounds its sums wherever other runtimes need that to run it in INT8 */
} layer_settings;

/* `pattern` is a node's name, or an fnmatch pattern of names or of op types; NULL is every layer.
 * Rules with a pattern win over those without, and among each kind the later wins. */
typedef struct layer_rule {
    const char *pattern, *key, *value;
    bool exact; /* `pattern` is a name and nothing else; for rules that a program makes */
} layer_rule;
typedef LIST(layer_rule) rule_list;

/* Appends a copy of the rule, whose key may have any letter case and _ for -. Fails on a bad value,
 * and on an unknown key, for which it suggests the nearest. */
qrt_status rules_add(arena *a, rule_list *rules, layer_rule rule, qrt_error *error);

bool rule_matches(const layer_rule *rule, const node *layer);

/* With a NULL `layer`, what the rules without a pattern come to. */
layer_settings settings_of(const rule_list *rules, const node *layer);

/* The first rule that cannot be followed without calibration, or NULL. `rounding = compensated` is
 * one: it is the default only where there is data. */
const layer_rule *rule_needing_data(const rule_list *rules);

/* For messages, as in "--approach static" or "--layer '*dense:approach=static'". */
qrt_error rule_description(const layer_rule *rule);

bool same_settings(const layer_settings *a, const layer_settings *b);

#endif
