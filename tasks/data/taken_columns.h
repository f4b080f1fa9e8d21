/* Which columns of a file were taken, what was left, and whether that suits the model. A file is
 * read before the model's task is known, so the reader takes notes and task_open judges them. */
#ifndef QRT_TASKS_DATA_TAKEN_COLUMNS_H
#define QRT_TASKS_DATA_TAKEN_COLUMNS_H

#include "core/base/json.h"
#include "tasks/data/contents.h"

struct taken_columns {
    const char *names[ROW_CELLS]; /* by role; NULL for a role that the rows lack */
    bool texts_are_given;         /* by an option */
    bool is_fixed;                /* by the format, so that no option can choose others */
    bool pair_is_unsure;          /* its names are also those of a text and an unrelated column */
    LIST(const char *) other_texts;
    const char *other_half;  /* one of those whose name is usually half of a pair; or NULL */
    const char *other_label; /* a column that is also named like labels; or NULL */
    column_contents contents;
    bool is_settled;
};

/* `first` has the first row's cells, and `chosen` is by role. The result lives in `a`. */
taken_columns *columns_note(arena *a, column_names names, const char *const *first,
                            const size_t chosen[ROW_CELLS], const data_options *options);

typedef enum texts_taken {
    TEXTS_UNKNOWN,  /* one or two, as classifiers take */
    TEXTS_ONE,      /* an embedder */
    TEXTS_OFTEN_TWO /* a model with one score, such as a reranker, or one that answers questions */
} texts_taken;

/* Fails if columns that qrt chose may be the wrong ones for the model, and else says which they are
 * if there was a choice. If `data` is only a pool of samples, an embedder gets both texts of a pair
 * as samples of their own, which doubles `data->count`. Does nothing the second time. */
qrt_status columns_settle(arena *a, dataset *data, texts_taken model_takes, qrt_error *error);

/* Sets the key "columns" of a report: null, unless `data` came from a table or JSON objects. */
void put_columns(arena *a, const dataset *data, json_t *report);

#endif
