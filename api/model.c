/* qrt.h's calls on text. A model is immutable once open; each call has a request of its own. */
#include "api/options.h"
#include "api/result.h"
#include "core/passes/passes.h"
#include "tasks/generation/texts.h"

struct qrt_model {
    arena *arena;
    task *task;
    qrt_session *session;
};

typedef struct opening {
    const char *path;
    const char *const *options;
    arena *arena;
    qrt_model *model;
} opening;

static qrt_status open_model(void *context, qrt_error *error)
{
    opening *o = context;
    arena *a = o->arena = arena_create(NULL);
    task_options options = {0};
    session_options placement = {.generates = true};
    TRY(model_options_parse(a, o->options, &options, &placement, error));
    model m = {0};
    TRY(model_read(a, o->path, &m, error));
    if (!graph_is_seq2seq(m.graph))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s has no decoder, so it cannot generate text; qrt_session_open runs it on "
                    "tensors",
                    o->path);
    TRY(graph_optimize(m.graph, error));

    o->model = ARENA_NEW(a, qrt_model, 1);
    o->model->arena = a;
    dataset *any_text;
    TRY(dataset_of_text(a, "", NULL, &any_text, error));
    TRY(task_open(a, &m, &options, any_text, &o->model->task, error));
    return session_create(a, m.graph, &placement, &o->model->session, error);
}

qrt_status qrt_model_open(const char *path, const char *const *options, qrt_model **opened,
                          qrt_error *error)
{
    if (!path || !opened)
        return FAIL(error, QRT_INVALID, "qrt_model_open needs a folder and a place for the model");
    opening o = {.path = path, .options = options};
    qrt_error unwanted;
    qrt_status status = guarded(open_model, &o, error ? error : &unwanted);
    if (status != QRT_OK)
        arena_destroy(o.arena);
    *opened = status == QRT_OK ? o.model : NULL;
    return status;
}

void qrt_model_close(qrt_model *opened)
{
    if (opened)
        arena_destroy(opened->arena);
}

typedef struct call {
    const qrt_model *model;
    const char *const *texts, *const *options;
    size_t count;
    const qrt_hooks *hooks;
    arena *arena;
    qrt_result *result;
} call;

static qrt_status pass_on(void *context, size_t index, const char *piece, bool is_last,
                          qrt_error *error)
{
    const call *c = context;
    return c->hooks->piece(c->hooks->user, index, piece, is_last)
               ? FAIL(error, QRT_CANCELLED, "cancelled")
               : QRT_OK;
}

static qrt_status keep(void *context, const prediction *p, qrt_error *error)
{
    (void)error;
    result_keep(((const call *)context)->result, p);
    return QRT_OK;
}

static qrt_status generate(void *context, qrt_error *error)
{
    call *c = context;
    arena *a = c->arena = arena_create(NULL);
    task t = *c->model->task;
    task_options options = {.prefix = t.prefix, .batch = t.batch};
    TRY(model_options_parse(a, c->options, &options, NULL, error));
    TRY(search_settings_override(&t.search, &options.search, error));
    t.prefix = options.prefix;
    t.batch = options.batch;
    result_create(c->count, &c->result);
    if (c->count == 0)
        return QRT_OK;

    dataset *data;
    qrt_request *request;
    TRY(dataset_of_texts(a, c->texts, c->count, &data, error));
    TRY(request_create(a, c->model->session, &request, error));
    return texts_generate(a, &t, request, data, c->hooks && c->hooks->piece ? pass_on : NULL, keep,
                          c, error);
}

qrt_status qrt_generate(qrt_model *opened, const char *const *texts, size_t count,
                        const char *const *options, const qrt_hooks *hooks, qrt_result **result,
                        qrt_error *error)
{
    call c = {opened, texts, options, count, hooks, NULL, NULL};
    qrt_error unwanted;
    qrt_status status = opened && (texts || count == 0)
                            ? guarded(generate, &c, error ? error : &unwanted)
                            : FAIL(error, QRT_INVALID, "qrt_generate needs a model and texts");
    arena_destroy(c.arena);
    if (result)
        *result = status == QRT_OK ? c.result : NULL;
    if (!result || status != QRT_OK)
        qrt_result_release(c.result);
    return status;
}
