/* TSV and CSV, as GLUE, people and spreadsheets write them. */
#ifndef QRT_TASKS_TABLE_H
#define QRT_TASKS_TABLE_H

#include "tasks/data/rows.h"

/* `separator` comes from the file's extension; the header may show that another is used. `scratch`
 * is for temporary allocations. */
qrt_status table_read(arena *scratch, row_store *store, span text, char separator,
                      qrt_error *error);

/* Whether text of no declared format starts with a header of several columns. */
bool looks_like_table(arena *scratch, span text, const data_options *options);

#endif
