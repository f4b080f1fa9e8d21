#include "quant/rules.h"

#include "core/base/settings.h"
#include "core/ops/op.h"

#include <ctype.h>
#include <fnmatch.h>
#include <strings.h>

#define DEFAULT_PERCENTILE 99.999

enum {
    KEY_APPROACH,
    KEY_CALIBRATOR,
    KEY_PERCENTILE,
    KEY_ACTIVATIONS,
    KEY_WEIGHTS,
    KEY_WEIGHT_RANGE,
    KEY_SMOOTHING,
    KEY_BIAS_CORRECTION,
    KEY_ROUNDING,
    KEY_CONV_SUMS
};

const char *const rule_keys[] = {"approach", "calibrator",   "percentile", "activations",
                                 "weights",  "weight-range", "smoothing",  "bias-correction",
                                 "rounding", "conv-sums",    NULL};
const char *const approach_names[] = {"auto", "static", "dynamic", "weights", "float", NULL};
const char *const calibrator_names[] = {"auto", "minmax", "mean-minmax", "absmax", "percentile",
                                        "hist", "kl",     "mse",         NULL};

static qrt_status parse_smoothing(const char *text, layer_settings *s, qrt_error *error)
{
    s->strength = 0;
    if (strcasecmp(text, "auto") == 0)
        s->smoothing = SMOOTHING_AUTO;
    else if (strcasecmp(text, "off") == 0)
        s->smoothing = SMOOTHING_OFF;
    else if (parse_real("smoothing", text, 0, 1, &s->strength, NULL) == QRT_OK)
        s->smoothing = SMOOTHING_FIXED;
    else
        return FAIL(error, QRT_INVALID,
                    "smoothing must be auto, off or a strength from 0 to 1, not \"%s\"", text);
    return QRT_OK;
}

static qrt_status parse_either(const layer_rule *rule, const char *no, const char *yes, bool *flag,
                               qrt_error *error)
{
    int choice = 0;
    TRY(parse_choice(rule->key, rule->value, (const char *const[]){no, yes, NULL}, &choice, error));
    *flag = choice == 1;
    return QRT_OK;
}

static qrt_status unknown_key(const char *key, qrt_error *error)
{
    const char *nearest = nearest_name(key, rule_keys);
    if (nearest)
        return FAIL(error, QRT_INVALID, "unknown setting \"%s\". Did you mean \"%s\"?", key,
                    nearest);
    return FAIL(error, QRT_INVALID, "unknown setting \"%s\"", key);
}

static qrt_status apply_rule(const layer_rule *rule, layer_settings *s, qrt_error *error)
{
    int key = 0;
    int choice = 0;
    while (rule_keys[key] && strcmp(rule_keys[key], rule->key) != 0)
        key++;
    switch (key) {
    case KEY_APPROACH:
        TRY(parse_choice(rule->key, rule->value, approach_names, &choice, error));
        s->approach = (approach)choice;
        return QRT_OK;
    case KEY_CALIBRATOR:
        TRY(parse_choice(rule->key, rule->value, calibrator_names, &choice, error));
        s->calibrator = (calibrator)choice;
        return QRT_OK;
    case KEY_PERCENTILE:
        return parse_real(rule->key, rule->value, 50, 100, &s->percentile, error);
    case KEY_ACTIVATIONS:
        return parse_either(rule, "asymmetric", "symmetric", &s->symmetric_activations, error);
    case KEY_WEIGHTS:
        return parse_either(rule, "per-channel", "per-tensor", &s->per_tensor_weights, error);
    case KEY_WEIGHT_RANGE:
        return parse_either(rule, "symmetric", "asymmetric", &s->asymmetric_weights, error);
    case KEY_SMOOTHING:
        return parse_smoothing(rule->value, s, error);
    case KEY_BIAS_CORRECTION:
        return parse_switch(rule->key, rule->value, &s->bias_correction, error);
    case KEY_ROUNDING:
        return parse_either(rule, "compensated", "nearest", &s->round_to_nearest, error);
    case KEY_CONV_SUMS:
        return parse_either(rule, "auto", "int8", &s->int8_sums, error);
    default:
        return unknown_key(rule->key, error);
    }
}

qrt_status rules_add(arena *a, rule_list *rules, layer_rule rule, qrt_error *error)
{
    char *key = arena_printf(a, "%s", rule.key);
    for (char *c = key; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    rule.key = key;
    TRY(apply_rule(&rule, &(layer_settings){0}, error));
    rule.value = arena_printf(a, "%s", rule.value);
    if (rule.pattern)
        rule.pattern = arena_printf(a, "%s", rule.pattern);
    LIST_PUSH(a, *rules, rule);
    return QRT_OK;
}

/* A name also matches itself, since exporters put brackets in names. */
bool rule_matches(const layer_rule *rule, const node *layer)
{
    if (!rule->pattern || strcmp(rule->pattern, layer->name) == 0)
        return true;
    return !rule->exact && (fnmatch(rule->pattern, layer->name, 0) == 0 ||
                            fnmatch(rule->pattern, op_row_of(layer->op)->name, FNM_CASEFOLD) == 0);
}

/* rules_add has checked every rule, so none fails here. */
layer_settings settings_of(const rule_list *rules, const node *layer)
{
    layer_settings s = {.percentile = DEFAULT_PERCENTILE, .bias_correction = true};
    for (size_t i = 0; i < rules->count; i++)
        if (!rules->items[i].pattern)
            apply_rule(&rules->items[i], &s, NULL);
    for (size_t i = 0; layer && i < rules->count; i++)
        if (rules->items[i].pattern && rule_matches(&rules->items[i], layer))
            apply_rule(&rules->items[i], &s, NULL);
    return s;
}

static bool needs_data(const layer_rule *rule)
{
    layer_settings s = {.round_to_nearest = true};
    apply_rule(rule, &s, NULL);
    return s.approach == APPROACH_STATIC || s.calibrator != CALIBRATOR_AUTO ||
           s.smoothing == SMOOTHING_FIXED || !s.round_to_nearest || s.int8_sums;
}

static bool is_overridden(const rule_list *rules, const layer_rule *rule)
{
    for (const layer_rule *later = rule + 1; later < rules->items + rules->count; later++)
        if (strcmp(later->key, rule->key) == 0 &&
            strcmp(later->pattern ? later->pattern : "", rule->pattern ? rule->pattern : "") == 0)
            return true;
    return false;
}

const layer_rule *rule_needing_data(const rule_list *rules)
{
    for (size_t i = 0; i < rules->count; i++)
        if (needs_data(&rules->items[i]) && !is_overridden(rules, &rules->items[i]))
            return &rules->items[i];
    return NULL;
}

qrt_error rule_description(const layer_rule *rule)
{
    qrt_error text;
    if (rule->pattern)
        error_set(&text, "{layer} '%s:%s=%s'", rule->pattern, rule->key, rule->value);
    else
        error_set(&text, OPTION("%s") " %s", rule->key, rule->value);
    for (char *c = text.message; *c != *OPTION_END; c++)
        *c = (char)(*c == '-' ? '_' : *c);
    return text;
}

bool same_settings(const layer_settings *a, const layer_settings *b)
{
    return a->approach == b->approach && a->calibrator == b->calibrator &&
           a->smoothing == b->smoothing && a->strength == b->strength &&
           a->percentile == b->percentile && a->symmetric_activations == b->symmetric_activations &&
           a->per_tensor_weights == b->per_tensor_weights &&
           a->asymmetric_weights == b->asymmetric_weights &&
           a->bias_correction == b->bias_correction && a->round_to_nearest == b->round_to_nearest &&
           a->int8_sums == b->int8_sums;
}
