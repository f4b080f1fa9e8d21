#include "tasks/data/rows.h"

/* Rows are indexed in runs. Finding a row scans at most this many bytes from its run's start. */
#define RUN_BYTES 1024

static void keep(row_store *store, span cell)
{
    memmove(store->buffer + store->used, cell.data, cell.size);
    store->used += cell.size;
    store->buffer[store->used++] = '\0';
}

static size_t line_in_run(const row_mark *mark, size_t row)
{
    return mark->line ? mark->line + row - mark->row : 0;
}

static bool continues_run(const row_store *store, size_t line)
{
    const row_index *rows = &store->rows;
    const row_mark *last = rows->marks.count ? &rows->marks.items[rows->marks.count - 1] : NULL;
    return last && store->used - last->start < RUN_BYTES &&
           last->shared_pair == store->shared_pair && line_in_run(last, rows->count) == line;
}

void rows_add(row_store *store, const span cells[ROW_CELLS], size_t line)
{
    row_index *rows = &store->rows;
    if (!continues_run(store, line))
        LIST_PUSH(store->arena, rows->marks,
                  (row_mark){(uint32_t)rows->count, (uint32_t)line, (uint32_t)store->used,
                             store->shared_pair});
    for (column_role role = 0; role < ROW_CELLS; role++) {
        if (cells[role].data) {
            keep(store, cells[role]);
            rows->roles |= 1U << role;
        }
    }
    store->has_pairs |= cells[COLUMN_PAIR].data != NULL;
    store->blank_line.first = store->blank_line.pending;
    store->empty_row.first = store->empty_row.pending;
    rows->count++;
}

void rows_share_pair(row_store *store, span pair)
{
    store->shared_pair = (uint32_t)store->used;
    store->has_pairs = true;
    keep(store, pair);
}

static const row_mark *mark_of(const row_index *rows, size_t row)
{
    const row_mark *mark = rows->marks.items;
    for (size_t count = rows->marks.count; count > 1; count -= count / 2)
        if (mark[count / 2].row <= row)
            mark += count / 2;
    return mark;
}

const char *row_cell(const dataset *data, size_t row, column_role role)
{
    const row_mark *mark = mark_of(&data->rows, row);
    const unsigned roles = data->rows.roles;
    if (!(roles >> role & 1))
        return role == COLUMN_PAIR ? data->text + mark->shared_pair : "";
    size_t before = (row - mark->row) * (size_t)__builtin_popcount(roles) +
                    (size_t)__builtin_popcount(roles & ((1U << role) - 1));
    const char *cell = data->text + mark->start;
    while (before-- > 0)
        cell += strlen(cell) + 1;
    return cell;
}

size_t row_line(const dataset *data, size_t row)
{
    return line_in_run(mark_of(&data->rows, row), row);
}

const char *row_place(arena *a, const char *path, bool is_list, size_t number)
{
    return arena_printf(a, "%s:%s%zu", path, is_list ? " item " : "", number);
}

bool rows_full(const row_store *store)
{
    return store->options->limit && store->rows.count >= store->options->limit;
}
