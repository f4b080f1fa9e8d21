/* JSON objects whose keys are the columns: one after another, as in JSON Lines, or in one list. */
#ifndef QRT_TASKS_JSON_ROWS_H
#define QRT_TASKS_JSON_ROWS_H

#include "core/base/json.h"
#include "tasks/data/rows.h"

qrt_status json_rows_read(arena *scratch, row_store *store, span text, qrt_error *error);

/* Whether the text starts like a JSON object. looks_like_json_rows also accepts a list of them. */
bool looks_like_json_object(span text);
bool looks_like_json_rows(span text);

/* The member `key` of `object`, which must be text without a NUL. */
qrt_status json_text_cell(const json_t *object, const char *key, span *cell, qrt_error *error);

#endif
