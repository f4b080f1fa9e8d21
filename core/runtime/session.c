#include "core/formats/model.h"
#include "core/ops/op.h"
#include "core/passes/passes.h"
#include "core/runtime/session_state.h"

enum { DEFAULT_QUEUE_LIMIT = 1024 };

typedef struct opening {
    const char *path; /* to read, or NULL for `graph` */
    const graph *graph;
    session_options options;
    arena *owner, *arena;
    qrt_session *session;
} opening;

static qrt_tensor describe(arena *a, const char *name, const value *v)
{
    int64_t *shape = ARENA_NEW(a, int64_t, (size_t)v->rank);
    const char **names = ARENA_NEW(a, const char *, (size_t)v->rank);
    for (int axis = 0; axis < v->rank; axis++) {
        shape[axis] = dim_fixed(v->shape[axis]);
        if (shape[axis] < 0)
            names[axis] = arena_printf(a, "%s", dim_text(v->shape[axis]).text);
    }
    return (qrt_tensor){arena_printf(a, "%s", name), v->type, (size_t)v->rank, shape, NULL, names};
}

static qrt_status own_graph(opening *o, graph **g, qrt_error *error)
{
    if (!o->path) {
        *g = graph_clone(o->session->working, o->graph);
        return graph_infer(*g, error);
    }
    model *m = ARENA_NEW(o->session->working, model, 1);
    TRY(model_read(o->session->working, o->path, m, error));
    *g = m->graph;
    o->options.origin = &m->origin;
    return graph_optimize_with(*g, o->options.norm_folding, error);
}

static bool has_input(const graph *g, const char *name)
{
    for (size_t i = 0; i < g->inputs.count; i++)
        if (strcmp(g->inputs.items[i]->name, name) == 0)
            return true;
    return false;
}

/* `origin` is NULL unless the session has variants. */
static void describe_inputs(qrt_session *s, const graph *g, const model_origin *origin)
{
    arena *a = s->arena;
    for (size_t i = 0; i < g->inputs.count; i++)
        LIST_PUSH(a, s->inputs, describe(a, g->inputs.items[i]->name, g->inputs.items[i]));
    s->required_inputs = s->inputs.count;
    for (size_t i = 0; origin && i < origin->defaults.count; i++) {
        const named_tensor *d = &origin->defaults.items[i];
        const size_t rank = (size_t)d->tensor.rank;
        if (!has_input(g, d->name))
            LIST_PUSH(a, s->inputs,
                      (qrt_tensor){arena_printf(a, "%s", d->name), d->tensor.type, rank,
                                   arena_copy(a, d->tensor.shape, rank * sizeof(int64_t)), NULL,
                                   ARENA_NEW(a, const char *, rank)});
    }
    s->takes_any_rank = ARENA_NEW(a, bool, s->inputs.count);
    for (size_t i = 0; origin && i < s->inputs.count; i++) /* a variant checks the optional ones */
        s->takes_any_rank[i] =
            i >= s->required_inputs || origin_lacks_rank(origin, s->inputs.items[i].name);
}

qrt_status session_specialize(graph *g, const session_options *options, const frozen_graph **frozen,
                              qrt_error *error)
{
    if (!options->verbatim)
        choose_approximations(g);
    append_in_loops(g);
    if (!options->keep_dead_rows)
        TRY(skip_dead_rows(g, error));
    if (!options->keep_padding)
        TRY(skip_padding(g, options->padded_outputs_unspecified, error));
    if (!options->verbatim)
        TRY(gather_moved_rows(g, error));
    *frozen = graph_freeze(g, options->verbatim);
    return QRT_OK;
}

static qrt_status compile_to_run(qrt_session *s, graph *g, const session_options *options,
                                 qrt_error *error)
{
    const bool can_read_again = options->origin && options->origin->path;
    describe_inputs(s, g, can_read_again ? options->origin : NULL);
    for (size_t i = 0; i < g->outputs.count; i++)
        LIST_PUSH(s->arena, s->outputs,
                  describe(s->arena, g->outputs.items[i].name, g->outputs.items[i].value));
    s->variants = can_read_again ? variants_create(s, options, g) : NULL;
    engine_graphs one = {.count = 1};
    TRY(session_specialize(g, options, &one.items[0], error));
    TRY(engine_create(s->working, &one, options, &s->engine, error));
    s->auto_selection = options->one_device ? NULL : auto_selection_create(s->working, s->engine);
    return QRT_OK;
}

static qrt_status compile_to_generate(qrt_session *s, graph *g, const session_options *options,
                                      qrt_error *error)
{
    session_options settled = *options;
    settled.one_device = true;
    TRY(stepper_create(s->working, g, &settled, &s->stepper, &s->engine, error));
    describe_inputs(s, s->engine->graphs.items[0]->graph, NULL);
    return QRT_OK;
}

static qrt_status build_session(void *context, qrt_error *error)
{
    opening *o = context;
    const session_options *options = &o->options;
    arena *a = o->arena = arena_create(NULL);
    qrt_session *s = o->session = ARENA_NEW(a, qrt_session, 1);
    *s = (qrt_session){.arena = a,
                       .working = arena_create(a),
                       .queue_limit =
                           options->queue_limit ? options->queue_limit : DEFAULT_QUEUE_LIMIT,
                       .noise = {.seeded = options->seeded, .seed = options->seed},
                       .loop_watcher = options->loop_watcher,
                       .lock = PTHREAD_MUTEX_INITIALIZER,
                       .has_work = PTHREAD_COND_INITIALIZER,
                       .request_ended = PTHREAD_COND_INITIALIZER,
                       .references = 1,
                       .requests = TAILQ_HEAD_INITIALIZER(s->requests),
                       .queue = TAILQ_HEAD_INITIALIZER(s->queue)};
    graph *g = NULL;
    TRY(own_graph(o, &g, error));
    TRY((options->generates ? compile_to_generate : compile_to_run)(s, g, options, error));
    for (size_t i = 0; options->profile && i < s->engine->graphs.count; i++)
        s->profile_rows += s->engine->graphs.items[i]->node_count;
    s->stream_count = s->engine->streams->count;
    s->dispatchers = ARENA_NEW(a, pthread_t, s->stream_count);
    session_watch_forks(s);
    return QRT_OK;
}

static void close_deferred(void *session)
{
    qrt_session_close(session);
}

static qrt_status give_to_owner(void *context, qrt_error *error)
{
    (void)error;
    const opening *o = context;
    arena_defer(o->owner, close_deferred, o->session);
    return QRT_OK;
}

static qrt_status open_session(opening *o, qrt_session **session, qrt_error *error)
{
    *session = NULL;
    qrt_status status = guarded(build_session, o, error);
    if (status != QRT_OK) {
        arena_destroy(o->arena);
        return status;
    }
    if (o->owner)
        TRY(guarded(give_to_owner, o, error));
    *session = o->session;
    return QRT_OK;
}

qrt_status session_create(arena *owner, const graph *g, const session_options *options,
                          qrt_session **session, qrt_error *error)
{
    return open_session(&(opening){.graph = g, .options = *options, .owner = owner}, session,
                        error);
}

qrt_status session_open(const char *path, const session_options *options, qrt_session **session,
                        qrt_error *error)
{
    return open_session(&(opening){.path = path, .options = *options}, session, error);
}

void session_unreference(qrt_session *session)
{
    pthread_mutex_lock(&session->lock);
    bool last = --session->references == 0;
    pthread_mutex_unlock(&session->lock);
    if (last)
        arena_destroy(session->arena);
}

void qrt_session_close(qrt_session *session)
{
    if (!session)
        return;
    requests_shut_down(session);
    variants_release(session->variants);
    arena_destroy(session->working);
    session_unreference(session);
}

const qrt_tensor *qrt_session_input(const qrt_session *session, size_t index)
{
    return index < session->required_inputs ? &session->inputs.items[index] : NULL;
}

const qrt_tensor *qrt_session_optional_input(const qrt_session *session, size_t index)
{
    const size_t count = session->inputs.count - session->required_inputs;
    return index < count ? &session->inputs.items[session->required_inputs + index] : NULL;
}

const qrt_tensor *qrt_session_output(const qrt_session *session, size_t index)
{
    return index < session->outputs.count ? &session->outputs.items[index] : NULL;
}

size_t qrt_session_streams(const qrt_session *session)
{
    return session->stream_count;
}

const char *session_device(qrt_session *session)
{
    return atomic_load(&session->engine->current)->device->name;
}

size_t session_threads(const qrt_session *session)
{
    return session->engine->streams->threads;
}
