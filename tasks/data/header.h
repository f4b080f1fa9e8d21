/* Finds a table's separator and header from its first rows. */
#ifndef QRT_TASKS_DATA_HEADER_H
#define QRT_TASKS_DATA_HEADER_H

#include "tasks/data/columns.h"
#include "tasks/data/records.h"

typedef struct header {
    record_source start;
    size_t recognised, width; /* of its cells */
    size_t rows_above;
} header;

/* The row with the most known column names, or else the first row. Keeps the source's separator,
 * unless another finds more known names or it splits no columns. */
header header_find(arena *scratch, record_source source, const data_options *options);

/* What a first row with no known names is, judged by the rows below it. */
typedef enum row_kind { ROW_IS_HEADER, ROW_IS_SAMPLE, ROW_IS_EITHER } row_kind;
row_kind first_row_kind(arena *scratch, record_source source);

/* Whether the first row of a single column is evidently its name: it is one word, or a few that end
 * in a word for a text, and the rows below have running text and no such row. */
bool heads_lone_column(arena *scratch, record_source source);

/* The separator of text of no declared format, if it is a table; NUL if it is plain lines. */
char table_separator(arena *scratch, span text, const data_options *options);

static inline bool record_fits(const record *row, size_t width)
{
    return row->cells.count >= width && row->width <= width;
}

#endif
