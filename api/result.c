/* An item's JSON is made when it is first asked for, since printing an embedding's numbers can take
 * as long as computing them. Until then, the result holds all that the JSON is made of. */
#include "api/result.h"

#include "jobs/report/prediction.h"

#include <pthread.h>
#include <stdlib.h>

enum { MAX_TENSORS = 4 };

typedef struct item {
    const char *text, *json;
    const prediction *prediction; /* NULL for tokens, whose JSON is their tensors */
    qrt_tensor tensors[MAX_TENSORS];
    size_t tensor_count;
} item;

struct qrt_result {
    pthread_mutex_t lock; /* once the result is given out, over `arena` and each `json` */
    arena *arena;         /* holds all but this struct */
    item *items;
    size_t count;
    bool is_report;

    task task;
    dataset *data;
    const char *device_name;
};

/* ---- Building ---- */

static qrt_result *create(size_t count, qrt_result **result)
{
    qrt_result *r = *result = memory_alloc(sizeof *r);
    if (!r)
        out_of_memory();
    *r = (qrt_result){.lock = PTHREAD_MUTEX_INITIALIZER};
    r->arena = arena_create(NULL);
    r->items = ARENA_NEW(r->arena, item, count);
    r->count = count;
    return r;
}

static const char *copy_text(arena *a, const char *text)
{
    return text ? arena_text(a, text, strlen(text)) : NULL;
}

static void *copy_array(arena *a, const void *items, size_t count, size_t item_bytes)
{
    return count ? arena_copy(a, items, count * item_bytes) : arena_alloc(a, 1, item_bytes);
}

const char *report_text(arena *a, const json_t *report)
{
    return json_text(a, report, REPORT_FORMAT);
}

void result_of_report(const json_t *report, qrt_result **result)
{
    qrt_result *r = create(1, result);
    r->items->json = report_text(r->arena, report);
    r->is_report = true;
}

bool result_is_report(const qrt_result *r)
{
    return r && r->is_report;
}

qrt_status result_of_texts(task *t, const char *device_name, const char *const *texts,
                           const char *const *pairs, size_t count, qrt_result **result,
                           qrt_error *error)
{
    qrt_result *r = create(count, result);
    const char **labels = ARENA_NEW(r->arena, const char *, t->class_count + 1);
    for (size_t i = 0; i < t->class_count; i++)
        labels[i] = copy_text(r->arena, t->labels[i]);
    t->truncated = ARENA_NEW(r->arena, bool, count);
    r->task = (task){.kind = t->kind, .labels = labels, .truncated = t->truncated};
    r->device_name = copy_text(r->arena, device_name);
    return count ? dataset_of_texts(r->arena, texts, pairs, count, &r->data, error) : QRT_OK;
}

const dataset *result_data(const qrt_result *r)
{
    return r->data;
}

static void add_scalar(item *to, const char *name, qrt_type type, const void *data)
{
    static const int64_t no_extents[1];
    to->tensors[to->tensor_count++] = (qrt_tensor){name, type, 0, no_extents, data, NULL};
}

static void add_vector(arena *a, item *to, const char *name, qrt_type type, const void *data,
                       size_t length)
{
    const int64_t *shape = arena_copy(a, &(int64_t){(int64_t)length}, sizeof *shape);
    to->tensors[to->tensor_count++] = (qrt_tensor){name, type, 1, shape, data, NULL};
}

static const prediction *copy_prediction(arena *a, const prediction *p)
{
    prediction *copy = arena_copy(a, p, sizeof *p);
    copy->values = copy_array(a, p->values, p->count, sizeof *p->values);
    copy->tokens = copy_array(a, p->tokens, p->token_count, sizeof *p->tokens);
    copy->text = copy_text(a, p->text);
    entity *entities = copy_array(a, p->entities, p->entity_count, sizeof *entities);
    for (size_t i = 0; i < p->entity_count; i++) {
        entities[i].label = copy_text(a, entities[i].label);
        entities[i].text = copy_text(a, entities[i].text);
    }
    copy->entities = entities;
    return copy;
}

void result_keep_prediction(qrt_result *r, const prediction *p)
{
    const task_kind kind = r->task.kind;
    item *to = &r->items[p->index];
    p = to->prediction = copy_prediction(r->arena, p);
    to->text = p->text;
    add_scalar(to, INPUT_TRUNCATED, QRT_BOOL, &r->task.truncated[p->index]);
    if (kind == TASK_GENERATION) {
        add_vector(r->arena, to, "token_ids", QRT_I32, p->tokens, p->token_count);
        add_scalar(to, OUTPUT_TRUNCATED, QRT_BOOL, &p->cut);
    } else if (kind == TASK_QUESTION_ANSWERING) {
        add_scalar(to, "score", QRT_F32, p->values);
    } else if (kind == TASK_EMBEDDING) {
        add_vector(r->arena, to, "embedding", QRT_F32, p->values, p->count);
    } else if (kind != TASK_TOKEN_CLASSIFICATION) {
        add_vector(r->arena, to, "scores", QRT_F32, p->values, p->count);
        to->text = r->task.labels[p->best];
    }
}

void result_keep_encoding(qrt_result *r, size_t index, const encoding *e, bool typed)
{
    const size_t length = e->ids.count;
    int64_t *ids = ARENA_NEW(r->arena, int64_t, 3 * length);
    int64_t *mask = ids + length, *types = mask + length;
    for (size_t i = 0; i < length; i++) {
        ids[i] = e->ids.items[i];
        mask[i] = 1;
        types[i] = typed ? e->types.items[i] : 0;
    }
    item *to = &r->items[index];
    r->task.truncated[index] = e->truncated;
    add_vector(r->arena, to, "input_ids", QRT_I64, ids, length);
    add_vector(r->arena, to, "attention_mask", QRT_I64, mask, length);
    add_vector(r->arena, to, "token_type_ids", QRT_I64, types, length);
    add_scalar(to, INPUT_TRUNCATED, QRT_BOOL, &r->task.truncated[index]);
}

/* ---- Reading ---- */

static json_t *tokens_report(arena *a, const item *tokens)
{
    json_t *report = json_keep(a, json_object());
    for (const qrt_tensor *t = tokens->tensors; t < tokens->tensors + tokens->tensor_count; t++) {
        json_t *member =
            put(report, t->name, t->rank ? json_array() : json_boolean(*(const bool *)t->data));
        for (int64_t i = 0; t->rank && i < t->shape[0]; i++)
            append(member, json_integer(((const int64_t *)t->data)[i]));
    }
    return report;
}

typedef struct printing {
    const qrt_result *result;
    item *item;
    arena *scratch;
} printing;

static qrt_status print_item(void *context, qrt_error *error)
{
    (void)error;
    printing *job = context;
    const qrt_result *r = job->result;
    const prediction *p = job->item->prediction;
    arena *a = job->scratch = arena_create(NULL);
    job->item->json =
        report_text(r->arena, p ? prediction_report(a, &r->task, r->data, r->device_name, p)
                                : tokens_report(a, job->item));
    return QRT_OK;
}

static item *item_at(const qrt_result *result, size_t index)
{
    return result && index < result->count ? &result->items[index] : NULL;
}

const char *qrt_result_json(const qrt_result *result, size_t index)
{
    printing job = {result, item_at(result, index), NULL};
    if (!job.item)
        return NULL;
    pthread_mutex_t *lock = (pthread_mutex_t *)&result->lock;
    pthread_mutex_lock(lock);
    if (!job.item->json)
        guarded(print_item, &job, NULL);
    const char *json = job.item->json;
    pthread_mutex_unlock(lock);
    arena_destroy(job.scratch);
    return json;
}

const char *qrt_result_text(const qrt_result *result, size_t index)
{
    const item *found = item_at(result, index);
    return found ? found->text : NULL;
}

const qrt_tensor *qrt_result_tensor(const qrt_result *result, size_t index, const char *name)
{
    const item *found = item_at(result, index);
    for (size_t i = 0; found && name && i < found->tensor_count; i++)
        if (strcmp(name, found->tensors[i].name) == 0)
            return &found->tensors[i];
    return NULL;
}

void qrt_result_release(qrt_result *result)
{
    if (result)
        arena_destroy(result->arena);
    memory_free(result);
}
