/* Checks a file's numeric labels against a column that names them. Data sets and models often
 * number the same classes differently, and the only other sign of that is a poor score. */
#include "tasks/classify/score.h"

#include "tasks/data/label_names.h"
#include "tasks/data/taken_columns.h"

enum { MIN_ABBREVIATION = 3 };
#define NO_CLASS SIZE_MAX

/* The only class with this name, or whose name it abbreviates or spells out, as "neg" does.
 * `keys` has the label_key of each class. */
static size_t class_named(const label_set *set, const char *const *keys, const char *name)
{
    if (label_number(span_of(name), &(double){0}))
        return NO_CLASS;
    const char *key = label_key(set->arena, span_of(name));
    const size_t *exact = map_get(&set->by_key, key, strlen(key));
    if (exact)
        return *exact;
    size_t found = NO_CLASS, count = 0;
    for (size_t i = 0; i < set->count; i++) {
        const char *own = keys[i];
        const size_t common = strlen(own) < strlen(key) ? strlen(own) : strlen(key);
        if (common >= MIN_ABBREVIATION && strncmp(own, key, common) == 0 && count++ == 0)
            found = i;
    }
    return count == 1 ? found : NO_CLASS;
}

/* The class that a label's number is read as, or NO_CLASS. */
static size_t class_numbered(const label_set *set, size_t label)
{
    const char *key = arena_printf(set->arena, "%zu", label);
    const size_t *named = map_get(&set->by_key, key, strlen(key));
    if (named)
        return *named;
    return label < set->count && !set->numbers_are_names ? label : NO_CLASS;
}

static qrt_status check_column(const label_set *set, const char *const *keys, const dataset *data,
                               const name_column *c, qrt_error *error)
{
    char_list mapping = {0};
    size_t wrong = NO_CLASS, first_class = NO_CLASS;
    bool varies = false;
    for (size_t label = 0; label < c->by_label.count; label++) {
        const char *name = c->by_label.items[label].text;
        if (!name)
            continue;
        const size_t class = class_named(set, keys, name);
        chars_printf(set->arena, &mapping, "%s%zu=%s", mapping.count ? "," : "", label,
                     class == NO_CLASS ? name : set->names[class]);
        if (class == NO_CLASS)
            continue;
        first_class = first_class == NO_CLASS ? class : first_class;
        varies |= class != first_class;
        if (wrong == NO_CLASS && class != class_numbered(set, label))
            wrong = label;
    }
    /* A column that always has the same class may be anything, unless its header says otherwise. */
    if (wrong == NO_CLASS ||
        (!varies && !column_is_label(c->header) && !strcasestr(c->header, "label")))
        return QRT_OK;
    const size_t read_as = class_numbered(set, wrong);
    return FAIL(error, QRT_INVALID,
                "%s: the column %s calls the label %zu %s, but the model %s%s; give {label_map} %s",
                data->path, span_quoted(span_of(c->header)).text, wrong,
                span_quoted(span_of(c->by_label.items[wrong].text)).text,
                read_as == NO_CLASS ? "has no such number" : "calls it ",
                read_as == NO_CLASS ? "" : span_quoted(span_of(set->names[read_as])).text,
                label_map_argument(set->arena, (span){mapping.items, mapping.count}));
}

qrt_status check_label_names(const label_set *set, const dataset *data, qrt_error *error)
{
    const label_names *found = set->names && !data->label_map ? data->label_names : NULL;
    if (!found)
        return QRT_OK;
    const char **keys = ARENA_NEW(set->arena, const char *, set->count);
    for (size_t i = 0; i < set->count; i++)
        keys[i] = label_key(set->arena, span_of(set->names[i]));
    for (size_t i = 0; i < found->columns.count; i++)
        if (column_names_labels(&found->columns.items[i]))
            TRY(check_column(set, keys, data, &found->columns.items[i], error));
    return QRT_OK;
}

/* Whether every value of the column is a class's name, and some row's label is not that class. */
static bool overrules_labels(label_set *set, const watched_column *column)
{
    bool disagrees = false;
    for (size_t i = 0; i < column->values.count; i++) {
        const rival_value *seen = &column->values.items[i];
        const char *key = label_key(set->arena, span_of(seen->text));
        const size_t *named = map_get(&set->by_key, key, strlen(key));
        if (!named || label_number(span_of(key), &(double){0}))
            return false;
        size_t class;
        disagrees = disagrees || seen->label_varies ||
                    label_class(set, span_of(seen->label), &class, NULL) != QRT_OK ||
                    class != *named;
    }
    return disagrees;
}

qrt_status check_label_column(label_set *set, const dataset *data, qrt_error *error)
{
    const taken_columns *taken = data->label_map ? NULL : data->columns;
    for (size_t i = 0; taken && i < taken->contents.columns.count; i++) {
        const watched_column *column = &taken->contents.columns.items[i];
        if (column->is_rival && overrules_labels(set, column))
            return FAIL(error, QRT_INVALID,
                        "%s: the column %s is named like the label, but %s has the model's label "
                        "names and disagrees with it; choose with {label_column}",
                        data->path, span_quoted(span_of(taken->names[COLUMN_LABEL])).text,
                        span_quoted(span_of(column->name)).text);
    }
    return QRT_OK;
}
