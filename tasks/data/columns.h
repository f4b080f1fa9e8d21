/* Which columns of a table, or keys of a JSON object, hold the text, its pair and the label. */
#ifndef QRT_TASKS_COLUMNS_H
#define QRT_TASKS_COLUMNS_H

#include "tasks/data/rows.h"

#define NO_COLUMN SIZE_MAX

typedef struct column_names {
    const char *const *items;
    size_t count;
} column_names;

/* How many of `names` are conventional column names, or are named by the options. */
size_t columns_recognised(column_names names, const data_options *options);

/* Whether the options give every column that is needed by its number. */
bool columns_numbered(const data_options *options);

/* Sets the column of each role in `chosen`. The caller adds the file and line to an error. */
qrt_status columns_choose(arena *a, column_names names, const data_options *options,
                          size_t chosen[COLUMN_ROLES], qrt_error *error);

/* languages.c: like columns_choose, among the names of the languages. */
qrt_status languages_choose(arena *a, column_names names, const data_options *options,
                            size_t chosen[COLUMN_ROLES], qrt_error *error);

#endif
