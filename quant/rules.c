#include "quant/rules.h"

#include "core/base/settings.h"
#include "core/ops/nn/recurrent.h"
#include "core/options/option.h"

#include <ctype.h>
#include <fnmatch.h>

#define DEFAULT_PERCENTILE 99.999

/* The choices are in the order of the key's enum, or of false and true in layer_settings. */
const rule_syntax rule_table[RULE_KEYS] = {
    [RULE_APPROACH] = {"approach", {QUANTIZING_APPROACHES, "float"}},
    [RULE_CALIBRATOR] = {"calibrator",
                         {"auto", "minmax", "mean-minmax", "absmax", "percentile", "hist", "kl",
                          "mse"}},
    [RULE_PERCENTILE] = {.name = "percentile"}, /* a number from 50 to 100 */
    [RULE_ACTIVATIONS] = {"activations", {"asymmetric", "symmetric"}},
    [RULE_WEIGHTS] = {"weights", {"per-channel", "per-tensor"}},
    [RULE_WEIGHT_RANGE] = {"weight-range", {"symmetric", "asymmetric"}},
    [RULE_SMOOTHING] = {"smoothing", {"auto", "off"}},    /* or SmoothQuant's strength */
    [RULE_BIAS_CORRECTION] = {.name = "bias-correction"}, /* a switch, on by default */
    [RULE_ROUNDING] = {"rounding", {"compensated", "nearest"}},
    [RULE_CONV_SUMS] = {"conv-sums", {"auto", "int8"}},
};
const char *const *const approach_names = rule_table[RULE_APPROACH].choices;

static qrt_status parse_key(arena *a, layer_rule *rule, qrt_error *error)
{
    char *key = arena_printf(a, "%s", rule->key);
    for (char *c = key; *c; c++)
        *c = (char)(*c == '_' ? '-' : tolower((unsigned char)*c));
    rule->key = key;
    const char *names[RULE_KEYS + 1] = {0};
    for (rule->id = 0; rule->id < RULE_KEYS; rule->id++) {
        names[rule->id] = rule_table[rule->id].name;
        if (strcmp(names[rule->id], key) == 0)
            return QRT_OK;
    }
    return FAIL(error, QRT_INVALID, "unknown setting \"%s\"%s", key, suggestion(a, key, names));
}

static qrt_status parse_value(layer_rule *rule, qrt_error *error)
{
    const char *key = rule->key, *text = rule->value;
    if (rule->id == RULE_PERCENTILE)
        return parse_real(key, text, 50, 100, &rule->number, error);
    if (rule->id == RULE_BIAS_CORRECTION) {
        bool on = false;
        TRY(parse_switch(key, text, &on, error));
        rule->choice = on;
        return QRT_OK;
    }
    const char *const *choices = rule_table[rule->id].choices;
    if (rule->id != RULE_SMOOTHING)
        return parse_choice(key, text, choices, &rule->choice, error);
    rule->choice = SMOOTHING_FIXED;
    if (parse_choice(key, text, choices, &rule->choice, NULL) == QRT_OK ||
        parse_real(key, text, 0, 1, &rule->number, NULL) == QRT_OK)
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "smoothing must be auto, off or a strength from 0 to 1, not \"%s\"", text);
}

qrt_status rules_add(arena *a, rule_list *rules, layer_rule rule, qrt_error *error)
{
    TRY(parse_key(a, &rule, error));
    TRY(parse_value(&rule, error));
    rule.value = arena_printf(a, "%s", rule.value);
    if (rule.pattern)
        rule.pattern = arena_printf(a, "%s", rule.pattern);
    LIST_PUSH(a, *rules, rule);
    return QRT_OK;
}

static bool matches_op(const layer_rule *rule, op_id op)
{
    return fnmatch(rule->pattern, op_row_of(op)->name, FNM_CASEFOLD) == 0;
}

/* A pattern also matches literally, since exporters put brackets in node names. A rule for a
 * recurrent layer also covers the Linear that was split from it. */
bool rule_matches(const layer_rule *rule, const node *layer)
{
    if (!rule->pattern || strcmp(rule->pattern, layer->name) == 0)
        return true;
    if (recurrence_after(layer) && rule_matches(rule, recurrence_after(layer)))
        return true;
    return !rule->exact &&
           (fnmatch(rule->pattern, layer->name, 0) == 0 || matches_op(rule, layer->op) ||
            (layer->op == OP_RECURRENCE && matches_op(rule, recurrent_cell(layer))));
}

bool rules_set_key(const rule_list *rules, const node *layer, rule_key key)
{
    const bool has_auto = key == RULE_APPROACH || key == RULE_CALIBRATOR || key == RULE_SMOOTHING ||
                          key == RULE_CONV_SUMS;
    for (size_t i = 0; i < rules->count; i++) {
        const layer_rule *rule = &rules->items[i];
        if (rule->id == key && (rule->choice || !has_auto) && rule_matches(rule, layer))
            return true;
    }
    return false;
}

layer_settings settings_of(const rule_list *rules, const node *layer)
{
    bool set_by_pattern[RULE_KEYS] = {0};
    int choices[RULE_KEYS] = {[RULE_BIAS_CORRECTION] = true};
    double numbers[RULE_KEYS] = {[RULE_PERCENTILE] = DEFAULT_PERCENTILE};
    for (size_t i = 0; i < rules->count; i++) {
        const layer_rule *rule = &rules->items[i];
        if (rule->pattern ? !layer || !rule_matches(rule, layer) : set_by_pattern[rule->id])
            continue;
        set_by_pattern[rule->id] = rule->pattern != NULL;
        choices[rule->id] = rule->choice;
        numbers[rule->id] = rule->number;
    }
    return (layer_settings){.approach = (approach)choices[RULE_APPROACH],
                            .calibrator = (calibrator)choices[RULE_CALIBRATOR],
                            .smoothing = (smoothing)choices[RULE_SMOOTHING],
                            .strength = numbers[RULE_SMOOTHING],
                            .percentile = numbers[RULE_PERCENTILE],
                            .symmetric_activations = choices[RULE_ACTIVATIONS],
                            .per_tensor_weights = choices[RULE_WEIGHTS],
                            .asymmetric_weights = choices[RULE_WEIGHT_RANGE],
                            .bias_correction = choices[RULE_BIAS_CORRECTION],
                            .round_to_nearest = choices[RULE_ROUNDING],
                            .int8_sums = choices[RULE_CONV_SUMS]};
}

static bool needs_data(const layer_rule *rule)
{
    return (rule->id == RULE_APPROACH && rule->choice == APPROACH_STATIC) ||
           (rule->id == RULE_CALIBRATOR && rule->choice != CALIBRATOR_AUTO) ||
           (rule->id == RULE_SMOOTHING && rule->choice == SMOOTHING_FIXED) ||
           (rule->id == RULE_ROUNDING && !rule->choice) ||
           (rule->id == RULE_CONV_SUMS && rule->choice);
}

static bool is_overridden(const rule_list *rules, const layer_rule *rule)
{
    for (const layer_rule *later = rule + 1; later < rules->items + rules->count; later++)
        if (later->id == rule->id &&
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
    qrt_error text, key;
    error_set(&key, "%s", rule->key);
    for (char *c = key.message; *c; c++)
        *c = (char)(*c == '-' ? '_' : *c);
    if (rule->pattern)
        error_set(&text, "{layer} '%s:%s=%s'", rule->pattern, rule->key, rule->value);
    else
        error_set(&text, OPTION("%s") " %s", key.message, rule->value);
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
