/* An item's JSON is printed when it is first asked for, since printing an embedding's numbers can
 * take as long as computing them. Until then, long vectors are kept as tensors alone. */
#include "api/result.h"

#include "jobs/report/parts.h"

#include <pthread.h>
#include <stdlib.h>

typedef struct item {
    const char *text, *json;
    json_t *report; /* where one of the vectors belongs, it has an empty array */
    LIST(qrt_tensor) tensors;
    size_t vectors; /* how many of the first tensors the report still lacks */
} item;

struct qrt_result {
    pthread_mutex_t lock; /* once the result is given out, over `arena` and each `json` */
    arena *arena;         /* holds all but this struct */
    item *items;
    size_t count;
    bool is_report;
};

/* ---- Building ---- */

void result_of_items(size_t count, qrt_result **result)
{
    qrt_result *r = *result = memory_alloc(sizeof *r);
    if (!r)
        out_of_memory();
    *r = (qrt_result){.lock = PTHREAD_MUTEX_INITIALIZER};
    r->arena = arena_create(NULL);
    r->items = ARENA_NEW(r->arena, item, count);
    r->count = count;
}

const char *report_text(arena *a, const json_t *report)
{
    return json_text(a, report, REPORT_FORMAT);
}

void result_of_report(const json_t *report, qrt_result **result)
{
    result_of_items(1, result);
    qrt_result *r = *result;
    r->items->json = report_text(r->arena, report);
    r->is_report = true;
}

bool result_is_report(const qrt_result *r)
{
    return r && r->is_report;
}

/* Adds a scalar, or if `rank` is 1 a vector, and returns its zeroed data. Borrows `name`. */
static void *add_tensor(arena *a, item *to, const char *name, qrt_type type, size_t rank,
                        size_t count)
{
    const int64_t *shape = arena_copy(a, &(int64_t){(int64_t)count}, sizeof *shape);
    void *data = arena_alloc(a, count, type_bytes(type));
    LIST_PUSH(a, to->tensors, (qrt_tensor){name, type, rank, shape, data, NULL});
    return data;
}

/* A report's Booleans, real numbers and lists of whole numbers can also be read as tensors. */
static void add_member(arena *a, item *to, const char *key, const json_t *member)
{
    const size_t count = json_array_size(member);
    if (json_is_boolean(member)) {
        *(bool *)add_tensor(a, to, key, QRT_BOOL, 0, 1) = json_is_true(member);
    } else if (json_is_real(member)) {
        *(float *)add_tensor(a, to, key, QRT_F32, 0, 1) = (float)json_real_value(member);
    } else if (json_is_integer(json_array_get(member, 0))) {
        int32_t *numbers = add_tensor(a, to, key, QRT_I32, 1, count);
        for (size_t i = 0; i < count; i++)
            numbers[i] = (int32_t)json_integer_value(json_array_get(member, i));
    }
}

void result_keep_prediction(qrt_result *r, arena *scratch, const task_run *run,
                            const char *device_name, const prediction *p)
{
    arena *a = r->arena;
    item *to = &r->items[p->index];
    to->text = p->text ? arena_text(a, p->text, strlen(p->text)) : NULL;
    to->report = json_keep(a, json_incref(prediction_report(scratch, run, device_name, p, false)));
    const char *key = run->task->type->values_key;
    if (key && p->count)
        memcpy(add_tensor(a, to, key, QRT_F32, 1, p->count), p->values, p->count * sizeof(float));
    to->vectors = to->tensors.count;
    json_t *member;
    json_object_foreach (to->report, key, member)
        add_member(a, to, key, member);
}

void result_keep_encoding(qrt_result *r, size_t index, const encoding *e, bool typed)
{
    static const char *const names[] = {"input_ids", "attention_mask", "token_type_ids"};
    item *to = &r->items[index];
    to->report = json_keep(r->arena, json_object());
    for (size_t n = 0; n < COUNT_OF(names); n++) {
        int64_t *numbers = add_tensor(r->arena, to, names[n], QRT_I64, 1, e->ids.count);
        for (size_t i = 0; i < e->ids.count; i++)
            numbers[i] = n == 0 ? e->ids.items[i] : n == 1 ? 1 : typed ? e->types.items[i] : 0;
        put(to->report, names[n], json_array());
    }
    to->vectors = to->tensors.count;
    add_member(r->arena, to, INPUT_TRUNCATED,
               put(to->report, INPUT_TRUNCATED, json_boolean(e->truncated)));
}

/* ---- Reading ---- */

typedef struct printing {
    const qrt_result *result;
    item *item;
    arena *scratch;
} printing;

static qrt_status print_item(void *context, qrt_error *error)
{
    (void)error;
    printing *job = context;
    job->scratch = arena_create(NULL);
    json_t *report = json_keep(job->scratch, json_object());
    const char *key;
    json_t *member;
    json_object_foreach (job->item->report, key, member)
        put(report, key, json_incref(member));
    for (size_t v = 0; v < job->item->vectors; v++) {
        const qrt_tensor *t = &job->item->tensors.items[v];
        json_t *numbers = put(report, t->name, json_array());
        for (int64_t i = 0; i < t->shape[0]; i++)
            append(numbers, t->type == QRT_F32 ? number_json(((const float *)t->data)[i])
                                               : json_integer(((const int64_t *)t->data)[i]));
    }
    job->item->json = report_text(job->result->arena, report);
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
    for (size_t i = 0; found && name && i < found->tensors.count; i++)
        if (strcmp(name, found->tensors.items[i].name) == 0)
            return &found->tensors.items[i];
    return NULL;
}

void qrt_result_release(qrt_result *result)
{
    if (result)
        arena_destroy(result->arena);
    memory_free(result);
}
