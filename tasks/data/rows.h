/* Collects the rows of a text dataset in the buffer that holds its file. What is kept of a row is
 * never longer than the row and its line end, so writing stays behind reading. */
#ifndef QRT_TASKS_ROWS_H
#define QRT_TASKS_ROWS_H

#include "tasks/data/dataset.h"
#include "tasks/span.h"

typedef enum column_role { COLUMN_TEXT, COLUMN_PAIR, COLUMN_LABEL, COLUMN_ROLES } column_role;

typedef struct row_store {
    arena *arena;
    const char *path;
    const data_options *options;
    char *buffer;
    size_t used;
    LIST(text_row) rows;
    bool has_pairs, has_translations;
    bool is_list;           /* a JSON list, whose rows are numbered by item and not by line */
    bool keeps_empty_lines; /* of plain text */
} row_store;

/* `cells` is indexed by role, with NULL data for a role that the file lacks. */
void rows_add(row_store *store, const span cells[COLUMN_ROLES], size_t line);

/* Appends a cell and a NUL to the buffer, and returns where they start. */
uint32_t rows_keep(row_store *store, span cell);

/* "dev.tsv:212" or "dev.json: item 7". */
const char *row_place(arena *a, const char *path, bool is_list, size_t number);

/* Whether the option `limit` has been reached. */
bool rows_full(const row_store *store);

#endif
