#include "tasks/entities/entities.h"

#include "tasks/metrics/probabilities.h"

/* ---- Words ---- */

/* Merges the tokens from `first` up to `end` into one labelled word. */
static labelled_token label_word(const task *t, aggregation how, labelled_text *l, size_t first,
                                 size_t end)
{
    labelled_token word = l->tokens[first];
    if (how == AGGREGATE_AVERAGE) {
        float *sums = l->probabilities + first * t->class_count;
        for (size_t i = t->class_count; i < (end - first) * t->class_count; i++)
            sums[i % t->class_count] += sums[i];
        word.class = index_of_greatest(sums, t->class_count);
        word.score = sums[word.class] / (float)(end - first);
    }
    for (size_t i = first + 1; how == AGGREGATE_MAX && i < end; i++)
        if (l->tokens[i].score > word.score)
            word = l->tokens[i];
    word.place = (token_place){l->tokens[first].place.start, l->tokens[end - 1].place.end};
    return word;
}

static void merge_words(const task *t, aggregation how, labelled_text *l)
{
    size_t words = 0;
    for (size_t first = 0, end = 1; first < l->count; first = end++) {
        while (end < l->count && l->tokens[end].continues_word)
            end++;
        l->tokens[words++] = label_word(t, how, l, first, end);
    }
    l->count = words;
}

/* ---- Entities ---- */

static bool begins_entity(const char *label)
{
    return strncmp(label, "B-", 2) == 0;
}

static const char *without_prefix(const char *label)
{
    return begins_entity(label) || strncmp(label, "I-", 2) == 0 ? label + 2 : label;
}

static bool extends(const char *previous, const char *label)
{
    return !begins_entity(label) && strcmp(without_prefix(previous), without_prefix(label)) == 0;
}

static const char *entity_label(const task *t, aggregation how, size_t class)
{
    const char *hyphen = strchr(t->labels[class], '-');
    return hyphen && how != AGGREGATE_NONE ? hyphen + 1 : t->labels[class];
}

/* Converts byte offsets to character offsets, counting from the previous entity's start. */
static void count_characters(const char *text, entity_list *entities)
{
    size_t offset = 0;
    size_t start = 0;
    for (entity *e = entities->items; e && e < entities->items + entities->count; e++) {
        if (e->offset >= offset)
            start += span_characters((span){text + offset, e->offset - offset});
        else
            start -= span_characters((span){text + e->offset, offset - e->offset});
        offset = e->offset;
        e->start = start;
        e->end = start + span_characters(span_of(e->text));
    }
}

entity_list entities_group(arena *a, const task *t, aggregation how, const char *text,
                           labelled_text labelled)
{
    const bool groups = how != AGGREGATE_NONE;
    if (groups && how != AGGREGATE_SIMPLE)
        merge_words(t, how, &labelled);
    const labelled_token *tokens = labelled.tokens;
    entity_list entities = {0};
    for (size_t first = 0, end = 1; first < labelled.count; first = end++) {
        double sum = tokens[first].score;
        while (groups && end < labelled.count &&
               extends(t->labels[tokens[first].class], t->labels[tokens[end].class]))
            sum += tokens[end++].score;
        const char *label = entity_label(t, how, tokens[first].class);
        const token_place place = {tokens[first].place.start, tokens[end - 1].place.end};
        if (strcmp(label, OUTSIDE_LABEL) == 0 || place.end <= place.start)
            continue;
        /* A SentencePiece token's place may start at the space before its word. */
        const span cut = span_trim(span_slice((span){text, place.end}, place.start, place.end));
        if (cut.size > 0)
            LIST_PUSH(a, entities,
                      (entity){.label = label,
                               .text = arena_text(a, cut.data, cut.size),
                               .offset = (size_t)(cut.data - text),
                               .score = (float)(sum / (double)(end - first))});
    }
    count_characters(text, &entities);
    return entities;
}
