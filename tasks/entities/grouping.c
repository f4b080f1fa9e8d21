#include "tasks/entities/entities.h"

#include <math.h>

/* ---- Words ---- */

static void label_by_average(const task *t, const labelled_text *l, size_t first, size_t end,
                             labelled_token *word)
{
    float greatest = -INFINITY;
    for (size_t class = 0; class < t->class_count; class ++) {
        float sum = 0;
        for (size_t i = first; i < end; i++)
            sum += l->probabilities[i * t->class_count + class];
        if (sum > greatest) {
            greatest = sum;
            word->class = class;
        }
    }
    word->score = greatest / (float)(end - first);
}

/* Merges the tokens from `first` up to `end` into one labelled word. */
static labelled_token label_word(const task *t, aggregation how, const labelled_text *l,
                                 size_t first, size_t end)
{
    labelled_token word = l->tokens[first];
    if (how == AGGREGATE_AVERAGE)
        label_by_average(t, l, first, end, &word);
    for (size_t i = first + 1; how == AGGREGATE_MAX && i < end; i++)
        if (l->tokens[i].score > word.score) {
            word.class = l->tokens[i].class;
            word.score = l->tokens[i].score;
        }
    word.place.end = l->tokens[end - 1].place.end;
    return word;
}

static size_t end_of_word(const labelled_text *l, size_t first)
{
    size_t end = first + 1;
    while (end < l->count && l->tokens[end].continues_word)
        end++;
    return end;
}

static void merge_words(const task *t, aggregation how, labelled_text *l)
{
    size_t words = 0;
    for (size_t first = 0, end; first < l->count; first = end) {
        end = end_of_word(l, first);
        l->tokens[words++] = label_word(t, how, l, first, end);
    }
    l->count = words;
}

void labels_spread_over_words(const task *t, aggregation how, labelled_text *l)
{
    for (size_t first = 0, end; first < l->count; first = end) {
        end = end_of_word(l, first);
        const size_t class = label_word(t, how, l, first, end).class;
        for (size_t i = first; i < end; i++)
            l->tokens[i].class = class;
    }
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

static bool extends(const task *t, const labelled_token *first, const labelled_token *next)
{
    const char *label = t->labels[next->class];
    return (!begins_entity(label) || next->after_cut) &&
           strcmp(without_prefix(t->labels[first->class]), without_prefix(label)) == 0;
}

bool tokens_share_entity(const task *t, const labelled_token *before, const labelled_token *after)
{
    return strcmp(t->labels[before->class], OUTSIDE_LABEL) != 0 && extends(t, before, after);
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
    if (aggregates_words(how))
        merge_words(t, how, &labelled);
    const labelled_token *tokens = labelled.tokens;
    entity_list entities = {0};
    for (size_t first = 0, end = 1; first < labelled.count; first = end++) {
        double sum = tokens[first].score;
        while (groups && end < labelled.count && extends(t, &tokens[first], &tokens[end]))
            sum += tokens[end++].score;
        const char *label = entity_label(t, how, tokens[first].class);
        const token_place place = {.start = tokens[first].place.start,
                                   .end = tokens[end - 1].place.end};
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
