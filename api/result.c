#include "api/result.h"

typedef struct outcome {
    const char *text;
    qrt_tensor token_ids;
    int64_t token_count;
} outcome;

struct qrt_result {
    arena *arena; /* holds all but this struct */
    outcome *outcomes;
    size_t count;
};

void result_create(size_t count, qrt_result **result)
{
    qrt_result *r = *result = memory_alloc(sizeof *r);
    if (!r)
        out_of_memory();
    *r = (qrt_result){0};
    r->arena = arena_create(NULL);
    r->outcomes = ARENA_NEW(r->arena, outcome, count);
    r->count = count;
}

void result_keep(qrt_result *r, const prediction *p)
{
    outcome *kept = &r->outcomes[p->index];
    kept->text = arena_text(r->arena, p->text, strlen(p->text));
    kept->token_count = (int64_t)p->token_count;
    kept->token_ids =
        (qrt_tensor){"token_ids",
                     QRT_I32,
                     1,
                     &kept->token_count,
                     arena_copy(r->arena, p->tokens, p->token_count * sizeof *p->tokens),
                     NULL};
}

const char *qrt_result_text(const qrt_result *result, size_t index)
{
    return result && index < result->count ? result->outcomes[index].text : NULL;
}

const qrt_tensor *qrt_result_tensor(const qrt_result *result, size_t index, const char *name)
{
    if (!result || index >= result->count || !name)
        return NULL;
    const qrt_tensor *ids = &result->outcomes[index].token_ids;
    return strcmp(name, ids->name) == 0 ? ids : NULL;
}

void qrt_result_release(qrt_result *result)
{
    if (result)
        arena_destroy(result->arena);
    memory_free(result);
}
