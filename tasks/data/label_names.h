/* Finds the columns that spell out a file's numeric labels, such as "label_text" beside "label".
 * They are known by their content: each label's rows nearly all have the same name there. */
#ifndef QRT_TASKS_DATA_LABEL_NAMES_H
#define QRT_TASKS_DATA_LABEL_NAMES_H

#include "tasks/data/columns.h"

typedef struct label_name {
    const char *text; /* NULL for a number that no row has */
    size_t lead;      /* how many more rows had this name than another */
} label_name;

typedef struct name_column {
    const char *header;
    size_t index;
    LIST(label_name) by_label;
    size_t rows, misfits;
    bool is_ruled_out;
} name_column;

struct label_names {
    arena *arena;
    LIST(name_column) columns;
};

/* Watches the columns that have no role. NULL if there is no label column. */
label_names *label_names_open(arena *a, column_names names, const size_t chosen[ROW_CELLS]);

/* Counts one row. `found` may be NULL. */
void label_names_add(label_names *found, span label, cell_getter cell_of, const void *row);

/* Whether the rows that were counted bear the column out. */
bool column_names_labels(const name_column *column);

#endif
