/* The setters run inside the caller's code, which nothing may unwind through, so each is guarded.
 */
#include "api/samples.h"

#include "api/hooks.h"
#include "core/base/order.h"
#include "core/base/span.h"
#include "core/passes/independence.h"
#include "tasks/data/arrays.h"

struct qrt_sample {
    arena *arena;
    const model *model;
    const char *text, *pair;
    bool has_tensors;
    named_tensor
        *inputs; /* by input of the graph, with no name until it is set; then any optional */
    size_t input_count;
    qrt_status status; /* of the first setter to fail */
    qrt_error error;
};

/* ---- Filling one ---- */

typedef struct filling {
    qrt_sample *sample;
    const char *text, *pair;
    qrt_tensor input;
} filling;

static qrt_status set_text(void *context, qrt_error *error)
{
    const filling *f = context;
    qrt_sample *s = f->sample;
    if (s->text || s->has_tensors)
        return FAIL(error, QRT_INVALID, "it already has a text or tensors");
    if (!f->text || !is_sample_text(f->text) || (f->pair && !is_sample_text(f->pair)))
        return FAIL(error, QRT_INVALID, "the text is NULL or not valid UTF-8");
    s->text = arena_text(s->arena, f->text, strlen(f->text));
    s->pair = f->pair ? arena_text(s->arena, f->pair, strlen(f->pair)) : NULL;
    return QRT_OK;
}

/* `t` gets all but the data. */
static qrt_status check_tensor(const qrt_tensor *given, const char *name, size_t rank, tensor *t,
                               qrt_error *error)
{
    if (type_bytes(given->type) == 0 || (given->rank > 0 && !given->shape))
        return FAIL(error, QRT_INVALID, "\"%s\" needs a known type and a shape", name);
    if (given->rank + 1 < rank || given->rank > greatest_size(rank, 1))
        return FAIL(error, QRT_INVALID, "\"%s\" has %zu axes, and the input has %zu", name,
                    given->rank, rank);
    *t = (tensor){.type = given->type, .rank = (int)given->rank};
    for (size_t axis = 0; axis < given->rank; axis++)
        t->shape[axis] = given->shape[axis];
    if (tensor_count(t) < 0)
        return FAIL(error, QRT_INVALID, "\"%s\" has shape %s, which is negative or too large", name,
                    shape_text(t->shape, given->rank).text);
    if (tensor_count(t) > 0 && !given->data)
        return FAIL(error, QRT_INVALID, "\"%s\" has no data", name);
    return QRT_OK;
}

/* An input of UNKNOWN_RANK takes any. */
static qrt_status copy_tensor(const qrt_sample *s, const qrt_tensor *given, const char *name,
                              int rank, named_tensor *copy, qrt_error *error)
{
    tensor t;
    TRY(check_tensor(given, name,
                     rank == UNKNOWN_RANK ? least_size(given->rank, QRT_MAX_RANK) : (size_t)rank,
                     &t, error));
    t.data = arena_copy(s->arena, given->data ? given->data : "", tensor_bytes(&t));
    *copy = (named_tensor){name, t};
    return QRT_OK;
}

static qrt_status set_optional_input(qrt_sample *s, const qrt_tensor *given, const char *name,
                                     qrt_error *error)
{
    size_t at = s->model->graph->inputs.count;
    while (at < s->input_count && s->inputs[at].name != name)
        at++;
    TRY(copy_tensor(s, given, name, UNKNOWN_RANK, &s->inputs[at], error));
    s->input_count += at == s->input_count;
    return QRT_OK;
}

static qrt_status set_input(void *context, qrt_error *error)
{
    const filling *f = context;
    const qrt_tensor *given = &f->input;
    qrt_sample *s = f->sample;
    const graph *g = s->model->graph;
    if (s->text)
        return FAIL(error, QRT_INVALID, "it already has a text");
    if (s->model->generates)
        return FAIL(error, QRT_INVALID, "%s generates, and is calibrated on text", g->source);
    if (!given->name && g->inputs.count != 1)
        return FAIL(error, QRT_INVALID, "%s has %zu inputs, so a tensor needs its name", g->source,
                    g->inputs.count);
    s->has_tensors = true;
    const model_origin *origin = &s->model->origin;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        if (given->name && strcmp(given->name, input->name) != 0)
            continue;
        const int rank = origin_lacks_rank(origin, input->name) ? UNKNOWN_RANK : input->rank;
        TRY(copy_tensor(s, given, input->name, rank, &s->inputs[i], error));
    }
    const named_tensor *fallback = given->name ? origin_default(origin, given->name) : NULL;
    return fallback ? set_optional_input(s, given, fallback->name, error) : QRT_OK;
}

static qrt_status fill(qrt_status (*setter)(void *, qrt_error *), filling f, qrt_error *error)
{
    qrt_sample *s = f.sample;
    if (!s)
        return FAIL(error, QRT_INVALID, "the sample is NULL");
    if (s->status == QRT_OK)
        s->status = guarded(setter, &f, &s->error);
    if (s->status != QRT_OK && error)
        *error = s->error;
    return s->status;
}

qrt_status qrt_sample_set_text(qrt_sample *sample, const char *text, const char *pair,
                               qrt_error *error)
{
    return fill(set_text, (filling){sample, .text = text, .pair = pair}, error);
}

qrt_status qrt_sample_set_input(qrt_sample *sample, const char *name, qrt_type type, size_t rank,
                                const int64_t *shape, const void *data, qrt_error *error)
{
    const qrt_tensor input = {name, type, rank, shape, data, NULL};
    return fill(set_input, (filling){sample, .input = input}, error);
}

/* ---- Collecting them ---- */

/* Only one of `texts` and `sets` gets any. */
typedef struct collection {
    LIST(const char *) texts, pairs;
    LIST(array_set) sets;
    size_t samples;
    bool has_batch; /* the first axis of the tensors counts samples */
} collection;

/* NULL for a sample that was left empty. */
static const char *form_of(const qrt_sample *s)
{
    return s->pair ? "a pair of texts" : s->text ? "a text" : s->has_tensors ? "tensors" : NULL;
}

static qrt_status check_complete(const qrt_sample *s, const char *place, qrt_error *error)
{
    const graph *g = s->model->graph;
    if (g->inputs.count == 0)
        return FAIL(error, QRT_INVALID, "%s has no inputs", g->source);
    for (size_t i = 0; i < g->inputs.count; i++)
        if (!s->inputs[i].name)
            return FAIL(error, QRT_INVALID, "%s lacks the input \"%s\"", place,
                        g->inputs.items[i]->name);
    return QRT_OK;
}

/* How many samples the tensors will be cut into; too few if their first axes differ. */
static size_t count_rows(const qrt_sample *s)
{
    const tensor *first = &s->inputs->tensor;
    for (size_t i = 0; i < s->model->graph->inputs.count; i++) {
        const tensor *t = &s->inputs[i].tensor;
        if (t->rank != s->model->graph->inputs.items[i]->rank || t->shape[0] != first->shape[0])
            return 1;
    }
    return greatest_size((size_t)first->shape[0], 1);
}

static qrt_status collect(const qrt_sample *s, const char *place, collection *c, qrt_error *error)
{
    if (s->text) {
        LIST_PUSH(s->arena, c->texts, s->text);
        LIST_PUSH(s->arena, c->pairs, s->pair);
        c->samples++;
        return QRT_OK;
    }
    TRY(check_complete(s, place, error));
    LIST_PUSH(s->arena, c->sets,
              (array_set){.path = place, .arrays = s->inputs, .array_count = s->input_count});
    c->samples += c->has_batch ? count_rows(s) : 1;
    return QRT_OK;
}

static qrt_status as_dataset(arena *a, const collection *c, size_t wanted, dataset **data,
                             qrt_error *error)
{
    if (c->texts.count > 0) {
        TRY(dataset_of_texts(a, c->texts.items, c->pairs.items[0] ? c->pairs.items : NULL,
                             c->texts.count, data, error));
    } else if (c->sets.count > 0) {
        *data = dataset_of_arrays(a, NULL, c->sets.items, c->sets.count, wanted);
    } else {
        return FAIL(error, QRT_INVALID, "there are no samples");
    }
    (*data)->path = "the set of samples";
    return QRT_OK;
}

qrt_status samples_pull(arena *a, const qrt_hooks *hooks, const model *m, size_t wanted,
                        dataset **data, qrt_error *error)
{
    collection c = {.has_batch = !graph_independence(a, m->graph).obstacle};
    const char *first_form = NULL;
    for (size_t index = 0; c.samples < wanted; index++) {
        const size_t required = m->graph->inputs.count;
        qrt_sample s = {a, m,
                        .inputs = ARENA_NEW(a, named_tensor, required + m->origin.defaults.count),
                        .input_count = required};
        const qrt_status asked = hook_next_sample(hooks, &s, error);
        const char *place = arena_printf(a, "samples[%zu]", index), *form = form_of(&s);
        if (s.status != QRT_OK)
            return FAIL(error, s.status, "%s: %s", place, s.error.message);
        TRY(asked);
        if (!form)
            break;
        first_form = first_form ? first_form : form;
        if (strcmp(form, first_form) != 0)
            return FAIL(error, QRT_INVALID, "%s is %s, but the first is %s", place, form,
                        first_form);
        TRY(collect(&s, place, &c, error));
    }
    return as_dataset(a, &c, wanted, data, error);
}
