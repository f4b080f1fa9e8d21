/* SQuAD's JSON, versions 1.1 and 2.0. A question is a row's text, and its context the pair. */
#ifndef QRT_TASKS_SQUAD_H
#define QRT_TASKS_SQUAD_H

#include "tasks/data/rows.h"

bool looks_like_squad(span text);

/* `text` is the store's buffer. Sets the `ids` and `has_unanswerable` of `data`. */
qrt_status squad_read(arena *scratch, row_store *store, span text, dataset *data, qrt_error *error);

#endif
