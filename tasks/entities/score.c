#include "tasks/entities/score.h"

#include "tasks/entities/grouping.h"

/* ---- Reading ---- */

static qrt_status parse_tags(tag_tally *t, span list, span words, qrt_error *error)
{
    list = span_trim(list);
    if (list.size >= 2 && *list.data == '[' && list.data[list.size - 1] == ']')
        list = span_slice(list, 1, list.size - 1);
    t->expected.count = 0;
    for (span tag; span_split(&list, ", ", &tag);) {
        size_t class;
        if (tag.size == 0)
            continue;
        TRY(label_class(t->labels, tag, &class, error));
        LIST_PUSH(t->arena, t->expected, class);
    }
    size_t count = 0;
    for (span word; (count > 0 || words.size > 0) && span_split(&words, " ", &word);)
        count++;
    if (count != t->expected.count)
        return FAIL(error, QRT_INVALID,
                    "there are %zu words and %zu tags; entities are scored on \"tokens\" without "
                    "spaces, and \"ner_tags\" with a tag for each (see {text_column})",
                    count, t->expected.count);
    return QRT_OK;
}

static qrt_status read_expected(tag_tally *t, size_t index, qrt_error *error)
{
    const qrt_status status = parse_tags(t, span_of(dataset_label(t->arena, t->data, index)),
                                         span_of(dataset_text(t->data, index)), error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", dataset_place(t->arena, t->data, index));
    return QRT_OK;
}

static size_t class_named(const label_set *labels, const char *name)
{
    size_t class = 0;
    while (class < labels->count && strcmp(labels->names[class], name) != 0)
        class ++;
    return class;
}

void tag_tally_warn_of_numbers(const tag_tally *t)
{
    for (size_t class = 1; class < t->labels->count; class ++) {
        const char *spelling = t->labels->spellings[class];
        if (!spelling || t->labels->numbers_are_names ||
            !label_number(span_of(spelling), &(double){0}))
            continue;
        log_warning("%s numbers its tags, and they are read in the model's order, so %zu is %s; if "
                    "the data has another order, give it with {label_map}",
                    t->data->path, class, t->labels->names[class]);
        return;
    }
}

qrt_status tag_tally_open(arena *a, const dataset *data, label_set *labels, tag_tally *t,
                          qrt_error *error)
{
    *t = (tag_tally){
        .arena = a, .data = data, .labels = labels, .outside = class_named(labels, OUTSIDE_LABEL)};
    if (!data->text)
        return FAIL(error, QRT_INVALID, "%s holds no words to tag", data->path);
    for (size_t i = 0; i < data->count; i++)
        TRY(read_expected(t, i, error));
    return QRT_OK;
}

/* ---- Counting ---- */

/* What a label says: B begins an entity, I is inside, E or L ends it, S or U is a whole one, and
 * O is outside. */
typedef struct tag {
    char place;
    const char *type;
} tag;

static tag tag_at(const tag_tally *t, const class_list *classes, size_t word)
{
    if (word >= classes->count || classes->items[word] == t->outside)
        return (tag){'O', ""};
    const char *name = t->labels->names[classes->items[word]];
    if (!*name || !strchr("BIELSU", *name) || (name[1] != '-' && name[1] != '\0'))
        return (tag){'I', name};
    return (tag){*name, name + (name[1] ? 2 : 1)};
}

static bool continues_entity(const tag_tally *t, const class_list *classes, size_t word)
{
    const tag before = tag_at(t, classes, word - 1);
    const tag own = tag_at(t, classes, word);
    return strchr("BI", before.place) && strchr("IEL", own.place) &&
           strcmp(before.type, own.type) == 0;
}

/* How many words the entity has that starts at `word`; 0 if none starts there. */
static size_t entity_length(const tag_tally *t, const class_list *classes, size_t word)
{
    if (tag_at(t, classes, word).place == 'O' || (word > 0 && continues_entity(t, classes, word)))
        return 0;
    size_t end = word + 1;
    while (continues_entity(t, classes, end))
        end++;
    return end - word;
}

static void tag_words(tag_tally *t, const prediction *p)
{
    const char *text = dataset_text(t->data, p->index);
    span rest = span_of(text);
    size_t next = 0;
    t->predicted.count = 0;
    for (span word; t->predicted.count < t->expected.count && span_split(&rest, " ", &word);) {
        const size_t offset = (size_t)(word.data - text);
        while (next < p->entity_count && p->entities[next].offset < offset)
            next++;
        const bool tagged = next < p->entity_count && p->entities[next].offset == offset;
        LIST_PUSH(t->arena, t->predicted,
                  tagged ? class_named(t->labels, p->entities[next].label) : t->outside);
    }
}

qrt_status tag_tally_add(tag_tally *t, const prediction *p, FILE *predictions, qrt_error *error)
{
    TRY(read_expected(t, p->index, error));
    tag_words(t, p);
    for (size_t word = 0; word < t->expected.count; word++) {
        const size_t class = t->predicted.items[word];
        const size_t expected = entity_length(t, &t->expected, word);
        const size_t predicted = entity_length(t, &t->predicted, word);
        t->entities.expected += expected > 0;
        t->entities.predicted += predicted > 0;
        t->entities.both +=
            expected > 0 && expected == predicted &&
            strcmp(tag_at(t, &t->expected, word).type, tag_at(t, &t->predicted, word).type) == 0;
        if (predictions)
            fprintf(predictions, "%s%s", word ? " " : "",
                    class == t->outside ? OUTSIDE_LABEL : t->labels->names[class]);
    }
    if (predictions)
        fputc('\n', predictions);
    return QRT_OK;
}

void tag_tally_finish(const tag_tally *t, evaluation *result)
{
    const class_totals c = t->entities;
    *result =
        (evaluation){.samples = t->data->count,
                     .metrics = {{"f1", class_f1(c)},
                                 {"precision", c.both ? (double)c.both / (double)c.predicted : 0},
                                 {"recall", c.both ? (double)c.both / (double)c.expected : 0}},
                     .metric_count = 3};
}
