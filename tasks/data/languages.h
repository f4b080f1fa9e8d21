/* Which languages of a row's "translation" object are the source and the reference. */
#ifndef QRT_TASKS_LANGUAGES_H
#define QRT_TASKS_LANGUAGES_H

#include "tasks/data/columns.h"

/* Like columns_choose, among the names of the languages. */
qrt_status languages_choose(arena *a, column_names names, const data_options *options,
                            size_t chosen[COLUMN_ROLES], qrt_error *error);

#endif
