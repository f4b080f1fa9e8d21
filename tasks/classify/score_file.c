/* Scores a file of classes or numbers. With no model to name the classes, they are whatever the
 * labels and the predictions spell. */
#include "core/base/file.h"
#include "tasks/classify/score.h"

#include <math.h>
#include <stdlib.h>

typedef struct predicted_line {
    span text; /* after mapping */
    size_t number;
} predicted_line;

typedef struct scored_file {
    arena *arena;
    const char *path;
    const dataset *data;
    label_map mapping;
    predicted_line *lines; /* one for each sample */
} scored_file;

/* The distinct labels of the data and the predictions. */
typedef struct distinct_labels {
    LIST(const char *) keys;
    map by_spelling, by_key;   /* to a key's position in `keys`, counted from 1 */
    size_t numbers, fractions; /* among the keys */
} distinct_labels;

/* The label map is meant for the data's labels, but also applies to predictions spelled alike. */
static qrt_status read_predictions(scored_file *s, qrt_error *error)
{
    char *text;
    size_t size;
    TRY(file_read_text(s->arena, s->path, MAX_DATA_BYTES, &text, &size, error));
    s->lines = ARENA_NEW(s->arena, predicted_line, s->data->count);
    span rest = {text, size};
    span line;
    size_t count = 0;
    for (size_t number = 1; span_line(&rest, &line); number++) {
        line = span_trim(line);
        if (line.size == 0 || count++ >= s->data->count)
            continue;
        bool mapped = label_is_target(&s->mapping, line);
        s->lines[count - 1] =
            (predicted_line){mapped ? line : label_mapped(&s->mapping, line), number};
    }
    if (count != s->data->count)
        return FAIL(error, QRT_INVALID,
                    "%s has %zu predictions, one to a line, but %zu samples were read from %s",
                    s->path, count, s->data->count, s->data->path);
    return QRT_OK;
}

static size_t *add_key(arena *a, distinct_labels *c, const char *key)
{
    LIST_PUSH(a, c->keys, key);
    size_t *rank = arena_copy(a, &c->keys.count, sizeof *rank);
    map_put(a, &c->by_key, key, strlen(key), rank);
    double number;
    if (label_number(span_of(key), &number)) {
        c->numbers++;
        c->fractions += number != floor(number);
    }
    return rank;
}

/* Returns the label's place among the keys, from 1; or 0 if it is empty. */
static size_t count_label(arena *a, distinct_labels *c, span label)
{
    if (label.size == 0)
        return 0;
    size_t *rank = map_get(&c->by_spelling, label.data, label.size);
    if (!rank) {
        const char *key = label_key(a, label);
        rank = map_get(&c->by_key, key, strlen(key));
        rank = rank ? rank : add_key(a, c, key);
        map_put(a, &c->by_spelling, label.data, label.size, rank);
    }
    return *rank;
}

static qrt_status fail_unlike(const scored_file *s, predicted_line line, const char *labels,
                              qrt_error *error)
{
    return FAIL(error, QRT_INVALID,
                "%s:%zu: the prediction is %s, but the labels of %s are %s; translate them with "
                "{label_map} FROM=TO,FROM=TO",
                s->path, line.number, span_quoted(line.text).text, s->data->path, labels);
}

/* Collects the distinct labels and predictions. A prediction may be a class that the data lacks.
 * But it is an error if numbers and names are mixed, or if no predicted name is among the
 * labels. */
static qrt_status collect_labels(const scored_file *s, distinct_labels *c, qrt_error *error)
{
    for (size_t i = 0; i < s->data->count; i++)
        count_label(s->arena, c,
                    label_mapped(&s->mapping, span_of(dataset_label(s->arena, s->data, i))));
    size_t labels = c->keys.count;
    bool numbered = c->numbers == labels;
    const char *listed = quoted_list(s->arena, c->keys.items, labels);
    bool shared = false;
    for (size_t i = 0; i < s->data->count; i++) {
        double number;
        span text = s->lines[i].text;
        bool known = count_label(s->arena, c, text) <= labels;
        if (!known && label_number(text, &number) != numbered)
            return fail_unlike(s, s->lines[i], listed, error);
        shared = shared || known;
    }
    return shared || numbered ? QRT_OK : fail_unlike(s, s->lines[0], listed, error);
}

/* Numbers by value, and then names. */
static int compare_keys(const void *left, const void *right)
{
    const char *l = *(const char *const *)left;
    const char *r = *(const char *const *)right;
    double l_number, r_number;
    bool l_numeric = label_number(span_of(l), &l_number);
    bool r_numeric = label_number(span_of(r), &r_number);
    if (l_numeric && r_numeric)
        return (l_number > r_number) - (l_number < r_number);
    return l_numeric != r_numeric ? r_numeric - l_numeric : strcmp(l, r);
}

static void order_classes(arena *a, distinct_labels *c)
{
    const char *only = c->keys.count == 1 ? c->keys.items[0] : "";
    if (strcmp(only, "0") == 0 || strcmp(only, "1") == 0)
        count_label(a, c, span_of(*only == '0' ? "1" : "0"));
    if (c->keys.count > 1)
        qsort(c->keys.items, c->keys.count, sizeof *c->keys.items, compare_keys);
    if (c->keys.count == 2 && c->numbers == 0)
        log_warning(
            "F1 is that of the class %s; to choose, map the labels to 0 and 1 with {label_map}",
            span_quoted(span_of(c->keys.items[1])).text);
}

/* `names` is NULL for classes that have only numbers. */
static qrt_status score(const scored_file *s, const answer_form *form, const char *const *names,
                        size_t count, evaluation *result, qrt_error *error)
{
    arena *a = s->arena;
    label_set *unmapped = label_set_create(a, names, count, (label_map){0});
    tally counter;
    TRY(tally_open(a, s->data, form, label_set_create(a, names, count, s->mapping), &counter,
                   error));
    for (size_t i = 0; i < s->data->count; i++) {
        qrt_status status = form->parse(unmapped, s->lines[i].text, &counter.predicted, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s:%zu", s->path, s->lines[i].number);
        TRY(tally_add(&counter, i, error));
    }
    return form->finish(&counter, result, error);
}

static qrt_status score_lists(const scored_file *s, evaluation *result, qrt_error *error)
{
    size_t count = label_list_size(s->lines[0].text);
    for (size_t i = 0; i < s->data->count; i++)
        if (count == 0 || label_list_size(s->lines[i].text) != count)
            return FAIL(error, QRT_INVALID,
                        "%s:%zu: expected a 0 or 1 for each class, such as [0,1,1], on every line",
                        s->path, s->lines[i].number);
    return score(s, &set_of_classes, NULL, count, result, error);
}

qrt_status classes_score_file(arena *a, const char *path, const dataset *data,
                              const task_type *named, evaluation *result, qrt_error *error)
{
    scored_file s = {.arena = a, .path = path, .data = data};
    TRY(label_map_parse(a, data->label_map, &s.mapping, error));
    TRY(read_predictions(&s, error));
    if (named ? form_of_type(named) == &set_of_classes : *s.lines[0].text.data == '[')
        return score_lists(&s, result, error);

    distinct_labels c = {0};
    TRY(collect_labels(&s, &c, error));
    if (named ? form_of_type(named) == &one_number : c.fractions > 0)
        return score(&s, &one_number, NULL, 0, result, error);
    if (c.fractions > 0)
        return FAIL(error, QRT_INVALID, "%s or %s has fractions, which are not classes", path,
                    data->path);
    order_classes(a, &c);
    return score(&s, &one_class, c.keys.items, c.keys.count, result, error);
}
