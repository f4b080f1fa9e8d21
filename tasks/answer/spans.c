/* The answer is the span of the context with the greatest sum of start and end scores, over all of
 * a question's excerpts. The first token stands for "no answer", and wins only if it does better
 * than that span in every excerpt. */
#include "tasks/answer/spans.h"

#include "core/base/map.h"
#include "core/base/order.h"

#include <math.h>

typedef struct choice {
    double sum; /* of the two scores */
    float probability;
    token_place place;
} choice;

typedef struct question_state {
    size_t excerpts_seen;
    bool ready;
    choice best, none;
} question_state;

typedef struct answerer {
    const task_run *run;
    const answer_settings *settings;
    size_t window;
    question_state *questions; /* a ring of `window` */
    size_t delivered;
    LIST(double) scores[2]; /* of one row, as starts and as ends */
    char_list text;
} answerer;

static qrt_status read_scores(answerer *r, const batch *b, size_t row, const qrt_tensor *output,
                              size_t side, qrt_error *error)
{
    if (output->shape[0] != (int64_t)b->rows || output->shape[1] != (int64_t)b->length)
        return FAIL(error, QRT_INVALID, "%s: the output \"%s\" has shape %s, not a score a token",
                    r->run->task->source, output->name,
                    shape_text(output->shape, output->rank).text);
    size_t used = b->excerpts[row].position + b->excerpts[row].count;
    LIST_RESERVE(r->run->arena, r->scores[side], b->length);
    for (size_t i = 0; i < used; i++) {
        double score = element_real(output->data, output->type, (int64_t)(row * b->length + i));
        if (!isfinite(score))
            return fail_not_finite(r->run, b->indices[row], output->name, error);
        r->scores[side].items[i] = score;
    }
    return QRT_OK;
}

/* The logarithm of softmax's divisor, over the first token and the excerpt. */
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

static void search_excerpt(const answerer *r, const excerpt *e, question_state *q)
{
    const double *starts = r->scores[0].items;
    const double *ends = r->scores[1].items;
    double divisor = log_sum_exp(starts, e) + log_sum_exp(ends, e);
    if (q->excerpts_seen++ == 0)
        *q = (question_state){.excerpts_seen = 1, .best.sum = -INFINITY, .none.sum = INFINITY};
    q->ready = q->excerpts_seen == e->total;

    double none = starts[0] + ends[0];
    if (none < q->none.sum)
        q->none = (choice){.sum = none, .probability = (float)exp(none - divisor)};
    for (size_t first = 0; first < e->count; first++) {
        size_t limit = least_size(e->count, first + r->settings->max_tokens);
        for (size_t last = first; last < limit; last++) {
            double sum = starts[e->position + first] + ends[e->position + last];
            token_place place = {e->places[first].start, e->places[last].end};
            if (is_better(sum, place, &q->best))
                q->best = (choice){sum, (float)exp(sum - divisor), place};
        }
    }
}

static qrt_status deliver(answerer *r, qrt_error *error)
{
    bool may_decline = r->settings->allow_none || r->run->data->has_unanswerable;
    for (question_state *q; (q = &r->questions[r->delivered % r->window])->ready; r->delivered++) {
        bool declined = q->best.sum == -INFINITY || (may_decline && q->none.sum > q->best.sum);
        choice chosen = declined ? q->none : q->best;
        *q = (question_state){0};
        /* A SentencePiece token's place may start at the space before its word. */
        const char *context = dataset_pair(r->run->data, r->delivered);
        const span cut =
            span_trim((span){context + chosen.place.start, chosen.place.end - chosen.place.start});
        LIST_RESERVE(r->run->arena, r->text, cut.size + 1);
        memcpy(r->text.items, cut.data, cut.size);
        r->text.items[cut.size] = '\0';
        const answer_span details = {(size_t)(cut.data - context), chosen.probability};
        TRY(run_deliver(r->run,
                        (prediction){r->delivered, r->text.items,
                                     .hash = hash_bytes(cut.data, cut.size), .details = &details},
                        error));
    }
    return QRT_OK;
}

qrt_status answers_predict(const task_run *run, qrt_error *error)
{
    const task *t = run->task;
    answerer r = {run, t->settings, .window = batches_window(run->batches)};
    r.questions = ARENA_NEW(run->arena, question_state, r.window);
    for (;;) {
        batch b;
        TRY(run_next_batch(run, &b, error));
        if (b.samples == 0)
            return QRT_OK;
        const qrt_tensor *starts = qrt_request_output(run->request, t->output);
        const qrt_tensor *ends = qrt_request_output(run->request, t->second_output);
        for (size_t row = 0; row < b.samples; row++) {
            TRY(read_scores(&r, &b, row, starts, 0, error));
            TRY(read_scores(&r, &b, row, ends, 1, error));
            search_excerpt(&r, &b.excerpts[row], &r.questions[b.indices[row] % r.window]);
        }
        TRY(deliver(&r, error));
    }
}
