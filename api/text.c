/* The calls that take strings. */
#include "api/call.h"
#include "api/hooks.h"
#include "api/model.h"
#include "api/result.h"
#include "core/base/order.h"
#include "jobs/options/search.h"
#include "jobs/options/task.h"
#include "tasks/generate/texts.h"

#define KIND(kind) (1U << (kind))

/* What tells the calls apart. */
typedef struct action {
    const char *name, *stage;
    const char *verb; /* for what a model of another task cannot do */
    unsigned kinds;   /* of the tasks that it serves; 0 if it runs no model */
    option_group options;
} action;

static const action tokenizing = {"qrt_tokenize",
                                  "Tokenizing",
                                  "tokenize",
                                  0,
                                  {.options = OPTIONS(&max_length_option, &prefix_option)}};
static const action classifying = {
    "qrt_classify",
    "Classifying",
    "classify",
    KIND(TASK_CLASSIFICATION) | KIND(TASK_MULTI_LABEL) | KIND(TASK_REGRESSION) |
        KIND(TASK_TOKEN_CLASSIFICATION),
    {.options = OPTIONS(&max_length_option, &batch_option, &prefix_option, &doc_stride_option,
                        &aggregation_option)}};
static const action answering = {
    "qrt_answer",
    "Answering",
    "answer questions",
    KIND(TASK_QUESTION_ANSWERING),
    {.options = OPTIONS(&max_length_option, &batch_option, &doc_stride_option,
                        &max_answer_length_option, &allow_no_answer_option)}};
static const action embedding = {
    "qrt_embed",
    "Embedding",
    "embed",
    KIND(TASK_EMBEDDING),
    {.options = OPTIONS(&max_length_option, &batch_option, &prefix_option)}};
static const action generating = {
    "qrt_generate",
    "Generating",
    "generate",
    KIND(TASK_GENERATION),
    {.options = OPTIONS(&max_length_option, &batch_option, &prefix_option, SEARCH_FLAGS)}};

typedef struct text_call {
    const action *action;
    const qrt_model *model;
    const char *const *texts, *const *pairs;
    size_t count;
    call *call;
} text_call;

static qrt_status report_progress(void *context, size_t done, size_t total, qrt_error *error)
{
    const text_call *job = context;
    return hook_progress(&job->call->hooks, job->action->stage, done, total, error);
}

static qrt_status pass_piece(void *context, size_t index, const char *piece, bool is_last,
                             qrt_error *error)
{
    return hook_piece(&((const call *)context)->hooks, index, piece, is_last, error);
}

static qrt_status keep(void *context, const prediction *p, qrt_error *error)
{
    (void)error;
    result_keep_prediction(((const call *)context)->result, p);
    return QRT_OK;
}

static qrt_status check_call(const text_call *job, qrt_error *error)
{
    const action *doing = job->action;
    if (!job->model || (job->count > 0 && !job->texts))
        return FAIL(error, QRT_INVALID, "%s needs a model and texts", doing->name);
    const task *t = job->model->task;
    if (doing->kinds)
        TRY(task_check_runnable(t, error));
    if (doing->kinds && !(doing->kinds & KIND(t->kind)))
        return FAIL(error, QRT_INVALID, "%s is for %s, so it cannot %s", t->source,
                    task_names[t->kind], doing->verb);
    return QRT_OK;
}

static qrt_status override_task(const arguments *args, task *t, qrt_error *error)
{
    const task_options given = task_options_from(args);
    /* Among task_options, a switch that is turned off looks like one that is absent. */
    t->answers.allow_none = option_integer(args, &allow_no_answer_option, t->answers.allow_none);
    return task_override(args->arena, &given, t, error);
}

static qrt_status tokenize(call *c, const task *t, const dataset *data, qrt_error *error)
{
    TRY(task_check_text(t, data, error));
    encoding tokens = {0};
    char_list buffer = {0};
    for (size_t i = 0; i < data->count; i++) {
        const char *text = task_prepared_text(c->arena, t, &buffer, dataset_text(data, i));
        TRY(t->watch(t->watcher, i, data->count, error));
        tokenizer_encode(t->tokenizer, c->arena, text, dataset_pair(data, i), t->max_length,
                         &tokens);
        result_keep_encoding(c->result, i, &tokens, tokenizer_gives_types(t->tokenizer));
    }
    return t->watch(t->watcher, data->count, data->count, error);
}

static qrt_status work(call *c, void *context, qrt_error *error)
{
    text_call *job = context;
    TRY(check_call(job, error));
    qrt_session *session = job->action->kinds ? job->model->session : NULL;
    task t = *job->model->task;
    t.watch = report_progress;
    t.watcher = job;
    TRY(override_task(&c->args, &t, error));
    TRY(result_of_texts(&t, session ? session_device(session) : NULL, job->texts, job->pairs,
                        job->count, &c->result, error));
    const dataset *data = result_data(c->result);
    if (!data)
        return QRT_OK;
    if (!session)
        return tokenize(c, &t, data, error);
    qrt_request *request;
    TRY(request_create(c->arena, session, &request, error));
    if (t.kind == TASK_GENERATION && c->hooks.piece)
        return texts_generate(c->arena, &t, request, data, pass_piece, keep, c, error);
    return task_predict(c->arena, &t, request, data, keep, c, error);
}

static qrt_status run(text_call job, const char *const *options, const qrt_hooks *hooks,
                      qrt_result **result, qrt_error *error)
{
    call c = {job.action->name, GROUPS(&job.action->options), options, .given_hooks = hooks};
    job.call = &c;
    return call_run(&c, work, &job, result, error);
}

qrt_status qrt_tokenize(qrt_model *opened, const char *const *texts, const char *const *pairs,
                        size_t count, const char *const *options, const qrt_hooks *hooks,
                        qrt_result **result, qrt_error *error)
{
    return run((text_call){&tokenizing, opened, texts, pairs, count, NULL}, options, hooks, result,
               error);
}

qrt_status qrt_classify(qrt_model *opened, const char *const *texts, const char *const *pairs,
                        size_t count, const char *const *options, const qrt_hooks *hooks,
                        qrt_result **result, qrt_error *error)
{
    return run((text_call){&classifying, opened, texts, pairs, count, NULL}, options, hooks, result,
               error);
}

qrt_status qrt_answer(qrt_model *opened, const char *const *questions, const char *const *contexts,
                      size_t count, const char *const *options, const qrt_hooks *hooks,
                      qrt_result **result, qrt_error *error)
{
    return run((text_call){&answering, opened, questions, contexts, count, NULL}, options, hooks,
               result, error);
}

qrt_status qrt_embed(qrt_model *opened, const char *const *texts, size_t count,
                     const char *const *options, const qrt_hooks *hooks, qrt_result **result,
                     qrt_error *error)
{
    return run((text_call){&embedding, opened, texts, NULL, count, NULL}, options, hooks, result,
               error);
}

qrt_status qrt_generate(qrt_model *opened, const char *const *texts, size_t count,
                        const char *const *options, const qrt_hooks *hooks, qrt_result **result,
                        qrt_error *error)
{
    return run((text_call){&generating, opened, texts, NULL, count, NULL}, options, hooks, result,
               error);
}
