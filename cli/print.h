/* Results on standard output, as tables or JSON. flush_results reports any write error. */
#ifndef QRT_CLI_PRINT_H
#define QRT_CLI_PRINT_H

#include "core/base/report.h"
#include "core/base/tensor.h"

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

/* The text under `key` in a part of a report. */
static inline const char *text_at(const json_t *object, const char *key)
{
    return json_string_value(json_object_get(object, key));
}

#endif
