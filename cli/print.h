/* Results on standard output, as tables or JSON, and progress on standard error. flush_results
 * reports any write error. */
#ifndef QRT_CLI_PRINT_H
#define QRT_CLI_PRINT_H

#include "core/base/json.h"
#include "core/base/report.h"
#include "core/base/tensor.h"
#include "core/base/watcher.h"

struct output_difference; /* jobs/measure/difference.h */

qrt_status flush_results(qrt_error *error);

/* Rows of cells. `layout` has a letter for each column: "l" aligns it left, and "r" right. */
typedef struct table {
    arena *arena;
    const char *layout;
    LIST(const char *) cells;
} table;

/* Borrows one text for each column. */
#define TABLE_ROW(t, ...) table_add(t, (const char *const[]){__VA_ARGS__})
void table_add(table *t, const char *const *row);
void table_print(const table *t);

void print_json(const json_t *json);

/* Prints an object that is not empty and, unless `text` is NULL, one more member that is JSON
 * already. */
void print_json_with(const json_t *object, const char *key, const char *text);

/* The text under `key` in a part of a report. */
static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

/* difference.c: prints a line for each measure of the task, and a table of the outputs' errors. */
void print_difference(arena *a, const struct output_difference *d);

/* fusions.c: prints the keys "fused" and "not_fused" of a report. */
void print_fusions(arena *a, json_t *report);

/* progress.c: a progress bar on standard error, drawn only if that is a terminal. */

/* Leaves the line clear for other output. Any thread may call it. */
void progress_erase(void);

/* Draws the bar at most ten times a second, and cancels on Ctrl-C. Its first call starts deferring
 * signals, so a job calls it before creating any file. For use by one thread. */
extern const watcher terminal_watcher;

#endif
