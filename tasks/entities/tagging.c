/* A long text runs as excerpts that overlap. Each token takes its label from the one in which it is
 * further from the edge, and tokens are grouped only once the whole text has its labels. So an
 * entity is neither cut nor repeated where two excerpts meet. */
#include "tasks/entities/tagging.h"

#include "core/base/map.h"
#include "tasks/entities/grouping.h"
#include "tasks/metrics/probabilities.h"
#include "tasks/roles.h"

#include <math.h>

typedef struct pending_text {
    labelled_text labelled;
    size_t excerpts_seen;
    bool ready;
} pending_text;

typedef struct tagger {
    const task_run *run;
    const task *task;
    aggregation aggregation;
    arena *window_arena; /* for the texts of one window, and their entities */

    size_t window;
    pending_text *texts; /* a ring of `window` */
    size_t delivered;
    double *scores;       /* of one token, by class */
    float *probabilities; /* likewise */
} tagger;

/* `token` counts through the whole batch. Returns whether the probabilities are numbers. */
static bool read_probabilities(const tagger *r, const qrt_tensor *output, size_t token)
{
    const size_t classes = r->task->class_count;
    bool finite = true;
    for (size_t i = 0; i < classes; i++)
        r->scores[i] = element_real(output->data, output->type, (int64_t)(token * classes + i));
    if (!r->task->activated)
        softmax(r->scores, classes);
    for (size_t i = 0; i < classes; i++) {
        r->probabilities[i] = (float)r->scores[i];
        finite = finite && isfinite(r->probabilities[i]);
    }
    return finite;
}

static labelled_text *labels_for(tagger *r, size_t index, const excerpt *e)
{
    pending_text *p = &r->texts[index % r->window];
    if (p->excerpts_seen++ == 0) {
        p->labelled.count = e->text_tokens;
        p->labelled.tokens = ARENA_NEW(r->window_arena, labelled_token, e->text_tokens);
        if (r->aggregation == AGGREGATE_AVERAGE)
            p->labelled.probabilities =
                ARENA_NEW(r->window_arena, float, (e->text_tokens * r->task->class_count));
    }
    p->ready = p->excerpts_seen == e->total;
    return &p->labelled;
}

static qrt_status label_excerpt(tagger *r, const batch *b, size_t row, const qrt_tensor *output,
                                qrt_error *error)
{
    const task *t = r->task;
    const excerpt *e = &b->excerpts[row];
    const char *text = dataset_text(r->run->data, b->indices[row]);
    const tensor *ids = &b->inputs[role_input(t, ROLE_IDS) - t->inputs].tensor;
    labelled_text *labelled = labels_for(r, b->indices[row], e);
    const size_t from = e->first > 0 ? e->overlap / 2 : 0;
    const size_t to = e->count - (e->first + e->count < e->text_tokens ? (e->overlap + 1) / 2 : 0);
    for (size_t i = from; i < to; i++) {
        const size_t token = row * b->length + e->position + i;
        if (!read_probabilities(r, output, token))
            return fail_not_finite(r->run, b->indices[row], t->output_name, error);
        const int32_t id = (int32_t)element_integer(ids->data, ids->type, (int64_t)token);
        const size_t best = index_of_greatest(r->probabilities, t->class_count);
        labelled->tokens[e->first + i] = (labelled_token){
            e->places[i], tokenizer_continues_word(t->tokenizer, id, text, e->places[i]), best,
            r->probabilities[best]};
        if (labelled->probabilities)
            memcpy(labelled->probabilities + (e->first + i) * t->class_count, r->probabilities,
                   t->class_count * sizeof(float));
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

static qrt_status deliver(tagger *r, qrt_error *error)
{
    for (pending_text *p; (p = &r->texts[r->delivered % r->window])->ready;) {
        const entity_list found =
            entities_group(r->window_arena, r->task, r->aggregation,
                           dataset_text(r->run->data, r->delivered), p->labelled);
        *p = (pending_text){0};
        TRY(run_deliver(
            r->run, (prediction){r->delivered, .hash = hash_entities(&found), .details = &found},
            error));
        if (++r->delivered % r->window == 0) {
            arena_destroy(r->window_arena);
            r->window_arena = arena_create(r->run->arena);
        }
    }
    return QRT_OK;
}

qrt_status entities_predict(const task_run *run, qrt_error *error)
{
    arena *a = run->arena;
    const task *t = run->task;
    tagger r = {run, t, run->for_scoring ? AGGREGATE_NONE : *(const aggregation *)t->settings,
                arena_create(a), .window = batches_window(run->batches)};
    r.texts = ARENA_NEW(a, pending_text, r.window);
    r.scores = ARENA_NEW(a, double, t->class_count);
    r.probabilities = ARENA_NEW(a, float, t->class_count);
    for (;;) {
        batch b;
        TRY(run_next_batch(run, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        const qrt_tensor *output;
        TRY(run_output(run, &b, &output, error));
        for (size_t row = 0; row < b.samples; row++)
            TRY(label_excerpt(&r, &b, row, output, error));
        TRY(deliver(&r, error));
    }
}
