#include "tasks/metrics/labels.h"

#include <math.h>
#include <stdlib.h>
#include <utf8proc.h>

#define MAX_NUMBER_BYTES 63
#define LIST_SEPARATORS ",;|"

/* ---- Spellings ---- */

/* "1,234", but neither "0,125" nor "1,25". */
static bool may_group_thousands(const char *text, const char *comma)
{
    return strlen(comma + 1) == 3 && strspn(text, "+-0") < (size_t)(comma - text);
}

bool label_number(span text, double *number)
{
    text = span_trim(text);
    if (text.size == 0 || text.size > MAX_NUMBER_BYTES)
        return false;
    char copy[MAX_NUMBER_BYTES + 1] = {0};
    memcpy(copy, text.data, text.size);
    char *comma = strchr(copy, ',');
    if (comma && !may_group_thousands(copy, comma))
        *comma = '.';
    char *end;
    *number = strtod(copy, &end) + 0.0; /* the sum turns -0 into 0 */
    return *end == '\0' && strspn(copy, "0123456789+-.eE") == text.size && isfinite(*number);
}

const char *label_key(arena *a, span text)
{
    double number;
    if (label_number(text, &number))
        return arena_printf(a, "%.15g", number);
    text = span_trim(text);
    uint8_t *folded;
    utf8proc_ssize_t size = utf8proc_map((const uint8_t *)text.data, (utf8proc_ssize_t)text.size,
                                         &folded, UTF8PROC_COMPOSE | UTF8PROC_CASEFOLD);
    if (size < 0)
        return arena_text(a, text.data, text.size);
    arena_defer(a, free, folded);
    return (const char *)folded;
}

static void *get_by_key(arena *a, const map *m, span label)
{
    if (m->count == 0)
        return NULL;
    arena *scratch = arena_create(a);
    const char *key = label_key(scratch, label);
    void *item = map_get(m, key, strlen(key));
    arena_destroy(scratch);
    return item;
}

static void put_by_key(arena *a, map *m, span label, void *item)
{
    const char *key = label_key(a, label);
    map_put(a, m, key, strlen(key), item);
}

/* ---- The map ---- */

qrt_status label_map_parse(arena *a, const char *text, label_map *m, qrt_error *error)
{
    *m = (label_map){.arena = a};
    span rest = text ? span_of(text) : (span){0};
    span pair;
    while (span_split(&rest, ",", &pair)) {
        span from;
        span to = pair;
        span_split(&to, "=", &from);
        to = span_trim(to);
        if (to.size == 0)
            return FAIL(error, QRT_INVALID, "{label_map} takes FROM=TO,FROM=TO, but has %s",
                        span_quoted(pair).text);
        if (get_by_key(a, &m->targets, from))
            return FAIL(error, QRT_INVALID, "{label_map} has %s twice", span_quoted(from).text);
        char *target = arena_text(a, to.data, to.size);
        put_by_key(a, &m->targets, from, target);
        put_by_key(a, &m->is_target, to, target);
    }
    return QRT_OK;
}

const char *label_map_argument(arena *a, span pairs)
{
    const char *text = arena_text(a, pairs.data, pairs.size);
    return strpbrk(text, " '&|;()<>") ? arena_printf(a, "\"%s\"", text) : text;
}

span label_mapped(const label_map *m, span label)
{
    const char *target = get_by_key(m->arena, &m->targets, label);
    return target ? span_of(target) : span_trim(label);
}

bool label_is_target(const label_map *m, span label)
{
    return get_by_key(m->arena, &m->is_target, label) != NULL;
}

/* ---- Classes ---- */

label_set *label_set_create(arena *a, const char *const *names, size_t count, label_map mapping)
{
    label_set *set = ARENA_NEW(a, label_set, 1);
    *set = (label_set){.arena = a, .names = names, .count = count, .map = mapping};
    set->indices = ARENA_NEW(a, size_t, count);
    set->spellings = ARENA_NEW(a, const char *, count);
    for (size_t i = count; i-- > 0;) {
        set->indices[i] = i;
        if (!names)
            continue;
        span name = span_of(names[i]);
        double number;
        if (label_number(name, &number) && number != (double)i)
            set->numbers_are_names = true;
        map_put(a, &set->by_name, name.data, name.size, &set->indices[i]);
        put_by_key(a, &set->by_key, name, &set->indices[i]);
    }
    return set;
}

/* -1 for a label that is neither a number nor a truth value. */
static double index_spelled(const label_set *set, span label)
{
    double number;
    if (label_number(label, &number))
        return number;
    const char *key = set->count == 2 ? label_key(set->arena, label) : "";
    if (strcmp(key, "true") == 0)
        return 1;
    return strcmp(key, "false") == 0 ? 0 : -1;
}

static size_t *find_class(const label_set *set, span label)
{
    size_t *class = map_get(&set->by_name, label.data, label.size);
    if (!class)
        class = get_by_key(set->arena, &set->by_key, label);
    if (class || set->numbers_are_names)
        return class;
    double index = index_spelled(set, label);
    bool valid = index >= 0 && index < (double)set->count && index == floor(index);
    return valid ? &set->indices[(size_t)index] : NULL;
}

static qrt_status fail_unknown(const label_set *set, span label, qrt_error *error)
{
    if (label.size == 0)
        return FAIL(error, QRT_INVALID, "the label is empty");
    const char *choices = arena_printf(set->arena, "0 to %zu", set->count - 1);
    if (set->names) {
        const char *names = quoted_list(set->arena, set->names, set->count);
        choices =
            set->numbers_are_names ? names : arena_printf(set->arena, "%s, or %s", names, choices);
    }
    return FAIL(
        error, QRT_INVALID,
        "the label %s is none of the model's (%s); translate it with {label_map} FROM=TO,FROM=TO",
        span_quoted(label).text, choices);
}

qrt_status label_class(label_set *set, span label, size_t *class, qrt_error *error)
{
    size_t *found = map_get(&set->known, label.data, label.size);
    if (!found) {
        span mapped = label_mapped(&set->map, label);
        found = find_class(set, mapped);
        if (!found)
            return fail_unknown(set, mapped, error);
        if (!set->spellings[*found])
            set->spellings[*found] = arena_text(set->arena, mapped.data, mapped.size);
        map_put(set->arena, &set->known, arena_text(set->arena, label.data, label.size), label.size,
                found);
    }
    *class = *found;
    return QRT_OK;
}

const char *label_spelling(label_set *set, size_t class)
{
    if (set->spellings[class])
        return set->spellings[class];
    bool numbered = !set->numbers_are_names;
    double number;
    for (size_t i = 0; i < set->count && numbered; i++)
        numbered = !set->spellings[i] || label_number(span_of(set->spellings[i]), &number);
    set->spellings[class] =
        numbered || !set->names ? arena_printf(set->arena, "%zu", class) : set->names[class];
    return set->spellings[class];
}

/* ---- Lists ---- */

/* Trims `s`, and strips a pair of brackets or quotes from around it. */
static span unwrap(span s, char open, char close)
{
    s = span_trim(s);
    bool wrapped = s.size >= 2 && s.data[0] == open && s.data[s.size - 1] == close;
    return wrapped ? span_trim(span_slice(s, 1, s.size - 1)) : s;
}

static span list_content(span list)
{
    span content = unwrap(list, '[', ']');
    return content.size ? content : (span){0};
}

static bool next_item(span *rest, span *item)
{
    if (!span_split(rest, LIST_SEPARATORS, item))
        return false;
    *item = unwrap(unwrap(*item, '"', '"'), '\'', '\'');
    return true;
}

size_t label_list_size(span list)
{
    size_t count = 0;
    span item;
    for (span rest = list_content(list); next_item(&rest, &item);)
        count++;
    return count;
}

static bool read_flags(span list, bool *present, size_t count)
{
    size_t read = 0;
    span item;
    for (span rest = list_content(list); next_item(&rest, &item); read++) {
        double flag;
        if (read == count || !label_number(item, &flag) || (flag != 0 && flag != 1))
            return false;
        present[read] = flag == 1;
    }
    return read == count;
}

qrt_status label_classes(label_set *set, span list, bool *present, qrt_error *error)
{
    if (read_flags(list, present, set->count))
        return QRT_OK;
    memset(present, 0, set->count * sizeof *present);
    span item;
    for (span rest = list_content(list); next_item(&rest, &item);) {
        size_t class;
        TRY(label_class(set, item, &class, error));
        if (present[class])
            return FAIL(error, QRT_INVALID,
                        "%s names a class twice, and is not a 0 or 1 for each of %zu classes",
                        span_quoted(list).text, set->count);
        present[class] = true;
    }
    return QRT_OK;
}
