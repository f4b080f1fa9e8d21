/* The calls that run a qrt_model on texts or on images. */
#include "api/call.h"
#include "api/hooks.h"
#include "api/model.h"
#include "api/result.h"
#include "core/base/order.h"
#include "jobs/options/task.h"
#include "tasks/text.h"

typedef struct model_call {
    const char *name;  /* of the function; after "qrt_" comes the `call` of the types it serves */
    const char *stage; /* for the hook `progress` */
    const qrt_model *model;
    const char *const *texts, *const *pairs;
    const qrt_image *images;
    size_t count;
    bool takes_images;
    bool takes_any_type; /* it serves every task type */
    bool only_tokenizes;

    call *call;
    task_run run;
    const char *device_name;
} model_call;

static qrt_status pass_piece(void *context, size_t index, const char *piece, bool is_last,
                             qrt_error *error)
{
    return hook_piece(&((const model_call *)context)->call->hooks, index, piece, is_last, error);
}

static qrt_status keep(void *context, const prediction *p, qrt_error *error)
{
    (void)error;
    const model_call *job = context;
    arena *scratch = arena_create(job->call->arena);
    result_keep_prediction(job->call->result, scratch, &job->run, job->device_name, p);
    arena_destroy(scratch);
    return QRT_OK;
}

static qrt_status check_call(const model_call *job, qrt_error *error)
{
    if (!job->model || (job->count > 0 && !job->texts && !job->images))
        return FAIL(error, QRT_INVALID, "%s needs a model and %s", job->name,
                    job->takes_images ? "images" : "texts");
    const task *t = job->model->runner.task;
    if (!t->tokenizer && !job->takes_images)
        return FAIL(error, QRT_INVALID, "%s takes images, not text; call qrt_predict_images",
                    t->source);
    if (t->tokenizer && job->takes_images)
        return FAIL(error, QRT_INVALID, "%s takes text, not images; call qrt_predict", t->source);
    if (job->only_tokenizes)
        return QRT_OK;
    TRY(task_check_runnable(t, error));
    const char *verb = job->name + strlen("qrt_");
    if (!job->takes_any_type && (!t->type->call || strcmp(t->type->call, verb) != 0))
        return FAIL(error, QRT_INVALID, "%s is for %s, so it cannot %s", t->source, t->type->name,
                    verb);
    return QRT_OK;
}

static qrt_status tokenize(call *c, const task_run *run, qrt_error *error)
{
    const task *t = run->task;
    const dataset *data = run->data;
    TRY(task_check_text(t, data, error));
    text_encoder e = {0};
    for (size_t i = 0; i < data->count; i++) {
        TRY(watcher_report(run->pass.watcher, run->pass.stage, i, data->count, error));
        task_encode(c->arena, t, dataset_text(data, i), dataset_pair(data, i), t->max_length, &e);
        result_keep_encoding(c->result, i, &e.encoding, tokenizer_gives_types(t->tokenizer));
    }
    return watcher_report(run->pass.watcher, run->pass.stage, data->count, data->count, error);
}

static qrt_status work(call *c, void *context, qrt_error *error)
{
    model_call *job = context;
    TRY(check_call(job, error));
    const runner *r = &job->model->runner;
    const task_options given = task_options_from(&c->args);
    task *t = task_copy(c->arena, r->task);
    TRY(task_override(c->arena, &given, t, error));
    result_of_items(job->count, &c->result);
    if (job->count == 0)
        return QRT_OK;
    dataset *data;
    TRY(job->takes_images
            ? dataset_of_images(c->arena, job->images, job->count, &data, error)
            : dataset_of_texts(c->arena, job->texts, job->pairs, job->count, &data, error));
    job->run = (task_run){t,
                          data,
                          .pass = {job->stage, .watcher = hook_watcher(&c->hooks)},
                          .sink = keep,
                          .stream = c->hooks.piece ? pass_piece : NULL,
                          .user = job};
    if (job->only_tokenizes)
        return tokenize(c, &job->run, error);
    job->device_name = session_device(r->session);
    TRY(request_create(c->arena, r->session, &job->run.request, error));
    return task_predict(c->arena, job->run, error);
}

static qrt_status run(model_call job, const char *const *options, const qrt_hooks *hooks,
                      qrt_result **result, qrt_error *error)
{
    const option_group for_text = {.options = OPTIONS(&max_length_option, &prefix_option)};
    const option_group for_model = {.options = OPTIONS(&batch_option), .more = task_type_options};
    call c = {job.name, job.only_tokenizes ? GROUPS(&for_text) : GROUPS(&for_text, &for_model),
              options, .given_hooks = hooks};
    job.call = &c;
    return call_run(&c, work, &job, result, error);
}

qrt_status qrt_tokenize(qrt_model *opened, const char *const *texts, const char *const *pairs,
                        size_t count, const char *const *options, const qrt_hooks *hooks,
                        qrt_result **result, qrt_error *error)
{
    const model_call job = {__func__,       "Tokenizing",          opened, texts, pairs,
                            .count = count, .only_tokenizes = true};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_predict(qrt_model *opened, const char *const *texts, const char *const *pairs,
                       size_t count, const char *const *options, const qrt_hooks *hooks,
                       qrt_result **result, qrt_error *error)
{
    const model_call job = {__func__,       "Predicting",          opened, texts, pairs,
                            .count = count, .takes_any_type = true};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_predict_images(qrt_model *opened, const qrt_image *images, size_t count,
                              const char *const *options, const qrt_hooks *hooks,
                              qrt_result **result, qrt_error *error)
{
    const model_call job = {__func__,
                            "Predicting",
                            opened,
                            .images = images,
                            .count = count,
                            .takes_images = true,
                            .takes_any_type = true};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_classify(qrt_model *opened, const char *const *texts, const char *const *pairs,
                        size_t count, const char *const *options, const qrt_hooks *hooks,
                        qrt_result **result, qrt_error *error)
{
    const model_call job = {__func__, "Classifying", opened, texts, pairs, .count = count};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_answer(qrt_model *opened, const char *const *questions, const char *const *contexts,
                      size_t count, const char *const *options, const qrt_hooks *hooks,
                      qrt_result **result, qrt_error *error)
{
    const model_call job = {__func__, "Answering", opened, questions, contexts, .count = count};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_embed(qrt_model *opened, const char *const *texts, size_t count,
                     const char *const *options, const qrt_hooks *hooks, qrt_result **result,
                     qrt_error *error)
{
    const model_call job = {__func__, "Embedding", opened, texts, NULL, .count = count};
    return run(job, options, hooks, result, error);
}

qrt_status qrt_generate(qrt_model *opened, const char *const *texts, size_t count,
                        const char *const *options, const qrt_hooks *hooks, qrt_result **result,
                        qrt_error *error)
{
    const model_call job = {__func__, "Generating", opened, texts, NULL, .count = count};
    return run(job, options, hooks, result, error);
}
