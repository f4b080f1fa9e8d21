#include "cli/commands/bench/shapes.h"

#include "cli/command.h"

#include <ctype.h>
#include <stdlib.h>

/* Moves past `token`, and any spaces before it, if it comes next. */
static bool accept(const char **at, const char *token)
{
    const char *start = *at + strspn(*at, " ");
    if (strncmp(start, token, strlen(token)) != 0)
        return false;
    *at = start + strlen(token);
    return true;
}

static bool read_number(const char **at, int64_t *number)
{
    const char *start = *at + strspn(*at, " ");
    if (!isdigit((unsigned char)*start))
        return false;
    char *end;
    *number = strtoll(start, &end, 10);
    *at = end;
    return true;
}

static bool read_extent(const char **at, int64_t *low, int64_t *high)
{
    *low = 1;
    *high = INT64_MAX;
    if (accept(at, "?") || accept(at, "-1"))
        return true;
    const bool has_low = read_number(at, low);
    if (accept(at, "..")) {
        read_number(at, high);
        return *low <= *high;
    }
    *high = *low;
    return has_low && *low > 0;
}

/* From just after the opening bracket. */
static bool read_shape(const char **at, shape_range *shape)
{
    if (accept(at, "]"))
        return true;
    do {
        if (shape->rank == QRT_MAX_RANK ||
            !read_extent(at, &shape->low[shape->rank], &shape->high[shape->rank]))
            return false;
        shape->rank++;
    } while (accept(at, ","));
    return accept(at, "]");
}

static bool read_entry(arena *a, const char **at, shape_entry *entry)
{
    *at += strspn(*at, " ");
    const size_t length = strcspn(*at, "[");
    entry->input = arena_text(a, *at, length);
    *at += length;
    while (accept(at, "[")) {
        shape_range shape = {0};
        if (!read_shape(at, &shape))
            return false;
        LIST_PUSH(a, entry->shapes, shape);
    }
    return entry->shapes.count > 0;
}

qrt_status shapes_parse(arena *a, const char *name, const char *text, shape_flag *flag,
                        qrt_error *error)
{
    *flag = (shape_flag){.name = name};
    if (!text)
        return QRT_OK;
    const char *at = text;
    bool valid;
    do {
        shape_entry entry = {0};
        valid = read_entry(a, &at, &entry);
        LIST_PUSH(a, flag->entries, entry);
        if (!entry.input[0] != !flag->entries.items[0].input[0])
            return FAIL(error, QRT_INVALID, "%s %s: name every input, or none", name, text);
    } while (valid && accept(&at, ","));
    if (valid && at[strspn(at, " ")] == '\0')
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "%s %s: expected dimensions above 0 in brackets, as in [1,128] or input_ids[1,128]",
                name, text);
}

bool shape_is_fixed(const shape_range *shape)
{
    return memcmp(shape->low, shape->high, shape->rank * sizeof shape->low[0]) == 0;
}

static bool fits(const shape_range *shape, const value *input)
{
    if (shape->rank != input->rank)
        return false;
    for (int axis = 0; axis < shape->rank; axis++) {
        const int64_t fixed = dim_fixed(dim_resolve(input->shape[axis]));
        if (fixed >= 0 && (fixed < shape->low[axis] || fixed > shape->high[axis]))
            return false;
    }
    return true;
}

static bool all_fit(const shape_sequence *shapes, const value *input)
{
    for (size_t i = 0; i < shapes->count; i++)
        if (!fits(&shapes->items[i], input))
            return false;
    return true;
}

static qrt_status assign_by_name(arena *a, const shape_flag *flag, const graph *g,
                                 shape_sequence *by_input, qrt_error *error)
{
    const char **names = ARENA_NEW(a, const char *, g->inputs.count + 1);
    for (size_t i = 0; i < g->inputs.count; i++)
        names[i] = g->inputs.items[i]->name;
    for (size_t e = 0; e < flag->entries.count; e++) {
        const shape_entry *entry = &flag->entries.items[e];
        size_t i = 0;
        while (names[i] && strcmp(names[i], entry->input) != 0)
            i++;
        if (!names[i])
            return FAIL(error, QRT_INVALID, "%s: the model has no input \"%s\"%s", flag->name,
                        entry->input, suggestion(a, entry->input, names));
        if (by_input[i].count)
            return FAIL(error, QRT_INVALID, "%s names \"%s\" twice", flag->name, entry->input);
        by_input[i] = entry->shapes;
    }
    return QRT_OK;
}

static bool entries_are_alike(const shape_flag *flag)
{
    const shape_sequence *first = &flag->entries.items[0].shapes;
    for (size_t e = 1; e < flag->entries.count; e++) {
        const shape_sequence *other = &flag->entries.items[e].shapes;
        if (other->count != first->count)
            return false;
        for (size_t i = 0; i < first->count; i++) {
            const shape_range *l = &first->items[i], *r = &other->items[i];
            if (l->rank != r->rank || memcmp(l->low, r->low, sizeof l->low) != 0 ||
                memcmp(l->high, r->high, sizeof l->high) != 0)
                return false;
        }
    }
    return true;
}

/* Gives every input the whole sequence if it fits them all, else deals it out round-robin. */
static void assign_one_sequence(arena *a, const shape_sequence *shapes, const graph *g,
                                shape_sequence *by_input)
{
    const size_t inputs = g->inputs.count;
    bool suits_all = true;
    for (size_t i = 0; i < inputs; i++)
        suits_all = suits_all && all_fit(shapes, g->inputs.items[i]);
    for (size_t i = 0; i < inputs; i++) {
        if (suits_all || shapes->count % inputs != 0) {
            by_input[i] = *shapes;
            continue;
        }
        for (size_t turn = i; turn < shapes->count; turn += inputs)
            LIST_PUSH(a, by_input[i], shapes->items[turn]);
    }
}

static qrt_status assign_in_order(arena *a, const shape_flag *flag, const graph *g,
                                  shape_sequence *by_input, qrt_error *error)
{
    if (entries_are_alike(flag)) {
        assign_one_sequence(a, &flag->entries.items[0].shapes, g, by_input);
        return QRT_OK;
    }
    if (flag->entries.count != g->inputs.count)
        return FAIL(error, QRT_INVALID,
                    "%s gives %zu different shapes, but the model has %zu inputs", flag->name,
                    flag->entries.count, g->inputs.count);
    for (size_t i = 0; i < g->inputs.count; i++)
        by_input[i] = flag->entries.items[i].shapes;
    return QRT_OK;
}

qrt_status shapes_assign(arena *a, const shape_flag *flag, const graph *g,
                         shape_sequence **by_input, qrt_error *error)
{
    *by_input = ARENA_NEW(a, shape_sequence, g->inputs.count);
    if (flag->entries.count == 0)
        return QRT_OK;
    if (flag->entries.items[0].input[0])
        TRY(assign_by_name(a, flag, g, *by_input, error));
    else
        TRY(assign_in_order(a, flag, g, *by_input, error));
    for (size_t i = 0; i < g->inputs.count; i++) {
        const value *input = g->inputs.items[i];
        if (!all_fit(&(*by_input)[i], input))
            return FAIL(error, QRT_INVALID, "%s does not fit input \"%s\", whose shape is %s",
                        flag->name, input->name, dims_text(input->shape, input->rank).text);
    }
    return QRT_OK;
}
