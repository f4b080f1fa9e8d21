/* Within an excerpt, the answer is that of transformers' pipeline: the likeliest spans are widened
 * to whole words, those with the same text add up their probabilities, and the greatest total wins.
 * Excerpts are compared as in its SQuAD scripts, by the sum of their best span's start and end
 * scores; their probabilities would favour a short last excerpt. The first token stands for "no
 * answer", which wins only if it beats the answer in every excerpt. */
#include "tasks/answer/answer.h"

#include "core/base/map.h"
#include "core/base/order.h"

#include <math.h>

/* How many of an excerpt's spans the pipeline widens. */
enum { WIDENED_SPANS = 12 };

typedef struct token_span {
    size_t first, last;
    double sum; /* of the start and end scores */
} token_span;

typedef struct choice {
    span text;
    double probability;
    double log_denominator; /* turns a sum of scores into the logarithm of a probability */
} choice;

typedef struct question_state {
    choice best, none;
    double best_sum, none_sum; /* the greatest of any span, and the least of the first token */
    size_t best_excerpt;       /* where it starts */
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

/* Finds up to `wanted` spans with the greatest sums, best first, and returns their count. The
 * scores are those of the excerpt's own `tokens`. */
static size_t find_best_spans(const double *starts, const double *ends, size_t tokens,
                              size_t max_tokens, size_t wanted, token_span *best)
{
    size_t count = 0;
    double worst_kept = -INFINITY;
    for (size_t first = 0; first < tokens; first++) {
        const size_t limit = least_size(tokens, first + max_tokens);
        for (size_t last = first; last < limit; last++) {
            const double sum = starts[first] + ends[last];
            if (sum <= worst_kept)
                continue;
            size_t at = count < wanted ? count++ : count - 1;
            for (; at > 0 && best[at - 1].sum < sum; at--)
                best[at] = best[at - 1];
            best[at] = (token_span){first, last, sum};
            if (count == wanted)
                worst_kept = best[count - 1].sum;
        }
    }
    return count;
}

/* A word may go on beyond the excerpt, so this looks at all of the context's tokens. */
static span text_of(token_span s, const excerpt *e, const char *context, bool widens)
{
    const token_place *places = e->places - e->first;
    size_t first = e->first + s.first, last = e->first + s.last;
    while (widens && first > 0 && places[first].inside_word)
        first--;
    while (widens && last + 1 < e->text_tokens && places[last + 1].inside_word)
        last++;
    const size_t start = places[first].start;
    return (span){context + start, greatest_size(start, places[last].end) - start};
}

/* Adds each choice's probability to the first one with the same text, apart from letter case, and
 * returns the likeliest. */
static choice merge_choices(arena *scratch, choice *choices, size_t count)
{
    map by_text = {0};
    const choice *best = choices;
    for (size_t i = 0; i < count; i++) {
        char_list key = {0};
        chars_append_lower(scratch, &key, choices[i].text);
        LIST_PUSH(scratch, key, '\0');
        choice *earlier = map_get(&by_text, key.items, key.count);
        if (!earlier) {
            map_put(scratch, &by_text, key.items, key.count, &choices[i]);
            continue;
        }
        earlier->probability += choices[i].probability;
        if (earlier->probability > best->probability)
            best = earlier;
    }
    return *best;
}

/* Ties go to the earlier excerpt, so that the order of the batches does not matter. */
static bool is_better(double sum, const excerpt *e, const question_state *q)
{
    return sum > q->best_sum || (sum == q->best_sum && e->first < q->best_excerpt);
}

static void search_excerpt(const task_run *run, const batch_row *r, const double *starts,
                           const double *ends)
{
    const answer_settings *settings = run->task->settings;
    const excerpt *e = &run->batch->excerpts[r->row];
    const char *context = dataset_pair(run->data, r->index);
    question_state *q = *r->state;
    const double log_denominator = log_sum_exp(starts, e) + log_sum_exp(ends, e);
    if (starts[0] + ends[0] < q->none_sum) {
        q->none_sum = starts[0] + ends[0];
        q->none = (choice){{context, 0}, exp(q->none_sum - log_denominator), log_denominator};
    }

    token_span spans[WIDENED_SPANS];
    const bool widens = settings->aligns_to_words;
    const size_t count = find_best_spans(starts + e->position, ends + e->position, e->count,
                                         settings->max_tokens, widens ? WIDENED_SPANS : 1, spans);
    if (count == 0 || !is_better(spans[0].sum, e, q))
        return;
    choice choices[WIDENED_SPANS];
    for (size_t i = 0; i < count; i++)
        choices[i] = (choice){text_of(spans[i], e, context, widens),
                              exp(spans[i].sum - log_denominator), log_denominator};
    q->best = merge_choices(r->scratch, choices, count);
    q->best_sum = spans[0].sum;
    q->best_excerpt = e->first;
}

static void choose_answer(const task_run *run, const batch_row *r, const question_state *q)
{
    const answer_settings *settings = run->task->settings;
    const bool may_decline = settings->allow_none || run->data->has_unanswerable;
    const bool declined =
        q->best_sum == -INFINITY ||
        (may_decline && q->none_sum > log(q->best.probability) + q->best.log_denominator);
    const choice chosen = declined ? q->none : q->best;
    /* A SentencePiece token's place may start at the space before its word. */
    const span cut = span_trim(chosen.text);
    const char *context = dataset_pair(run->data, r->index);
    const answer_span details = {(size_t)(cut.data - context), (float)chosen.probability};
    r->answer->text = arena_text(r->arena, cut.data, cut.size);
    r->answer->hash = hash_bytes(cut.data, cut.size);
    r->answer->details = arena_copy(r->arena, &details, sizeof details);
}

static qrt_status read_excerpt(const task_run *run, const batch_row *r, qrt_error *error)
{
    const question_state initial = {.none.text = {dataset_pair(run->data, r->index), 0},
                                    .best_sum = -INFINITY,
                                    .none_sum = INFINITY};
    if (r->is_first)
        *r->state = arena_copy(r->arena, &initial, sizeof initial);
    double *starts, *ends;
    TRY(read_scores(run, r, run->task->output, &starts, error));
    TRY(read_scores(run, r, run->task->second_output, &ends, error));
    search_excerpt(run, r, starts, ends);
    if (r->is_last)
        choose_answer(run, r, *r->state);
    return QRT_OK;
}

qrt_status answers_predict(const task_run *run, qrt_error *error)
{
    return predict_rows(run, read_excerpt, NULL, error);
}
