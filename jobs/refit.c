#include "jobs/refit.h"

#include "core/base/order.h"
#include "core/formats/onnx/onnx.h"
#include "core/graph/assumptions.h"
#include "core/runtime/execute/inputs.h"
#include "tasks/data/arrays.h"

/* A file with more defaults than this lists its weights as inputs, as some exporters do. */
enum { MOST_OPTIONAL_INPUTS = 8 };

static bool same_reading(const model_reading *a, const model_reading *b)
{
    return a->allowed == b->allowed && a->inputs.items == b->inputs.items;
}

qrt_status model_refit_unoptimized(arena *a, model *m, const model_reading *r, qrt_error *error)
{
    if (!m->origin.path || same_reading(r, &m->origin.reading))
        return QRT_OK;
    model again;
    TRY(model_read_again(a, &m->origin, r, &again, error));
    again.graph->properties = m->graph->properties; /* model_read has taken out the packed files */
    m->graph = again.graph;
    m->origin = again.origin;
    return QRT_OK;
}

qrt_status model_refit(arena *a, model *m, const model_reading *r, norm_folding folding,
                       qrt_error *error)
{
    const graph *before = m->graph;
    TRY(model_refit_unoptimized(a, m, r, error));
    return m->graph == before ? QRT_OK : graph_optimize_with(m->graph, folding, error);
}

/* NULL if the model cannot be read so. */
static graph *read_on_trial(arena *scratch, const model *m, const model_reading *r)
{
    model trial;
    return model_read_again(scratch, &m->origin, r, &trial, &(qrt_error){""}) == QRT_OK
               ? trial.graph
               : NULL;
}

/* ---- For data ---- */

void reading_expect(arena *a, const model *m, const char *input, int rank, model_reading *r)
{
    const input_choice *known = reading_find(r, input);
    if ((origin_lacks_rank(&m->origin, input) || origin_default(&m->origin, input)) &&
        !(known && known->use == DEFAULT_OVERRIDDEN))
        *r = reading_with(a, r,
                          input_choice_of(arena_printf(a, "%s", input), DEFAULT_OVERRIDDEN, rank));
}

/* The array of that name or, for a model with one input, the only one besides the labels. */
static const tensor *array_for(const model *m, const array_data *arrays, const array_set *set,
                               const char *input)
{
    const tensor *found = NULL;
    size_t others = 0;
    for (const named_tensor *array = set->arrays; array < set->arrays + set->array_count; array++) {
        if (strcmp(array->name, input) == 0)
            return &array->tensor;
        if (!arrays->label_name || strcmp(array->name, arrays->label_name) != 0) {
            found = &array->tensor;
            others++;
        }
    }
    const named_tensor *fallback = origin_default(&m->origin, input);
    return fallback ? &fallback->tensor : m->graph->inputs.count == 1 && others == 1 ? found : NULL;
}

typedef LIST(array_set) set_list;

/* The sets with their arrays' names and shapes, but no data. A set that cannot be read ends the
 * list, and is reported when the job comes to it. */
static set_list outline_sets(arena *a, const array_data *arrays, size_t most)
{
    set_list sets = {0};
    for (bool is_read = true; is_read && sets.count < least_size(arrays->set_count, most);) {
        arena *scratch = arena_create(a);
        array_set set;
        is_read =
            array_set_load(scratch, &arrays->sets[sets.count], &set, &(qrt_error){""}) == QRT_OK;
        named_tensor *outlines = is_read ? ARENA_NEW(a, named_tensor, set.array_count) : NULL;
        for (size_t i = 0; is_read && i < set.array_count; i++) {
            outlines[i] =
                (named_tensor){arena_printf(a, "%s", set.arrays[i].name), set.arrays[i].tensor};
            outlines[i].tensor.data = NULL;
        }
        if (is_read)
            LIST_PUSH(a, sets, (array_set){.arrays = outlines, .array_count = set.array_count});
        arena_destroy(scratch);
    }
    return sets;
}

static size_t count_fitting(arena *scratch, const model *m, graph *g, const array_data *arrays,
                            const set_list *sets)
{
    if (!g)
        return 0;
    const frozen_graph *f = graph_freeze(g, true);
    tensor *inputs = ARENA_NEW(scratch, tensor, g->inputs.count);
    int64_t *extents = ARENA_NEW(scratch, int64_t, f->dim_count);
    size_t fitting = 0;
    for (size_t i = 0; i < sets->count; i++) {
        for (size_t k = 0; k < g->inputs.count; k++) {
            const tensor *array = array_for(m, arrays, &sets->items[i], g->inputs.items[k]->name);
            inputs[k] = array ? *array : (tensor){0};
        }
        fitting += inputs_measure(f, inputs, extents, &(qrt_error){""}) == QRT_OK;
    }
    return fitting;
}

static void expect_arrays(arena *a, const model *m, const array_data *arrays, const array_set *set,
                          model_reading *r)
{
    for (size_t i = 0; i < set->array_count; i++)
        reading_expect(a, m, set->arrays[i].name, set->arrays[i].tensor.rank, r);
    for (size_t i = 0; i < m->graph->inputs.count; i++) {
        const char *name = m->graph->inputs.items[i]->name;
        const tensor *array = array_for(m, arrays, set, name);
        if (array)
            reading_expect(a, m, name, array->rank, r);
    }
}

model_reading reading_for_data(arena *a, const model *m, const dataset *data)
{
    const model_origin *o = &m->origin;
    model_reading r = o->reading;
    const array_data *arrays = data ? data->arrays : NULL;
    const bool assumes = dims_assumed(m->graph->dims) > ASSUME_NOTHING;
    if (!arrays || !o->path || !(assumes || o->rankless.count || o->defaults.count))
        return r;
    arena *scratch = arena_create(a);
    const set_list sets = outline_sets(scratch, arrays, arrays->limit ? arrays->limit : SIZE_MAX);
    for (size_t i = 0; i < sets.count; i++)
        expect_arrays(a, m, arrays, &sets.items[i], &r);
    graph *g = same_reading(&r, &o->reading) ? graph_clone(scratch, m->graph)
                                             : read_on_trial(scratch, m, &r);
    size_t most = count_fitting(scratch, m, g, arrays, &sets);
    for (model_reading trial = r; most < sets.count && trial.allowed > ASSUME_NOTHING;) {
        trial.allowed--;
        const size_t fitting =
            count_fitting(scratch, m, read_on_trial(scratch, m, &trial), arrays, &sets);
        r = fitting > most ? trial : r;
        most = greatest_size(most, fitting);
    }
    arena_destroy(scratch);
    return r;
}

qrt_status model_fit_data(arena *a, model *m, const dataset *data, norm_folding folding,
                          qrt_error *error)
{
    const model_reading r = reading_for_data(a, m, data);
    return model_refit(a, m, &r, folding, error);
}

/* ---- For writing ---- */

/* What a reading comes to, once its graph is optimized. */
typedef struct outcome {
    bool loads;
    assumption_level assumed;
    size_t fusions, transposes;
} outcome;

/* Counts only what a reader of the written file could not fuse again, or the quantizer needs. */
static size_t fusions_in(const node *n)
{
    switch (n->op) {
    case OP_CONV: {
        const value *bias = n->inputs[CONV_BIAS];
        const bool is_constant = n->inputs[CONV_WEIGHT]->data && (!bias || bias->data);
        return (size_t)is_constant + (n->inputs[CONV_RESIDUAL] != NULL);
    }
    case OP_EMBEDDING:
        return (size_t)n->input_count / 2;
    default:
        return n->op == OP_LINEAR || n->op == OP_ATTENTION || n->op == OP_LAYER_NORM ||
               n->op == OP_RMS_NORM;
    }
}

static outcome try_reading(arena *a, const model *m, const model_reading *r)
{
    arena *scratch = arena_create(a);
    graph *g = read_on_trial(scratch, m, r);
    outcome result = {.loads = g && graph_optimize(g, &(qrt_error){""}) == QRT_OK};
    if (result.loads) {
        result.assumed = dims_assumed(g->dims);
        FOR_EACH_NODE (n, g) {
            result.fusions += fusions_in(n);
            result.transposes += n->op == OP_TRANSPOSE;
        }
    }
    arena_destroy(scratch);
    return result;
}

/* Takes `trial` as the reading if it is optimized as well as `plain`, and assumes at most `most`.
 */
static bool adopt(arena *a, const model *m, model_reading trial, assumption_level most,
                  const outcome *plain, model_reading *r)
{
    const outcome tried = try_reading(a, m, &trial);
    const bool is_good = tried.loads && tried.fusions >= plain->fusions &&
                         tried.transposes <= plain->transposes && tried.assumed <= most;
    *r = is_good ? trial : *r;
    return is_good;
}

/* As an input, it keeps the shape that the file declares. An assumption about that shape might rule
 * out the default itself, so it then keeps only the default's. */
static void keep_optional(arena *a, const model *m, const named_tensor *fallback, bool as_input,
                          const outcome *plain, model_reading *r)
{
    const input_choice *known = reading_find(r, fallback->name);
    if (known && known->use != DEFAULT_FOLDED)
        return;
    input_choice choice =
        input_choice_of(fallback->name, DEFAULT_OVERRIDDEN, fallback->tensor.rank);
    if (as_input && adopt(a, m, reading_with(a, r, choice), ASSUME_USUAL, plain, r))
        return;
    choice.use = DEFAULT_KEPT;
    if (!adopt(a, m, reading_with(a, r, choice), ASSUME_ANYTHING, plain, r))
        log_warning("%s: the optional input \"%s\" is written as a constant, since a layer or a "
                    "shape is built from it",
                    m->graph->source, fallback->name);
}

void reading_for_writing(arena *a, const model *m, assumption_level least, bool as_inputs,
                         model_reading *r)
{
    const model_origin *o = &m->origin;
    const size_t optional = o->defaults.count <= MOST_OPTIONAL_INPUTS ? o->defaults.count : 0;
    if (o->path && optional < o->defaults.count)
        log_info("%s lists %zu initializers as inputs; they are written as constants",
                 m->graph->source, o->defaults.count);
    if (!o->path || (!optional && dims_assumed(m->graph->dims) <= least))
        return;
    const outcome plain = try_reading(a, m, r);
    for (model_reading trial = {least, {r->inputs.items, r->inputs.count, 0}};
         trial.allowed < plain.assumed; trial.allowed++)
        if (adopt(a, m, trial, ASSUME_ANYTHING, &plain, r))
            break;
    for (size_t i = 0; i < optional; i++)
        keep_optional(a, m, &o->defaults.items[i], as_inputs, &plain, r);
}

/* ---- Inputs of any rank ---- */

/* Whether the model is written as the same nodes for every guess at its ranks that loads. */
static bool is_written_alike(arena *a, const model *m, norm_folding folding)
{
    qrt_error ignored;
    uint64_t own = 0, other = 0;
    bool alike = onnx_fingerprint(a, m->graph, &own, &ignored) == QRT_OK;
    for (size_t guess = 0; alike && guess < origin_rank_guesses(&m->origin); guess++) {
        arena *scratch = arena_create(a);
        const model_reading r = reading_with_ranks(scratch, &m->origin, &m->origin.reading, guess);
        graph *g = read_on_trial(scratch, m, &r);
        alike = !g || (graph_optimize_with(g, folding, &ignored) == QRT_OK &&
                       onnx_fingerprint(scratch, g, &other, &ignored) == QRT_OK && other == own);
        arena_destroy(scratch);
    }
    return alike;
}

void model_keep_any_rank(arena *a, const model *m, bool is_optimized, norm_folding folding)
{
    graph *g = m->graph;
    const size_t count = m->origin.path ? m->origin.rankless.count : 0;
    arena *scratch = arena_create(a);
    const bool keeps = count > 0 && count <= MOST_MIXED_RANKS && is_optimized &&
                       is_written_alike(scratch, m, folding);
    arena_destroy(scratch);
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        if (!origin_lacks_rank(&m->origin, input->name))
            continue;
        if (keeps)
            LIST_PUSH(g->arena, g->rankless, input->name);
        else
            log_warning("%s: the input \"%s\" has no shape, and is written with %d axes", g->source,
                        input->name, input->rank);
    }
}
