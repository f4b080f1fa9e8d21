/* The answer is the span of the context with the greatest sum of start and end scores, over all of
 * a question's excerpts. The first token stands for "no answer", which wins only if its score beats
 * that span's in every excerpt. */
#include "tasks/answer/answer.h"

#include "core/base/map.h"
#include "core/base/order.h"

#include <math.h>

typedef struct choice {
    double sum; /* of the two scores */
    float probability;
    token_place place;
} choice;

typedef struct question_state {
    choice best, none;
} question_state;

/* Reads a row's scores, up to the end of its excerpt, from the output with this index. */
static qrt_status read_scores(const task_run *run, const batch_row *r, size_t index,
                              double **scores, qrt_error *error)
{
    const batch *b = run->batch;
    const qrt_tensor *output = qrt_request_output(run->request, index);
    const size_t used = b->excerpts[r->row].position + b->excerpts[r->row].count;
    *scores = ARENA_NEW(r->scratch, double, b->length);
    if (output->shape[0] != (int64_t)b->rows || output->shape[1] != (int64_t)b->length)
        return FAIL(error, QRT_INVALID,
                    "%s: the output \"%s\" has shape %s; expected a score for each token",
                    run->task->source, output->name, shape_text(output->shape, output->rank).text);
    for (size_t i = 0; i < used; i++) {
        (*scores)[i] = element_real(output->data, output->type, (int64_t)(r->row * b->length + i));
        if (!isfinite((*scores)[i]))
            return fail_not_finite(run, r->index, output->name, error);
    }
    return QRT_OK;
}

/* The logarithm of the softmax denominator, over the first token and the excerpt. */
static double log_sum_exp(const double *scores, const excerpt *e)
{
    double greatest = scores[0];
    for (size_t i = 0; i < e->count; i++)
        greatest = fmax(greatest, scores[e->position + i]);
    double sum = exp(scores[0] - greatest);
    for (size_t i = 0; i < e->count; i++)
        sum += exp(scores[e->position + i] - greatest);
    return greatest + log(sum);
}

/* Ties go to the earlier span, so that the order of the batches does not matter. */
static bool is_better(double sum, token_place place, const choice *best)
{
    return sum > best->sum || (sum == best->sum && place.start < best->place.start);
}

static void search_excerpt(const double *starts, const double *ends, const excerpt *e,
                           size_t max_tokens, question_state *q)
{
    double log_denominator = log_sum_exp(starts, e) + log_sum_exp(ends, e);
    double none = starts[0] + ends[0];
    if (none < q->none.sum)
        q->none = (choice){.sum = none, .probability = (float)exp(none - log_denominator)};
    for (size_t first = 0; first < e->count; first++) {
        size_t limit = least_size(e->count, first + max_tokens);
        for (size_t last = first; last < limit; last++) {
            double sum = starts[e->position + first] + ends[e->position + last];
            token_place place = {e->places[first].start, e->places[last].end};
            if (is_better(sum, place, &q->best))
                q->best = (choice){sum, (float)exp(sum - log_denominator), place};
        }
    }
}

static void choose_answer(const task_run *run, const batch_row *r, const question_state *q)
{
    const answer_settings *settings = run->task->settings;
    const bool may_decline = settings->allow_none || run->data->has_unanswerable;
    const bool declined = q->best.sum == -INFINITY || (may_decline && q->none.sum > q->best.sum);
    const choice chosen = declined ? q->none : q->best;
    /* A SentencePiece token's place may start at the space before its word. */
    const char *context = dataset_pair(run->data, r->index);
    const span cut =
        span_trim((span){context + chosen.place.start, chosen.place.end - chosen.place.start});
    const answer_span details = {(size_t)(cut.data - context), chosen.probability};
    r->answer->text = arena_text(r->arena, cut.data, cut.size);
    r->answer->hash = hash_bytes(cut.data, cut.size);
    r->answer->details = arena_copy(r->arena, &details, sizeof details);
}

static qrt_status read_excerpt(const task_run *run, const batch_row *r, qrt_error *error)
{
    const answer_settings *settings = run->task->settings;
    const question_state initial = {.best.sum = -INFINITY, .none.sum = INFINITY};
    if (r->is_first)
        *r->state = arena_copy(r->arena, &initial, sizeof initial);
    double *starts, *ends;
    TRY(read_scores(run, r, run->task->output, &starts, error));
    TRY(read_scores(run, r, run->task->second_output, &ends, error));
    search_excerpt(starts, ends, &run->batch->excerpts[r->row], settings->max_tokens, *r->state);
    if (r->is_last)
        choose_answer(run, r, *r->state);
    return QRT_OK;
}

qrt_status answers_predict(const task_run *run, qrt_error *error)
{
    return predict_rows(run, read_excerpt, NULL, error);
}
