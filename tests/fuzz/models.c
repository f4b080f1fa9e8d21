#include "tests/fuzz/models.h"

#include "core/formats/model.h"
#include "core/runtime/session.h"

/* A small file may rightly describe a long run, and that is no finding. */
enum { MOST_ELEMENTS_TO_RUN = 1 << 16 };
enum { STEPS = 3, MOST_SAMPLES = 8 };

/* By dim id. The free extents are small, and differ so that a mix-up of two shows. */
static const int64_t *choose_extents(arena *a, const graph *g)
{
    int64_t *extents = ARENA_NEW(a, int64_t, g->dims->all.count);
    for (size_t i = 0; i < g->inputs.count; i++)
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++) {
            const dim *d = g->inputs.items[i]->shape[axis];
            if (d->kind == DIM_SYMBOL && !extents[d->id])
                extents[d->id] = axis + 2 < d->limit ? axis + 2 : d->limit;
        }
    dim_evaluate(g->dims, extents);
    return extents;
}

static tensor layout_with(const value *v, const int64_t *extents)
{
    tensor t = {.type = v->type, .rank = v->rank};
    for (int axis = 0; axis < v->rank; axis++)
        t.shape[axis] = extents[v->shape[axis]->id];
    return t;
}

static double elements_of(const value *v, const int64_t *extents)
{
    const tensor t = layout_with(v, extents);
    const int64_t count = tensor_count(&t);
    return count < 0 ? (double)MAX_ELEMENTS : (double)count;
}

static bool is_quick_to_run(const graph *g, const int64_t *extents)
{
    double elements = 0;
    for (size_t i = 0; i < g->inputs.count; i++)
        elements += elements_of(g->inputs.items[i], extents);
    FOR_EACH_NODE (n, g)
        for (int i = 0; i < n->output_count; i++)
            elements += elements_of(n->outputs[i], extents);
    return elements <= MOST_ELEMENTS_TO_RUN;
}

/* Integers are ones and a last zero, which suits a mask as well as ids. */
static named_tensor make_input(arena *a, const value *v, const int64_t *extents)
{
    tensor t = layout_with(v, extents);
    t.data = arena_alloc(a, tensor_bytes(&t), 1);
    const int64_t count = tensor_count(&t);
    for (int64_t i = 0; i < count; i++)
        element_set_real(t.data, t.type, i,
                         type_is_float(t.type) ? (double)(i % 7) / 2 - 1 : i == 0 || i < count - 1);
    return (named_tensor){v->name, t};
}

/* ---- A greedy search ---- */

typedef struct search {
    size_t steps_taken;
    decoding_step step;
    int32_t tokens[MOST_SAMPLES], origins[MOST_SAMPLES], offsets[MOST_SAMPLES + 1];
} search;

static decoding_limits begin_search(void *user, size_t samples)
{
    search *s = user;
    *s = (search){.step = {samples, s->tokens, s->origins, s->offsets, .bans = 0}};
    for (size_t i = 0; i <= samples; i++)
        s->offsets[i] = (int32_t)i;
    return (decoding_limits){.rows = samples, .steps = STEPS, .choices = 1};
}

static qrt_status next_step(void *user, const token_choices *choices, const decoding_step **step,
                            qrt_error *error)
{
    (void)error;
    search *s = user;
    for (size_t row = 0; row < s->step.rows; row++) {
        s->tokens[row] = choices && choices->ids[row] > 0 ? choices->ids[row] : 0;
        s->origins[row] = choices ? (int32_t)row : -1;
    }
    *step = s->steps_taken++ < STEPS ? &s->step : NULL;
    return QRT_OK;
}

/* ---- Running ---- */

static qrt_status compile_and_run(arena *a, const graph *g, bool generates, qrt_error *error)
{
    const session_options options = {.device = "CPU", .threads = 1, .generates = generates};
    qrt_session *session = NULL;
    TRY(session_create(a, g, &options, &session, error));
    const int64_t *extents = choose_extents(a, g);
    if (!is_quick_to_run(g, extents))
        return QRT_OK;

    const size_t count = generates ? SEQ2SEQ_DECODER_IDS : g->inputs.count;
    named_tensor *inputs = ARENA_NEW(a, named_tensor, count);
    for (size_t i = 0; i < count; i++)
        inputs[i] = make_input(a, g->inputs.items[i], extents);
    if (generates && inputs[0].tensor.shape[0] > MOST_SAMPLES)
        return QRT_OK;
    const decoding_driver driver = {begin_search, next_step, ARENA_NEW(a, search, 1)};
    qrt_request *request = NULL;
    TRY(request_create(a, session, &request, error));
    if (generates)
        request_set_driver(request, &driver);
    TRY(request_run_with(request, inputs, count, error));
    const qrt_tensor *output = NULL;
    for (size_t i = 0; (output = qrt_request_output(request, i)); i++)
        require_readable(output->data,
                         shape_count(output->shape, output->rank) * type_bytes(output->type));
    return QRT_OK;
}

qrt_status exercise_model(arena *a, const char *path, qrt_error *error)
{
    model m;
    TRY(model_read(a, path, &m, error));
    TRY(graph_optimize(m.graph, error));
    if (graph_is_seq2seq(m.graph))
        succeeded(compile_and_run(a, m.graph, true, error), error);
    return compile_and_run(a, m.graph, false, error);
}
