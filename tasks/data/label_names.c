#include "tasks/data/label_names.h"

#include "tasks/metrics/labels.h"

#include <math.h>
#include <strings.h>

enum { MAX_WATCHED_COLUMNS = 64, MAX_LABEL = 4095, MAX_NAME_BYTES = 128 };

/* One row in this many may have another name, as after a slip of the hand. */
enum { ROWS_PER_MISFIT = 10, EARLY_MISFITS = 10 };

label_names *label_names_open(arena *a, column_names names, const size_t chosen[ROW_CELLS])
{
    if (chosen[COLUMN_LABEL] == NO_COLUMN)
        return NULL;
    label_names *found = ARENA_NEW(a, label_names, 1);
    found->arena = a;
    for (size_t i = 0; i < names.count && found->columns.count < MAX_WATCHED_COLUMNS; i++)
        if (column_role_of(chosen, i) == ROW_CELLS)
            LIST_PUSH(a, found->columns,
                      (name_column){.header = arena_printf(a, "%s", names.items[i]), .index = i});
    return found;
}

/* Boyer and Moore's majority vote, among the names of one label. */
static void vote(arena *a, name_column *c, size_t label, span name)
{
    while (c->by_label.count <= label)
        LIST_PUSH(a, c->by_label, (label_name){0});
    label_name *leader = &c->by_label.items[label];
    if (leader->lead == 0)
        leader->text = arena_text(a, name.data, name.size);
    const bool same =
        strlen(leader->text) == name.size && strncasecmp(leader->text, name.data, name.size) == 0;
    leader->lead = same ? leader->lead + 1 : leader->lead - 1;
    c->rows++;
    c->misfits += !same;
}

void label_names_add(label_names *found, span label, cell_getter cell_of, const void *row)
{
    double number;
    if (!found || found->columns.count == 0 || !label_number(label, &number) || number < 0 ||
        number > MAX_LABEL || number != floor(number))
        return;
    for (size_t i = 0; i < found->columns.count; i++) {
        name_column *c = &found->columns.items[i];
        const char *cell = c->is_ruled_out ? NULL : cell_of(row, c->index, c->header);
        const span name = span_trim(span_of(cell ? cell : ""));
        if (name.size > 0 && name.size <= MAX_NAME_BYTES)
            vote(found->arena, c, (size_t)number, name);
        c->is_ruled_out |=
            name.size > MAX_NAME_BYTES || c->misfits > EARLY_MISFITS + c->rows / ROWS_PER_MISFIT;
    }
}

bool column_names_labels(const name_column *column)
{
    return !column->is_ruled_out && column->misfits <= column->rows / ROWS_PER_MISFIT;
}
