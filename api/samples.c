/* The setters run inside the caller's code, which nothing may unwind through, so each is guarded.
 */
#include "api/samples.h"

#include "api/hooks.h"
#include "core/graph/seq2seq.h"
#include "tasks/span.h"

struct qrt_sample {
    arena *arena;
    const graph *graph;
    const char *text, *pair;
    bool has_tensors;
    named_tensor *inputs; /* by input of the graph, with no name until it is set */
    qrt_status status;    /* of the first setter to fail */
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
    if (!f->text || !span_is_utf8(span_of(f->text)) || (f->pair && !span_is_utf8(span_of(f->pair))))
        return FAIL(error, QRT_INVALID, "the text is NULL or not valid UTF-8");
    s->text = arena_text(s->arena, f->text, strlen(f->text));
    s->pair = f->pair ? arena_text(s->arena, f->pair, strlen(f->pair)) : NULL;
    return QRT_OK;
}

/* `t` gets the shape with a batch axis. */
static qrt_status check_tensor(const qrt_tensor *given, const value *input, tensor *t,
                               qrt_error *error)
{
    const size_t rank = (size_t)input->rank;
    if (type_bytes(given->type) == 0 || !given->data || (given->rank > 0 && !given->shape))
        return FAIL(error, QRT_INVALID, "\"%s\" needs a known type, a shape and data", input->name);
    if (rank == 0)
        return FAIL(error, QRT_UNSUPPORTED, "the input \"%s\" has no batch axis", input->name);
    if (given->rank != rank && given->rank != rank - 1)
        return FAIL(error, QRT_INVALID, "\"%s\" has %zu axes, and the input has %zu", input->name,
                    given->rank, rank);
    *t = (tensor){.type = given->type, .rank = input->rank, .shape = {1}};
    for (size_t axis = 0; axis < given->rank; axis++)
        t->shape[rank - given->rank + axis] = given->shape[axis];
    if (shape_count(t->shape, rank) <= 0)
        return FAIL(error, QRT_INVALID, "\"%s\" has shape %s, which is empty or too large",
                    input->name, shape_text(t->shape, rank).text);
    return QRT_OK;
}

static qrt_status set_input(void *context, qrt_error *error)
{
    const filling *f = context;
    const qrt_tensor *given = &f->input;
    qrt_sample *s = f->sample;
    const graph *g = s->graph;
    if (s->text)
        return FAIL(error, QRT_INVALID, "it already has a text");
    if (graph_is_seq2seq(g))
        return FAIL(error, QRT_INVALID, "%s generates, and is calibrated on text", g->source);
    if (!given->name && g->inputs.count != 1)
        return FAIL(error, QRT_INVALID, "%s has %zu inputs, so a tensor needs its name", g->source,
                    g->inputs.count);
    s->has_tensors = true;
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        if (given->name && strcmp(given->name, input->name) != 0)
            continue;
        tensor copy;
        TRY(check_tensor(given, input, &copy, error));
        copy.data = arena_copy(s->arena, given->data, tensor_bytes(&copy));
        s->inputs[i] = (named_tensor){input->name, copy};
    }
    return QRT_OK;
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

/* Only one of `texts` and `singles` gets any. */
typedef struct collection {
    LIST(const char *) texts, pairs;
    LIST(dataset) singles;
} collection;

/* NULL for a sample that was left empty. */
static const char *form_of(const qrt_sample *s)
{
    return s->pair ? "a pair of texts" : s->text ? "a text" : s->has_tensors ? "tensors" : NULL;
}

static qrt_status check_complete(const qrt_sample *s, const char *place, qrt_error *error)
{
    const graph *g = s->graph;
    if (g->inputs.count == 0)
        return FAIL(error, QRT_INVALID, "%s has no inputs", g->source);
    for (size_t i = 0; i < g->inputs.count; i++) {
        const char *name = g->inputs.items[i]->name;
        if (!s->inputs[i].name)
            return FAIL(error, QRT_INVALID, "%s lacks the input \"%s\"", place, name);
        if (s->inputs[i].tensor.shape[0] != s->inputs->tensor.shape[0])
            return FAIL(error, QRT_INVALID, "%s: \"%s\" and \"%s\" have batches of different sizes",
                        place, s->inputs->name, name);
    }
    return QRT_OK;
}

static dataset row_of(const qrt_sample *s, const char *place, int64_t row)
{
    const size_t count = s->graph->inputs.count;
    named_tensor *arrays = arena_copy(s->arena, s->inputs, count * sizeof *arrays);
    for (size_t i = 0; i < count; i++) {
        tensor *t = &arrays[i].tensor;
        t->shape[0] = 1;
        t->data = (char *)t->data + (size_t)row * tensor_bytes(t);
    }
    return (dataset){.path = place, .count = 1, .arrays = arrays, .array_count = count};
}

static qrt_status collect(const qrt_sample *s, const char *place, size_t wanted, collection *c,
                          qrt_error *error)
{
    if (s->text) {
        LIST_PUSH(s->arena, c->texts, s->text);
        LIST_PUSH(s->arena, c->pairs, s->pair);
        return QRT_OK;
    }
    TRY(check_complete(s, place, error));
    for (int64_t row = 0; row < s->inputs->tensor.shape[0] && c->singles.count < wanted; row++)
        LIST_PUSH(s->arena, c->singles, row_of(s, place, row));
    return QRT_OK;
}

static qrt_status as_dataset(arena *a, const collection *c, dataset **data, qrt_error *error)
{
    if (c->texts.count > 0) {
        TRY(dataset_of_texts(a, c->texts.items, c->pairs.items[0] ? c->pairs.items : NULL,
                             c->texts.count, data, error));
    } else if (c->singles.count > 0) {
        *data = arena_copy(a, c->singles.items, sizeof **data);
        (*data)->singles = c->singles.items;
        (*data)->count = c->singles.count;
    } else {
        return FAIL(error, QRT_INVALID, "there are no samples");
    }
    (*data)->path = "the set of samples";
    return QRT_OK;
}

qrt_status samples_pull(arena *a, const qrt_hooks *hooks, const graph *g, size_t wanted,
                        dataset **data, qrt_error *error)
{
    collection c = {0};
    const char *first_form = NULL;
    for (size_t index = 0; c.texts.count + c.singles.count < wanted; index++) {
        qrt_sample s = {a, g, .inputs = ARENA_NEW(a, named_tensor, g->inputs.count)};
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
        TRY(collect(&s, place, wanted, &c, error));
    }
    return as_dataset(a, &c, data, error);
}
