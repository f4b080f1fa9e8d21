#include "jobs/report/prediction.h"

#include "tasks/data/images.h"

static void put_answer(arena *a, const dataset *data, const prediction *p, json_t *result)
{
    if (data->ids)
        put(result, "id", text_json(a, data->ids[dataset_origin(data, p->index)]));
    put(result, "answer", text_json(a, p->text));
    put(result, "score", number_json(p->values[0]));
    const size_t start = span_characters((span){dataset_pair(data, p->index), p->offset});
    put(result, "start", count_json(start));
    put(result, "end", count_json(start + span_characters(span_of(p->text))));
}

static void put_generated(arena *a, const prediction *p, json_t *result)
{
    put(result, "text", text_json(a, p->text));
    json_t *ids = put(result, "token_ids", json_array());
    for (size_t i = 0; i < p->token_count; i++)
        append(ids, json_integer(p->tokens[i]));
    put(result, OUTPUT_TRUNCATED, json_boolean(p->cut));
}

static void put_entities(arena *a, const prediction *p, json_t *result)
{
    json_t *entities = put(result, "entities", json_array());
    for (size_t i = 0; i < p->entity_count; i++) {
        const entity *e = &p->entities[i];
        json_t *row = append(entities, json_object());
        put(row, "label", text_json(a, e->label));
        put(row, "text", text_json(a, e->text));
        put(row, "score", number_json(e->score));
        put(row, "start", count_json(e->start));
        put(row, "end", count_json(e->end));
    }
}

static void put_values(const prediction *p, const char *key, json_t *result)
{
    json_t *values = put(result, key, json_array());
    for (size_t i = 0; i < p->count; i++)
        append(values, number_json(p->values[i]));
}

static void put_scores(arena *a, const task *t, const prediction *p, json_t *result)
{
    put(result, "label", text_json(a, t->labels[p->best]));
    put(result, "score", number_json(p->values[p->best]));
    put_values(p, "scores", result);
    if (t->kind != TASK_MULTI_LABEL)
        return;
    json_t *labels = put(result, "labels", json_array());
    for (size_t i = 0; i < p->count; i++)
        if (p->values[i] > MULTI_LABEL_THRESHOLD)
            append(labels, text_json(a, t->labels[i]));
}

json_t *prediction_report(arena *a, const task *t, const dataset *data, const char *device_name,
                          const prediction *p)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, device_name));
    if (dataset_file(data, p->index))
        put(result, "file", text_json(a, dataset_file(data, p->index)));
    if (t->kind == TASK_QUESTION_ANSWERING)
        put_answer(a, data, p, result);
    else if (t->kind == TASK_GENERATION)
        put_generated(a, p, result);
    else if (t->kind == TASK_TOKEN_CLASSIFICATION)
        put_entities(a, p, result);
    else if (t->kind == TASK_EMBEDDING)
        put_values(p, "embedding", result);
    else
        put_scores(a, t, p, result);
    if (data->text)
        put(result, INPUT_TRUNCATED, json_boolean(t->truncated[p->index]));
    return result;
}
