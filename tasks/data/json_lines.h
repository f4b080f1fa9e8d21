/* JSON Lines: an object on each line, whose keys are the columns. */
#ifndef QRT_TASKS_JSON_LINES_H
#define QRT_TASKS_JSON_LINES_H

#include "tasks/data/rows.h"

/* `scratch` is for what is not kept. */
qrt_status json_lines_read(arena *scratch, row_store *store, span text, qrt_error *error);

/* Whether text of no declared format starts as a JSON object does. */
bool looks_like_json_lines(span text);

#endif
