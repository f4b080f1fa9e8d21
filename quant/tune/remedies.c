#include "quant/tune/remedies.h"

#include "core/passes/layers.h"
#include "quant/compare.h"
#include "quant/tune/effects.h"

/* A remedy is worth a move if it leaves at most this share of a layer's noise. */
#define WORTHWHILE 0.75

#define SETTINGS(...) ((const remedy_setting[]){__VA_ARGS__, {0}})

/* From cheap to dear. Of those with one cost, a layer gets the one that suits it best. */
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

typedef struct patient {
    const node *node;
    double size;            /* 1 for a layer with the mean number of weights */
    double untreated;       /* its noise with no remedy */
    double noise;           /* after the moves made so far */
    double under[REMEDIES]; /* the noise under each remedy; infinite where it was not tried */
    const remedy *current;
} patient;

typedef struct ranker {
    arena *arena;
    quantizer *quantizer;
    const graph *original;
    const tune_options *options;
    const tune_callbacks *callbacks;
    LIST(patient) patients;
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

static patient *find_patient(const ranker *r, const char *name)
{
    return map_get(&r->by_name, name, strlen(name));
}

/* The layers that the quantizer changed; the others stay as they are whatever the tuner asks. */
static qrt_status admit(ranker *r, const graph *first, const quantize_report *report,
                        qrt_error *error)
{
    LIST_RESERVE(r->arena, r->patients, report->quantized.count);
    map quantized = {0};
    for (size_t i = 0; i < report->quantized.count; i++) {
        layer_report *row = &report->quantized.items[i];
        map_put(r->arena, &quantized, row->node, strlen(row->node), row);
    }
    FOR_EACH_NODE (n, r->original) {
        if (!is_layer(n) || !map_get(&quantized, n->name, strlen(n->name)))
            continue;
        patient *p = &r->patients.items[r->patients.count++];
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
        patient *p = find_patient(r, layer->node);
        if (p) {
            p->noise = p->untreated = layer->noise;
            p->size = (double)layer->weights / mean_weights;
        }
    }
    return QRT_OK;
}

/* Rules that give the remedy to each layer that it would change. One whose scales the user has
 * fixed keeps them fixed. */
static qrt_status rules_for_all(const ranker *r, arena *a, const remedy *cure, rule_list *rules,
                                qrt_error *error)
{
    const rule_list *own = &r->options->quantize.rules;
    for (size_t layer = 0; layer < r->patients.count; layer++) {
        const node *n = r->patients.items[layer].node;
        rule_list cured = {0};
        for (size_t i = 0; i < own->count; i++)
            LIST_PUSH(a, cured, own->items[i]);
        TRY(remedy_add_rules(a, cure, n, r->options, &cured, error));
        const layer_settings before = settings_of(own, n), after = settings_of(&cured, n);
        const bool allowed = !(cure->linear_only && n->op == OP_CONV) &&
                             (!cure->run_time_scales || before.approach == APPROACH_AUTO);
        if (allowed && !same_settings(&before, &after))
            TRY(remedy_add_rules(a, cure, n, r->options, rules, error));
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
    TRY(quantizer_apply(r->quantizer, scratch, &rules, &samples, &g, &report, error));
    TRY(measure(r, scratch, g, &measured, error));
    map given = {0};
    for (size_t i = 0; i < rules.count; i++) {
        layer_rule *rule = &rules.items[i];
        map_put(scratch, &given, rule->pattern, strlen(rule->pattern), rule);
    }
    for (size_t i = 0; i < measured.layers.count; i++) {
        const layer_error *layer = &measured.layers.items[i];
        if (map_get(&given, layer->node, strlen(layer->node)))
            find_patient(r, layer->node)->under[index] = layer->noise;
    }
    return QRT_OK;
}

static void treat(patient *p, const remedy *cure)
{
    p->current = cure;
    p->noise = cure ? p->under[cure - remedies] : p->untreated;
}

/* Also leaves the patients in that state. */
layer_noise *noise_after(const ranking *ranked, const move *moves, size_t count)
{
    const ranker *r = ranked->ranker;
    patient *patients = r->patients.items;
    layer_noise *layers = ARENA_NEW(r->arena, layer_noise, r->patients.count);
    for (size_t i = 0; i < r->patients.count; i++)
        treat(&patients[i], NULL);
    for (size_t i = 0; i < count; i++)
        treat(&patients[moves[i].layer], moves[i].remedy);
    for (size_t i = 0; i < r->patients.count; i++)
        layers[i] = (layer_noise){patients[i].node->name, patients[i].noise};
    return layers;
}

/* Turns each layer's noise into what it causes at the outputs, after the ranking's moves. */
static qrt_status weigh_by_effect(const ranking *ranked, qrt_error *error)
{
    const ranker *r = ranked->ranker;
    const layer_noise *layers = noise_after(ranked, ranked->moves.items, ranked->moves.count);
    rule_list rules = {0};
    for (size_t i = 0; i < r->patients.count; i++) {
        const patient *p = &r->patients.items[i];
        if (p->current)
            TRY(remedy_add_rules(r->arena, p->current, p->node, r->options, &rules, error));
    }
    double *factors = ARENA_NEW(r->arena, double, r->patients.count);
    const effect_setup setup = {r->quantizer, r->callbacks, &rules, layers, r->patients.count};
    TRY(measure_effects(r->arena, &setup, factors, error));
    for (size_t i = 0; i < r->patients.count; i++) {
        patient *p = &r->patients.items[i];
        p->untreated *= factors[i];
        for (size_t j = 0; j < REMEDIES; j++)
            p->under[j] *= isinf(p->under[j]) ? 1 : factors[i];
        treat(p, p->current);
    }
    return QRT_OK;
}

/* ---- Ordering ---- */

/* The cheapest worthwhile step from where the layer is, which is not float. It has no remedy if
 * none is left. */
static move next_move(const ranker *r, size_t layer)
{
    const patient *p = &r->patients.items[layer];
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
    /* Even a tiny layer is not free to change, or all of those would come first. */
    const double cost = (remedies[best].cost - spent) * (1 + p->size) / 2;
    return (move){layer, p->node, &remedies[best], p->noise - p->under[best], cost};
}

static void order_moves(ranker *r, ranking *result)
{
    for (;;) {
        move best = {0};
        size_t in_float = 0;
        for (size_t layer = 0; layer < r->patients.count; layer++) {
            if (r->patients.items[layer].current == &remedies[FLOAT_REMEDY]) {
                in_float++;
                continue;
            }
            const move m = next_move(r, layer);
            if (m.remedy && (!best.remedy || m.gain / m.cost > best.gain / best.cost))
                best = m;
        }
        in_float += best.remedy == &remedies[FLOAT_REMEDY];
        if (!best.remedy || in_float == r->patients.count)
            return;
        treat(&r->patients.items[best.layer], best.remedy);
        LIST_PUSH(r->arena, result->moves, best);
    }
}

qrt_status rank_moves(arena *a, quantizer *q, const graph *original, const graph *first,
                      const quantize_report *report, const tune_options *options,
                      const tune_callbacks *callbacks, ranking *result, qrt_error *error)
{
    ranker *r = ARENA_NEW(a, ranker, 1);
    *r = (ranker){a, q, original, options, .callbacks = callbacks};
    TRY(admit(r, first, report, error));
    for (size_t i = 0; i < FLOAT_REMEDY; i++) {
        if (remedies[i].needs_data && report->samples == 0)
            continue;
        arena *scratch = arena_create(a);
        const qrt_status status = try_remedy(r, scratch, i, error);
        arena_destroy(scratch);
        TRY(status);
    }
    *result = (ranking){.layer_count = r->patients.count, .ranker = r};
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
