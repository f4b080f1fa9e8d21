#include "api/model.h"

#include "api/call.h"
#include "api/result.h"
#include "jobs/options/session.h"
#include "jobs/options/task.h"

typedef struct opening {
    const char *path;
    bool has_place;
    arena *arena;
    qrt_model *model;
} opening;

static json_t *description(arena *a, const task *t)
{
    json_t *result = json_keep(a, json_object());
    put(result, "task", text_json(a, t->type->name));
    put(result, "takes", json_string(t->tokenizer ? "text" : "images"));
    put(result, "call", text_json(a, t->type->call));
    json_t *labels = put(result, "labels", json_array());
    for (size_t i = 0; i < t->class_count; i++)
        append(labels, text_json(a, t->labels[i]));
    put(result, "max_length", t->tokenizer ? count_json(t->max_length) : json_null());
    return result;
}

static qrt_status open_model(call *c, void *context, qrt_error *error)
{
    opening *o = context;
    if (!o->path || !*o->path || !o->has_place)
        return FAIL(error, QRT_INVALID, "%s needs a path, and a pointer to set to the model",
                    c->name);
    arena *a = o->arena = arena_create(NULL);
    qrt_model *opened = o->model = ARENA_NEW(a, qrt_model, 1);
    opened->arena = a;

    const job_options options = job_options_from(&c->args);
    TRY(runner_open(a, o->path, NULL, &options, &opened->runner, error));
    opened->json = report_text(a, description(c->arena, opened->runner.task));
    return QRT_OK;
}

qrt_status qrt_model_open(const char *path, const char *const *options, qrt_model **opened,
                          qrt_error *error)
{
    opening o = {.path = path, .has_place = opened != NULL};
    const option_group batch_group = {.options = OPTIONS(&batch_option)};
    call c = {__func__, GROUPS(&task_group, &batch_group, &device_group, &stream_group),
              .options = options};
    const qrt_status status = call_run(&c, open_model, &o, NULL, error);
    if (status != QRT_OK)
        arena_destroy(o.arena);
    if (opened)
        *opened = status == QRT_OK ? o.model : NULL;
    return status;
}

void qrt_model_close(qrt_model *opened)
{
    if (opened)
        arena_destroy(opened->arena);
}

const char *qrt_model_json(const qrt_model *opened)
{
    return opened ? opened->json : NULL;
}
