/* The samples of a data file: rows of text, images, or arrays. docs/data.md has the
 * formats. */
#ifndef QRT_TASKS_DATASET_H
#define QRT_TASKS_DATASET_H

#include "core/base/memory.h"
#include "core/base/tensor.h"

/* Of a text or IDX file, unpacked. */
#define MAX_DATA_BYTES ((size_t)2 << 30)

/* Between the right answers to a question, which make one label. */
#define ANSWER_SEPARATOR "\x1F"

/* Zero is the default throughout. */
typedef struct data_options {
    const char *text_column, *text_pair_column; /* a header's name, or a number from 1 */
    const char *label_column;
    const char *labels; /* a file with each sample's label, or reference translation, on a line */
    const char *source_lang, *target_lang; /* keys of the "translation" objects of JSON Lines */
    const char *label_map;                 /* "FROM=TO,FROM=TO": the data's labels to the model's */
    const char *encoding;                  /* of the data and its labels, as iconv names it */
    size_t limit;                          /* only the first so many samples */
    bool no_header;                        /* the first line is a sample */
    bool is_pool;     /* any samples will do, as for calibration: no answer is matched with a row */
    bool labelled;    /* labels are needed; otherwise they are not even looked for */
    bool labels_only; /* text is not needed */
    /* The model generates: an empty line between plain lines is a sample too, as it is with
     * `labels`, and "source" and "summary" name columns. */
    bool aligned;
    bool quiet;            /* an earlier reading has warned of stray files and odd rows */
    const char *held_path; /* a pipe that has been read already, and what it gave */
    const char *held;
    size_t held_size;
} data_options;

/* Starts a run of rows that follow one another, in the dataset's `text` and in the file. */
typedef struct row_mark {
    uint32_t row, line;
    uint32_t start, shared_pair; /* offsets */
} row_mark;

/* A row is its cells, each ending in a NUL. Only about one row in a kilobyte is marked, so that
 * even very short rows take next to no memory beyond their text. */
typedef struct row_index {
    LIST(row_mark) marks;
    size_t count;
    unsigned roles; /* a bit for each column_role that has a cell in the rows */
} row_index;

typedef struct image_set image_set;
typedef struct array_data array_data;
typedef struct taken_columns taken_columns;
typedef struct label_names label_names;

typedef struct dataset {
    const char *path;
    size_t count; /* at least 1; it is final only after task_open */
    const char *label_map;
    const char *encoding; /* as file_read_encoded takes it */
    /* Of a subset, each sample's index in the whole set, which the members below describe. */
    const size_t *origins;

    /* Text; else NULL. */
    const char *text;
    row_index rows;
    taken_columns *columns;         /* of a table or JSON objects; else NULL */
    const label_names *label_names; /* or NULL */
    const char *label_text;         /* the file of labels, or NULL */
    const uint32_t *label_offsets;
    const char *const *ids; /* of SQuAD's questions; else NULL */
    /* The line of the first that was skipped before some sample, or 0. */
    size_t skipped_blank_line, skipped_empty_row;
    bool has_pairs;
    bool splits_pairs; /* each row is two samples: its text, and then its pair */
    bool is_list;      /* a JSON list: a row's `line` counts its items */
    bool parallel;     /* it has a file of labels or "translation" objects, as translations do */
    bool ids_are_json; /* a row's id is its JSON text */
    bool has_unanswerable; /* it is SQuAD 2.0 */
    bool is_pool, quiet;   /* as in the options */

    image_set *images;  /* or NULL */
    array_data *arrays; /* or NULL */
} dataset;

/* The name's ending gives the format: .tsv, .csv, .jsonl, .npz. With any other, the content
 * does, and text with no header is plain lines. A folder holds images or .npz files. */
qrt_status dataset_read(arena *a, const char *path, const data_options *options, dataset **data,
                        qrt_error *error);

/* If `path` is a pipe, reads it into `options`, with which it can then be read many times. */
qrt_status dataset_hold_pipe(arena *a, const char *path, data_options *options, qrt_error *error);

/* One sample, typed by the user; `pair` may be NULL. Fails on invalid UTF-8. */
qrt_status dataset_of_text(arena *a, const char *text, const char *pair, dataset **data,
                           qrt_error *error);

/* Likewise, at least one sample from an application; `pairs` may be NULL. */
qrt_status dataset_of_texts(arena *a, const char *const *texts, const char *const *pairs,
                            size_t count, dataset **data, qrt_error *error);

/* One image file, which is not read yet. */
dataset *dataset_of_image(arena *a, const char *path);

/* At least one image from an application. Checks their fields, but decodes nothing yet. Borrows
 * `images`. */
qrt_status dataset_of_images(arena *a, const qrt_image *images, size_t count, dataset **data,
                             qrt_error *error);

/* The samples at `indices`, in that order; `count` is at least 1. Borrows `data`, which may itself
 * be a subset. Messages name each sample's place in the original file. */
dataset *dataset_subset(arena *a, const dataset *data, const size_t *indices, size_t count);

/* Where sample `index` is in the dataset's rows, images, arrays and ids. */
static inline size_t dataset_origin(const dataset *data, size_t index)
{
    index = data->origins ? data->origins[index] : index;
    return data->splits_pairs ? index / 2 : index;
}

const char *dataset_text(const dataset *data, size_t index);
const char *dataset_pair(const dataset *data, size_t index); /* or NULL */

/* A label, or a reference translation, as the file spells it; for data that was read as `labelled`.
 */
const char *dataset_label(arena *a, const dataset *data, size_t index);

/* The line on which a sample starts or, if the data `is_list`, its item's number. From 1; 0 for
 * data with no lines. */
size_t dataset_line(const dataset *data, size_t index);

/* The sample's cell in the column "id", as JSON on one line; NULL if there is no such column. This
 * is text because a number keeps all its digits only so. */
const char *dataset_id_json(arena *a, const dataset *data, size_t index);

/* The image, or the .npz file of a folder, that a sample comes from; else NULL. */
const char *dataset_file(const dataset *data, size_t index);

/* "dev.tsv:212" or "dev.npz: sample 7", to start a message. */
const char *dataset_place(arena *a, const dataset *data, size_t index);

#endif
