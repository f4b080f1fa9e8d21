#include "core/formats/model.h"
#include "core/ops/op.h"
#include "core/passes/passes.h"
#include "core/runtime/session_state.h"

enum { DEFAULT_QUEUE_LIMIT = 1024 };

typedef struct opening {
    const char *path; /* to read, or NULL for `graph` */
    const graph *graph;
    const session_options *options;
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

static qrt_status own_graph(const opening *o, graph **g, qrt_error *error)
{
    if (!o->path) {
        *g = graph_clone(o->session->working, o->graph);
        return graph_infer(*g, error);
    }
    model m = {0};
    TRY(model_read(o->session->working, o->path, &m, error));
    *g = m.graph;
    return graph_optimize_with(*g, o->options->norm_folding, error);
}

static void describe_inputs(qrt_session *s, const graph *g)
{
    for (size_t i = 0; i < g->inputs.count; i++)
        LIST_PUSH(s->arena, s->inputs,
                  describe(s->arena, g->inputs.items[i]->name, g->inputs.items[i]));
}

static qrt_status compile_to_run(qrt_session *s, graph *g, const session_options *options,
                                 qrt_error *error)
{
    describe_inputs(s, g);
    for (size_t i = 0; i < g->outputs.count; i++)
        LIST_PUSH(s->arena, s->outputs,
                  describe(s->arena, g->outputs.items[i].name, g->outputs.items[i].value));
    if (!options->verbatim)
        choose_approximations(g);
    append_in_loops(g);
    if (!options->keep_dead_rows)
        TRY(skip_dead_rows(g, error));
    if (!options->keep_padding)
        TRY(skip_padding(g, options->padded_outputs_unspecified, error));
    const engine_graphs one = {.items = {graph_freeze(g, options->verbatim)}, .count = 1};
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
    describe_inputs(s, s->engine->graphs.items[0]->graph);
    return QRT_OK;
}

static qrt_status build_session(void *context, qrt_error *error)
{
    opening *o = context;
    const session_options *options = o->options;
    arena *a = o->arena = arena_create(NULL);
    qrt_session *s = o->session = ARENA_NEW(a, qrt_session, 1);
    *s = (qrt_session){.arena = a,
                       .working = arena_create(a),
                       .queue_limit =
                           options->queue_limit ? options->queue_limit : DEFAULT_QUEUE_LIMIT,
                       .noise = {.seeded = options->seeded, .seed = options->seed},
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
    return open_session(&(opening){.graph = g, .options = options, .owner = owner}, session, error);
}

qrt_status session_open(const char *path, const session_options *options, qrt_session **session,
                        qrt_error *error)
{
    return open_session(&(opening){.path = path, .options = options}, session, error);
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
    arena_destroy(session->working);
    session_unreference(session);
}

const qrt_tensor *qrt_session_input(const qrt_session *session, size_t index)
{
    return index < session->inputs.count ? &session->inputs.items[index] : NULL;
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
