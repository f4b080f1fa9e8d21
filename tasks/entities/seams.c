/* Where two excerpts overlap, the tokens before a seam keep the labels of the first, and the rest
 * take those of the second. The seam is as near the middle of the overlap as it can be without
 * cutting an entity or a word. So an entity comes whole from one excerpt: the one in which it is
 * further from the edge. */
#include "tasks/entities/entities.h"

#include "core/base/order.h"

#include <stdlib.h>

typedef enum seam_harm { HARM_NONE, HARM_CUTS_WORD, HARM_CUTS_ENTITY } seam_harm;

/* The token at this index in the text, or NULL if the excerpt lacks it. */
static const labelled_token *token_at(const labelled_excerpt *e, size_t index)
{
    const bool is_within = index >= e->first && index - e->first < e->labelled.count;
    return is_within ? &e->labelled.tokens[index - e->first] : NULL;
}

/* The harm of a seam before the token `at`. Each token beside it may have a label from each side.
 */
static seam_harm harm_at(const task *t, aggregation how, const labelled_excerpt *const sides[2],
                         size_t at)
{
    const labelled_token *next = token_at(sides[1], at);
    if (aggregates_words(how) && next->continues_word)
        return HARM_CUTS_ENTITY;
    const labelled_token *pairs[][2] = {{token_at(sides[0], at - 1), token_at(sides[0], at)},
                                        {token_at(sides[1], at - 1), next},
                                        {token_at(sides[0], at - 1), next}};
    for (size_t i = 0; i < COUNT_OF(pairs); i++)
        if (pairs[i][0] && pairs[i][1] && tokens_share_entity(t, pairs[i][0], pairs[i][1]))
            return HARM_CUTS_ENTITY;
    return next->place.inside_word ? HARM_CUTS_WORD : HARM_NONE;
}

/* Returns the first token that `right` labels, which is at least `earliest`. If an entity fills the
 * overlap, `left` keeps all its tokens: it has seen the entity begin, and `right` continues it. */
static size_t find_seam(const task *t, aggregation how, const labelled_excerpt *left,
                        const labelled_excerpt *right, size_t earliest)
{
    const labelled_excerpt *const sides[] = {left, right};
    const size_t end = left->first + left->labelled.count;
    const size_t twice_middle = right->first + end;
    size_t best = end, best_distance = 0;
    seam_harm least = HARM_CUTS_ENTITY;
    for (size_t at = greatest_size(earliest, right->first); at <= end; at++) {
        const seam_harm harm = harm_at(t, how, sides, at);
        const size_t distance =
            greatest_size(2 * at, twice_middle) - least_size(2 * at, twice_middle);
        if (harm < least || (harm == least && distance < best_distance)) {
            best = at;
            best_distance = distance;
            least = harm;
        }
    }
    return best;
}

static void copy_labels(const task *t, const labelled_excerpt *e, size_t from, size_t to,
                        labelled_text *whole)
{
    const size_t skipped = from - e->first, classes = t->class_count;
    memcpy(whole->tokens + from, e->labelled.tokens + skipped, (to - from) * sizeof *whole->tokens);
    if (whole->probabilities)
        memcpy(whole->probabilities + from * classes, e->labelled.probabilities + skipped * classes,
               (to - from) * classes * sizeof *whole->probabilities);
}

/* An excerpt that starts inside a word tends to begin an entity there. That counts only if the
 * excerpt before agrees. `earlier` is that one's label for the same token, or NULL. */
static void mark_cut(const labelled_token *earlier, labelled_token *token)
{
    token->after_cut = token->place.inside_word && (!earlier || earlier->class != token->class);
}

static int in_text_order(const void *left, const void *right)
{
    const size_t l = ((const labelled_excerpt *)left)->first;
    const size_t r = ((const labelled_excerpt *)right)->first;
    return (l > r) - (l < r);
}

labelled_text excerpts_join(arena *a, const task *t, aggregation how, labelled_excerpt *excerpts,
                            size_t count)
{
    if (count == 1)
        return excerpts->labelled;
    qsort(excerpts, count, sizeof *excerpts, in_text_order);
    for (size_t i = 0; aggregates_words(how) && i < count; i++)
        labels_spread_over_words(t, how, &excerpts[i].labelled);
    const labelled_excerpt *last = &excerpts[count - 1];
    labelled_text whole =
        labels_create(a, t, last->first + last->labelled.count, last->labelled.probabilities);
    size_t from = 0;
    for (const labelled_excerpt *e = excerpts; e <= last; e++) {
        const size_t to = e < last ? find_seam(t, how, e, e + 1, from) : whole.count;
        copy_labels(t, e, from, to, &whole);
        if (from > 0 && from < to)
            mark_cut(token_at(e - 1, from), &whole.tokens[from]);
        from = to;
    }
    return whole;
}

labelled_text labels_create(arena *a, const task *t, size_t tokens, bool with_probabilities)
{
    labelled_text labelled = {.tokens = ARENA_NEW(a, labelled_token, tokens), .count = tokens};
    if (with_probabilities)
        labelled.probabilities = ARENA_NEW(a, float, (tokens * t->class_count));
    return labelled;
}
