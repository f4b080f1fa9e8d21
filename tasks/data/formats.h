/* The readers of text data, one for each format. */
#ifndef QRT_TASKS_DATA_FORMATS_H
#define QRT_TASKS_DATA_FORMATS_H

#include "core/base/file.h"
#include "core/base/json.h"
#include "core/base/span.h"
#include "tasks/data/dataset.h"
#include "tasks/data/rows.h"

/* foreign.c: refuses Parquet, spreadsheets and the like, and says how to convert them. Goes by the
 * name's ending if `content` has NULL data. */
qrt_status refuse_foreign_format(arena *a, const char *path, bytes content, qrt_error *error);

/* table.c: TSV and CSV, as GLUE, people and spreadsheets write them. */

/* `separator` comes from the file's extension; the header may show that another is used. `scratch`
 * is for temporary allocations. */
qrt_status table_read(arena *scratch, row_store *store, span text, char separator,
                      qrt_error *error);

/* json/objects.c: JSON objects whose keys are the columns: one after another, as in JSON Lines, or
 * in one list. */
qrt_status json_rows_read(arena *scratch, row_store *store, span text, qrt_error *error);

/* json/frames.c: if `*text` is a table in another JSON layout, such as pandas' default, replaces it
 * and the store's buffer with a list of objects. */
qrt_status json_frame_as_list(arena *scratch, row_store *store, span *text, qrt_error *error);

/* Whether the text starts like a JSON object. looks_like_json_rows also accepts a list of them. */
bool looks_like_json_object(span text);
bool looks_like_json_rows(span text);

/* The member `key` of `object`, which must be text without a NUL. */
qrt_status json_text_cell(const json_t *object, const char *key, span *cell, qrt_error *error);

/* json/squad.c: SQuAD's JSON, versions 1.1 and 2.0. A question is a row's text, and its context the
 * pair. */
bool looks_like_squad(span text);

/* `text` is the store's buffer. Sets the `ids` and `has_unanswerable` of `data`. */
qrt_status squad_read(arena *scratch, row_store *store, span text, dataset *data, qrt_error *error);

/* parallel.c: a second file, whose line i belongs to sample i: references, or translations to
 * score. */

/* Reads one line for each sample of `data`, as offsets of strings in `*text`. Empty lines count,
 * except after the last sample's line. Any other difference in the number of lines is an error. */
qrt_status parallel_lines_read(arena *a, const char *path, const dataset *data, const char **text,
                               const uint32_t **offsets, qrt_error *error);

/* Likewise for labels, which are in the data's encoding. */
qrt_status parallel_label_lines_read(arena *a, const char *path, const dataset *data,
                                     const char **text, const uint32_t **offsets, qrt_error *error);

/* Reads the labels of `data` from `path`. `data` is text that was read without a limit. */
qrt_status parallel_labels_read(arena *a, const char *path, dataset *data, qrt_error *error);

#endif
