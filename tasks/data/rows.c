#include "tasks/data/rows.h"

uint32_t rows_keep(row_store *store, span cell)
{
    size_t offset = store->used;
    if (!cell.data)
        return 0;
    memmove(store->buffer + offset, cell.data, cell.size);
    store->buffer[offset + cell.size] = '\0';
    store->used += cell.size + 1;
    return (uint32_t)offset;
}

void rows_add(row_store *store, const span cells[COLUMN_ROLES], size_t line)
{
    text_row row = {.line = (uint32_t)line};
    row.text = rows_keep(store, cells[COLUMN_TEXT]);
    row.pair = rows_keep(store, cells[COLUMN_PAIR]);
    row.label = rows_keep(store, cells[COLUMN_LABEL]);
    store->has_pairs = cells[COLUMN_PAIR].data != NULL;
    LIST_PUSH(store->arena, store->rows, row);
}

const char *row_place(arena *a, const char *path, bool is_list, size_t number)
{
    return arena_printf(a, "%s:%s%zu", path, is_list ? " item " : "", number);
}

bool rows_full(const row_store *store)
{
    return store->options->limit && store->rows.count >= store->options->limit;
}
