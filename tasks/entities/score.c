#include "tasks/entities/entities.h"

#include "tasks/metrics/labels.h"

typedef LIST(size_t) class_list;

typedef struct tag_tally {
    arena *arena;
    const dataset *data;
    label_set *labels;
    size_t outside;                 /* the class of "O"; the class count if the model has none */
    class_list expected, predicted; /* by word, of the latest sample */
    class_totals entities;
} tag_tally;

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

/* Data sets and models often number the same tags differently, and nothing would show it. So
 * numbers are read as the model's only if its tags have no other names. */
static qrt_status refuse_numbers(const tag_tally *t, qrt_error *error)
{
    const label_set *labels = t->labels;
    char_list in_order = {0};
    bool numbered = false;
    for (size_t class = 0; class < labels->count; class ++) {
        const char *name = labels->names[class], *spelling = labels->spellings[class];
        chars_printf(t->arena, &in_order, "%s%zu=%s", class ? "," : "", class, name);
        numbered |= spelling && label_number(span_of(spelling), &(double){0}) &&
                    !label_number(span_of(name), &(double){0}) &&
                    strcmp(name, arena_printf(t->arena, "LABEL_%zu", class)) != 0;
    }
    if (!numbered || t->data->label_map)
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "%s numbers its tags, perhaps in another order than the model; give each number's "
                "tag. If the order is the model's, that is {label_map} %s",
                t->data->path,
                label_map_argument(t->arena, (span){in_order.items, in_order.count}));
}

static qrt_status start(scoring *s, qrt_error *error)
{
    tag_tally *t = s->totals;
    *t =
        (tag_tally){s->arena, s->data, s->labels, .outside = class_named(s->labels, OUTSIDE_LABEL)};
    for (size_t i = 0; i < s->data->count; i++)
        TRY(read_expected(t, i, error));
    return refuse_numbers(t, error);
}

/* ---- Counting ---- */

/* A tag's prefix: B begins an entity, I is inside one, E or L ends one, S or U is a whole entity,
 * and O is outside. */
typedef struct tag {
    char prefix;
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
    return strchr("BI", before.prefix) && strchr("IEL", own.prefix) &&
           strcmp(before.type, own.type) == 0;
}

/* The length in words of the entity that starts at `word`, or 0 if none starts there. */
static size_t entity_length(const tag_tally *t, const class_list *classes, size_t word)
{
    if (tag_at(t, classes, word).prefix == 'O' || (word > 0 && continues_entity(t, classes, word)))
        return 0;
    size_t end = word + 1;
    while (continues_entity(t, classes, end))
        end++;
    return end - word;
}

/* A word has the label of its first token. */
static void tag_words(tag_tally *t, const prediction *p)
{
    const entity_list *found = p->details;
    const char *text = dataset_text(t->data, p->index);
    span rest = span_of(text);
    size_t next = 0;
    t->predicted.count = 0;
    for (span word; t->predicted.count < t->expected.count && span_split(&rest, " ", &word);) {
        const size_t offset = (size_t)(word.data - text);
        while (next < found->count && found->items[next].offset < offset)
            next++;
        const bool tagged = next < found->count && found->items[next].offset == offset;
        LIST_PUSH(t->arena, t->predicted,
                  tagged ? class_named(t->labels, found->items[next].label) : t->outside);
    }
}

static qrt_status add(scoring *s, const prediction *p, qrt_error *error)
{
    tag_tally *t = s->totals;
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
        if (s->predictions)
            fprintf(s->predictions, "%s%s", word ? " " : "",
                    class == t->outside ? OUTSIDE_LABEL : t->labels->names[class]);
    }
    if (s->predictions)
        fputc('\n', s->predictions);
    return QRT_OK;
}

static qrt_status finish(scoring *s, evaluation *result, qrt_error *error)
{
    (void)error;
    const class_totals c = ((const tag_tally *)s->totals)->entities;
    result->metrics[0] = (metric){"f1", class_f1(c)};
    result->metrics[1] = (metric){"precision", c.both ? (double)c.both / (double)c.predicted : 0};
    result->metrics[2] = (metric){"recall", c.both ? (double)c.both / (double)c.expected : 0};
    return QRT_OK;
}

const task_scorer entity_scorer = {.metrics = {{.name = "f1"}},
                                   .totals_size = sizeof(tag_tally),
                                   .maps_labels = true,
                                   .start = start,
                                   .add = add,
                                   .finish = finish};
