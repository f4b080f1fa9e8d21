/* What the columns of a file hold, in its first rows. qrt takes columns by their names, and this
 * shows when a name misleads. */
#ifndef QRT_TASKS_DATA_CONTENTS_H
#define QRT_TASKS_DATA_CONTENTS_H

#include "tasks/data/columns.h"

/* Several words, or several characters of a script that has no spaces. */
bool is_running_text(span cell);

/* A value of a column that is named like labels, and the row's label beside it. */
typedef struct rival_value {
    const char *text, *label;
    bool label_varies; /* other rows with this value have another label */
} rival_value;

typedef struct watched_column {
    const char *name;
    size_t index;
    column_role role; /* ROW_CELLS if it has none */
    size_t texts;     /* cells of running text, or of a word where that is enough */
    const char *first;
    bool varies;

    bool is_rival; /* of the label's column; false once it has too many values */
    LIST(rival_value) values;
} watched_column;

typedef struct column_contents {
    arena *arena;
    size_t rows;
    LIST(watched_column) columns;
} column_contents;

column_contents contents_open(arena *a, column_names names, const size_t chosen[ROW_CELLS],
                              const data_options *options);

/* Counts one row. `cells` has the cells that have a role, and `cell_of` gives the others. */
void contents_add(column_contents *c, const span cells[ROW_CELLS], cell_getter cell_of,
                  const void *row);

/* Fails if a column that was taken as text holds next to none, and one that was left does. */
qrt_status contents_check_texts(const column_contents *c, const char *path, qrt_error *error);

#endif
