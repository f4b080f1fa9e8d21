#include "quant/tune/remedies.h"

#include "core/ops/nn/recurrent.h"
#include "core/passes/layers.h"
#include "quant/compare.h"

/* A remedy is worth a move if it leaves at most this share of a layer's noise. */
#define WORTHWHILE 0.75

#define SETTINGS(...) ((const remedy_setting[]){__VA_ARGS__, {0}})

/* From cheap to costly. Among remedies of equal cost, a layer gets the one with the least noise. */
static const remedy remedies[] = {
    {"run-time scales", 1, .run_time_scales = true, .linear_only = true,
     .settings = SETTINGS({RULE_APPROACH, "dynamic"})},
    {"default settings", 1,
     .settings = SETTINGS({RULE_CALIBRATOR, "auto"}, {RULE_SMOOTHING, "auto"},
                          {RULE_ACTIVATIONS, "asymmetric"}, {RULE_WEIGHTS, "per-channel"},
                          {RULE_BIAS_CORRECTION, "on"})},
    {"smoothing", 1, .needs_data = true, .linear_only = true,
     .settings = SETTINGS({RULE_SMOOTHING, "0.5"}, {RULE_WEIGHTS, "per-channel"})},
    {"weights only", 4, .computes_in_float = true,
     .settings = SETTINGS({RULE_APPROACH, "weights"}, {RULE_WEIGHTS, "per-channel"})},
    {"float", 16, .computes_in_float = true, .settings = SETTINGS({RULE_APPROACH, "float"})},
};
enum { REMEDIES = COUNT_OF(remedies), FLOAT_REMEDY = REMEDIES - 1 };

typedef struct tuned_layer {
    const node *node;
    double size;            /* 1 for a layer with the mean number of weights */
    double initial_noise;   /* its noise with no remedy */
    double noise;           /* after the moves made so far */
    double under[REMEDIES]; /* the noise under each remedy; infinite where it was not tried */
    const remedy *current;
} tuned_layer;

typedef struct ranker {
    arena *arena;
    quantizer *quantizer;
    const graph *original;
    const tune_options *options;
    const tune_callbacks *callbacks;
    LIST(tuned_layer) layers;
    map by_name;
} ranker;

static bool may_change(const tune_options *options, const node *layer, rule_key key)
{
    return options->scope == CHANGE_ANY ||
           (options->scope == CHANGE_UNSET && !rules_set_key(&options->quantize.rules, layer, key));
}

qrt_status remedy_add_rules(arena *a, const remedy *r, const node *layer,
                            const tune_options *options, rule_list *rules, qrt_error *error)
{
    if (!may_change(options, layer, r->settings[0].key))
        return QRT_OK;
    for (const remedy_setting *s = r->settings; s->value; s++) {
        const layer_rule rule = {layer->name, rule_table[s->key].name, s->value, .exact = true};
        if (may_change(options, layer, s->key))
            TRY(rules_add(a, rules, rule, error));
    }
    return QRT_OK;
}

/* ---- Measuring ---- */

static qrt_status measure(const ranker *r, arena *a, const graph *g, layer_comparison *result,
                          qrt_error *error)
{
    quantize_callbacks samples;
    TRY(r->callbacks->start_samples(r->callbacks->user, &samples, error));
    return compare_layers(a, r->original, g,
                          &(compare_options){.session = r->options->quantize.session}, &samples,
                          result, error);
}

static tuned_layer *find_layer(const ranker *r, const char *name)
{
    return map_get(&r->by_name, name, strlen(name));
}

/* Lists and measures the layers that the quantizer changed. Tuning cannot affect the others. */
static qrt_status list_layers(ranker *r, const graph *first, const quantize_report *report,
                              qrt_error *error)
{
    LIST_RESERVE(r->arena, r->layers, report->quantized.count);
    map quantized = {0};
    for (size_t i = 0; i < report->quantized.count; i++) {
        layer_report *row = &report->quantized.items[i];
        map_put(r->arena, &quantized, row->node, strlen(row->node), row);
    }
    const node_list nodes = nodes_with_bodies(r->arena, r->original);
    for (size_t i = 0; i < nodes.count; i++) {
        const node *n = nodes.items[i];
        if (!is_layer(n) || !map_get(&quantized, n->name, strlen(n->name)))
            continue;
        tuned_layer *p = &r->layers.items[r->layers.count++];
        p->node = n;
        for (size_t j = 0; j < REMEDIES; j++)
            p->under[j] =
                j == FLOAT_REMEDY && may_change(r->options, n, RULE_APPROACH) ? 0 : INFINITY;
        map_put(r->arena, &r->by_name, n->name, strlen(n->name), p);
    }
    layer_comparison measured;
    TRY(measure(r, r->arena, first, &measured, error));
    double mean_weights = 0;
    for (size_t i = 0; i < measured.layers.count; i++)
        mean_weights += (double)measured.layers.items[i].weights / (double)measured.layers.count;
    for (size_t i = 0; i < measured.layers.count; i++) {
        const layer_error *layer = &measured.layers.items[i];
        tuned_layer *p = find_layer(r, layer->node);
        if (p) {
            p->noise = p->initial_noise = layer->noise;
            p->size = (double)layer->weights / mean_weights;
        }
    }
    return QRT_OK;
}

/* Makes rules that apply the remedy to every layer whose settings it would change. A layer whose
 * approach the user has chosen is not given run-time scales. */
static qrt_status rules_for_all(const ranker *r, arena *a, const remedy *fix, rule_list *rules,
                                qrt_error *error)
{
    const rule_list *own = &r->options->quantize.rules;
    for (size_t layer = 0; layer < r->layers.count; layer++) {
        const node *n = r->layers.items[layer].node;
        rule_list with_fix = {0};
        for (size_t i = 0; i < own->count; i++)
            LIST_PUSH(a, with_fix, own->items[i]);
        TRY(remedy_add_rules(a, fix, n, r->options, &with_fix, error));
        const layer_settings before = settings_of(own, n), after = settings_of(&with_fix, n);
        const bool allowed = !(fix->linear_only && n->op == OP_CONV) &&
                             (!fix->run_time_scales || before.approach == APPROACH_AUTO);
        if (allowed && !same_settings(&before, &after))
            TRY(remedy_add_rules(a, fix, n, r->options, rules, error));
    }
    return QRT_OK;
}

static qrt_status try_remedy(const ranker *r, arena *scratch, size_t index, qrt_error *error)
{
    rule_list rules = {0};
    TRY(rules_for_all(r, scratch, &remedies[index], &rules, error));
    if (rules.count == 0)
        return QRT_OK;
    graph *g = NULL;
    quantize_report report;
    quantize_callbacks samples;
    layer_comparison measured;
    TRY(r->callbacks->start_samples(r->callbacks->user, &samples, error));
    TRY(quantizer_apply(r->quantizer, scratch, &rules, samples.watcher, &g, &report, error));
    TRY(measure(r, scratch, g, &measured, error));
    map given = {0};
    for (size_t i = 0; i < rules.count; i++) {
        layer_rule *rule = &rules.items[i];
        map_put(scratch, &given, rule->pattern, strlen(rule->pattern), rule);
    }
    for (size_t i = 0; i < measured.layers.count; i++) {
        const layer_error *layer = &measured.layers.items[i];
        if (map_get(&given, layer->node, strlen(layer->node)))
            find_layer(r, layer->node)->under[index] = layer->noise;
    }
    return QRT_OK;
}

static void set_remedy(tuned_layer *p, const remedy *fix)
{
    p->current = fix;
    p->noise = fix ? p->under[fix - remedies] : p->initial_noise;
}

/* Also leaves the ranker's layers in that state. */
layer_noise *noise_after(const ranking *ranked, const move *moves, size_t count)
{
    const ranker *r = ranked->ranker;
    tuned_layer *tuned = r->layers.items;
    layer_noise *layers = ARENA_NEW(r->arena, layer_noise, r->layers.count);
    for (size_t i = 0; i < r->layers.count; i++)
        set_remedy(&tuned[i], NULL);
    for (size_t i = 0; i < count; i++)
        set_remedy(&tuned[moves[i].layer], moves[i].remedy);
    for (size_t i = 0; i < r->layers.count; i++)
        layers[i] = (layer_noise){tuned[i].node->name, tuned[i].noise};
    return layers;
}

/* Rescales each layer's noise to its effect on the outputs, after the ranked moves. */
static qrt_status weigh_by_effect(const ranking *ranked, qrt_error *error)
{
    const ranker *r = ranked->ranker;
    const layer_noise *layers = noise_after(ranked, ranked->moves.items, ranked->moves.count);
    rule_list rules = {0};
    for (size_t i = 0; i < r->layers.count; i++) {
        const tuned_layer *p = &r->layers.items[i];
        if (p->current)
            TRY(remedy_add_rules(r->arena, p->current, p->node, r->options, &rules, error));
    }
    double *factors = ARENA_NEW(r->arena, double, r->layers.count);
    const effect_setup setup = {r->quantizer, r->callbacks, &rules, layers, r->layers.count};
    TRY(measure_effects(r->arena, &setup, factors, error));
    for (size_t i = 0; i < r->layers.count; i++) {
        tuned_layer *p = &r->layers.items[i];
        p->initial_noise *= factors[i];
        for (size_t j = 0; j < REMEDIES; j++)
            p->under[j] *= isinf(p->under[j]) ? 1 : factors[i];
        set_remedy(p, p->current);
    }
    return QRT_OK;
}

/* ---- Ordering ---- */

/* The cheapest worthwhile move for a layer that is not yet in float. Its remedy is NULL if none. */
static move next_move(const ranker *r, size_t layer)
{
    const tuned_layer *p = &r->layers.items[layer];
    const double spent = p->current ? p->current->cost : 0;
    size_t best = FLOAT_REMEDY;
    for (size_t i = 0; i < FLOAT_REMEDY; i++) {
        if (remedies[i].cost <= spent || p->under[i] > WORTHWHILE * p->noise)
            continue;
        if (remedies[i].cost < remedies[best].cost ||
            (remedies[i].cost == remedies[best].cost && p->under[i] < p->under[best]))
            best = i;
    }
    if (isinf(p->under[best]))
        return (move){0};
    /* Even a tiny layer has a cost, or all tiny layers would be ranked first. */
    const double cost = (remedies[best].cost - spent) * (1 + p->size) / 2;
    return (move){layer, p->node, &remedies[best], p->noise - p->under[best], cost};
}

/* Whether the layer is in float once `m` is made. A Recurrence takes its input's Linear with it. */
static bool is_float_after(const ranker *r, const tuned_layer *p, const move *m)
{
    const remedy *fix = m->node == p->node ? m->remedy : p->current;
    const node *recurrence = recurrence_after(p->node);
    const tuned_layer *owner = recurrence ? find_layer(r, recurrence->name) : NULL;
    return fix == &remedies[FLOAT_REMEDY] || (owner && is_float_after(r, owner, m));
}

static void order_moves(ranker *r, ranking *result)
{
    for (;;) {
        move best = {0};
        for (size_t layer = 0; layer < r->layers.count; layer++) {
            if (is_float_after(r, &r->layers.items[layer], &(move){0}))
                continue;
            const move m = next_move(r, layer);
            if (m.remedy && (!best.remedy || m.gain / m.cost > best.gain / best.cost))
                best = m;
        }
        size_t in_float = 0;
        for (size_t layer = 0; layer < r->layers.count; layer++)
            in_float += is_float_after(r, &r->layers.items[layer], &best);
        if (!best.remedy || in_float == r->layers.count)
            return;
        set_remedy(&r->layers.items[best.layer], best.remedy);
        LIST_PUSH(r->arena, result->moves, best);
    }
}

qrt_status rank_moves(arena *a, quantizer *q, const graph *original, const graph *first,
                      const quantize_report *report, const tune_options *options,
                      const tune_callbacks *callbacks, ranking *result, qrt_error *error)
{
    ranker *r = ARENA_NEW(a, ranker, 1);
    *r = (ranker){a, q, original, options, .callbacks = callbacks};
    TRY(list_layers(r, first, report, error));
    for (size_t i = 0; i < FLOAT_REMEDY; i++) {
        if (remedies[i].needs_data && report->samples == 0)
            continue;
        arena *scratch = arena_create(a);
        const qrt_status status = try_remedy(r, scratch, i, error);
        arena_destroy(scratch);
        TRY(status);
    }
    *result = (ranking){.layer_count = r->layers.count, .ranker = r};
    if (callbacks->effect)
        TRY(weigh_by_effect(result, error));
    order_moves(r, result);
    return QRT_OK;
}

qrt_status rank_moves_again(ranking *ranked, size_t count, qrt_error *error)
{
    ranked->moves.count = count;
    TRY(weigh_by_effect(ranked, error));
    order_moves(ranked->ranker, ranked);
    return QRT_OK;
}
