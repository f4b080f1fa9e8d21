/* Stores a text dataset's rows in place, in the buffer that holds its file. A stored row is never
 * longer than the source row with its line end, so writing never overtakes reading. */
#ifndef QRT_TASKS_ROWS_H
#define QRT_TASKS_ROWS_H

#include "core/base/span.h"
#include "tasks/data/dataset.h"

/* Options can name the columns of the first COLUMN_ROLES roles. */
typedef enum column_role {
    COLUMN_TEXT,
    COLUMN_PAIR,
    COLUMN_LABEL,
    COLUMN_ROLES,
    CELL_ID = COLUMN_ROLES,
    ROW_CELLS
} column_role;

/* Lines of one kind that were skipped. Only those before a row move a row from its place. */
typedef struct skipped_lines {
    size_t pending; /* the first so far, or 0 */
    size_t first;   /* that line, once a row has followed it */
} skipped_lines;

typedef struct row_store {
    arena *arena;
    const char *path;
    const data_options *options;
    char *buffer;
    size_t used;
    row_index rows;
    uint32_t shared_pair; /* offset of the second text that rows_share_pair stored */
    taken_columns *columns;
    label_names *label_names;
    skipped_lines blank_line, empty_row;
    bool has_pairs, has_translations, ids_are_json;
    bool is_list;           /* a JSON list, whose rows are numbered by item and not by line */
    bool keeps_empty_lines; /* of plain text */
} row_store;

/* `cells` is indexed by role, with NULL data for a role that the file lacks. `line` is 0 for
 * all rows or for none. */
void rows_add(row_store *store, const span cells[ROW_CELLS], size_t line);

static inline void rows_skip(skipped_lines *kind, size_t line)
{
    if (!kind->pending)
        kind->pending = line;
}

/* Stores one second text, shared by all the rows that are added until the next call. */
void rows_share_pair(row_store *store, span pair);

/* Empty for a role that the rows lack. */
const char *row_cell(const dataset *data, size_t row, column_role role);
size_t row_line(const dataset *data, size_t row);

/* "dev.tsv:212" or "dev.json: item 7". */
const char *row_place(arena *a, const char *path, bool is_list, size_t number);

/* Whether the option `limit` has been reached. */
bool rows_full(const row_store *store);

#endif
