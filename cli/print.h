/* Results on standard output, as tables or JSON. A write error shows in flush_results. */
#ifndef QRT_CLI_PRINT_H
#define QRT_CLI_PRINT_H

#include "core/base/json.h"
#include "core/base/tensor.h"

#define MS_PER_SECOND 1e3
#define BYTES_PER_MIB 1048576.0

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

/* These make values for `put` and `append`. Whatever they are given, the result is valid JSON:
 * null for a NULL text or a number that is not finite, and U+FFFD for bytes that are not UTF-8. */
json_t *text_json(arena *a, const char *text);
json_t *number_json(double number);
json_t *count_json(size_t count);

/* Both take over the reference to `item` and return it. Like arena calls, they unwind if memory
 * has run out, which a NULL `item` also means. */
json_t *put(json_t *object, const char *key, json_t *item);
json_t *append(json_t *array, json_t *item);

/* On one line, with enough digits to give back every float32. */
void print_json(const json_t *json);

#endif
