/* Which columns of a table, or keys of a JSON object, hold the text, its pair and the label. */
#ifndef QRT_TASKS_COLUMNS_H
#define QRT_TASKS_COLUMNS_H

#include "tasks/data/rows.h"

#define NO_COLUMN SIZE_MAX

typedef struct column_names {
    const char *const *items;
    size_t count;
} column_names;

column_names column_names_copy(arena *a, column_names names);

/* Gives a row's cell in the column with this place and name, or NULL if it is not text. */
typedef const char *(*cell_getter)(const void *row, size_t column, const char *name);

/* What a name suggests of its column. */
bool column_is_surely_text(const char *name, const data_options *options); /* and is no sample */
bool column_is_text(const char *name);
bool column_may_hold_single_words(const char *name);
bool column_is_surely_label(const char *name);
bool column_is_id(const char *name);
bool column_is_half_of_pair(const char *name);
bool column_is_label(const char *name);
bool column_is_metadata(const char *name); /* such as an id, a date or a class */
bool columns_are_surely_pair(const char *first, const char *second);

/* How many of `names` are conventional column names, or are named by the options. */
size_t columns_recognised(column_names names, const data_options *options);

/* Whether the options give every column that is needed by its number. */
bool columns_numbered(const data_options *options);

/* Sets the column of each role in `chosen`. The caller adds the file and line to an error. */
qrt_status columns_choose(arena *a, column_names names, const data_options *options,
                          size_t chosen[COLUMN_ROLES], qrt_error *error);

/* Likewise among the keys of a JSON object, where "1" is a key's name before it is a position. */
qrt_status keys_choose(arena *a, column_names names, const data_options *options,
                       size_t chosen[COLUMN_ROLES], qrt_error *error);

/* Sets chosen[CELL_ID], once the other roles are chosen. */
void columns_choose_id(column_names names, size_t chosen[ROW_CELLS]);

/* ROW_CELLS for a column that has no role. */
column_role column_role_of(const size_t chosen[ROW_CELLS], size_t column);

/* json/languages.c: like columns_choose, among the names of the languages. */
qrt_status languages_choose(arena *a, column_names names, const data_options *options,
                            size_t chosen[COLUMN_ROLES], qrt_error *error);

#endif
