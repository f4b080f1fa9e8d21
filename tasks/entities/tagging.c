/* A long text runs as overlapping excerpts. Their labels are joined (seams.c) before the tokens are
 * grouped, so an entity is neither cut nor repeated where two excerpts meet. */
#include "tasks/entities/entities.h"

#include "core/base/map.h"
#include "tasks/metrics/probabilities.h"
#include "tasks/roles.h"

#include <math.h>

typedef LIST(labelled_excerpt) excerpt_list;

/* `token` is an index into the whole batch. Returns whether the probabilities are finite. */
static bool read_probabilities(const task *t, const qrt_tensor *output, size_t token,
                               double *scores, float *probabilities)
{
    const size_t classes = t->class_count;
    bool finite = true;
    for (size_t i = 0; i < classes; i++)
        scores[i] = element_real(output->data, output->type, (int64_t)(token * classes + i));
    if (!t->activated)
        softmax(scores, classes);
    for (size_t i = 0; i < classes; i++) {
        probabilities[i] = (float)scores[i];
        finite = finite && isfinite(probabilities[i]);
    }
    return finite;
}

static qrt_status label_excerpt(const task_run *run, const batch_row *r, labelled_text *labelled,
                                qrt_error *error)
{
    const task *t = run->task;
    const batch *b = run->batch;
    const qrt_tensor *output;
    TRY(run_output(run, &output, error));
    const excerpt *e = &b->excerpts[r->row];
    const char *text = dataset_text(run->data, r->index);
    const tensor *ids = &b->inputs[role_input(t, ROLE_IDS) - t->inputs].tensor;
    double *scores = ARENA_NEW(r->scratch, double, t->class_count);
    float *probabilities = ARENA_NEW(r->scratch, float, t->class_count);
    for (size_t i = 0; i < e->count; i++) {
        const size_t token = r->row * b->length + e->position + i;
        if (labelled->probabilities)
            probabilities = labelled->probabilities + i * t->class_count;
        if (!read_probabilities(t, output, token, scores, probabilities))
            return fail_not_finite(run, r->index, t->output_name, error);
        const int32_t id = (int32_t)element_integer(ids->data, ids->type, (int64_t)token);
        const size_t best = index_of_greatest(probabilities, t->class_count);
        labelled->tokens[i] = (labelled_token){
            .place = e->places[i],
            .continues_word = tokenizer_continues_word(t->tokenizer, id, text, e->places[i]),
            .class = best,
            .score = probabilities[best]};
    }
    return QRT_OK;
}

static uint64_t hash_entities(const entity_list *found)
{
    uint64_t hash = 0;
    for (size_t i = 0; i < found->count; i++) {
        const entity *e = &found->items[i];
        const uint64_t chain[] = {hash, e->start, e->end, hash_bytes(e->label, strlen(e->label))};
        hash = hash_bytes(chain, sizeof chain);
    }
    return hash;
}

static qrt_status read_excerpt(const task_run *run, const batch_row *r, qrt_error *error)
{
    const task *t = run->task;
    const aggregation how = run->for_scoring ? AGGREGATE_NONE : *(const aggregation *)t->settings;
    const excerpt *e = &run->batch->excerpts[r->row];
    if (r->is_first)
        *r->state = ARENA_NEW(r->arena, excerpt_list, 1);
    excerpt_list *read = *r->state;
    labelled_text labelled = labels_create(r->arena, t, e->count, how == AGGREGATE_AVERAGE);
    TRY(label_excerpt(run, r, &labelled, error));
    LIST_PUSH(r->arena, *read, (labelled_excerpt){e->first, labelled});
    if (!r->is_last)
        return QRT_OK;
    const entity_list found =
        entities_group(r->arena, t, how, dataset_text(run->data, r->index),
                       excerpts_join(r->scratch, t, how, read->items, read->count));
    r->answer->hash = hash_entities(&found);
    r->answer->details = arena_copy(r->arena, &found, sizeof found);
    return QRT_OK;
}

qrt_status entities_predict(const task_run *run, qrt_error *error)
{
    return predict_rows(run, read_excerpt, NULL, error);
}
