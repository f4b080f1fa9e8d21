/* Images as data: IDX files, tables of pixels, and folders of image files. */
#ifndef QRT_TASKS_IMAGES_H
#define QRT_TASKS_IMAGES_H

#include "core/base/file.h"
#include "core/base/span.h"
#include "tasks/data/dataset.h"
#include "tasks/data/folder_files.h"

/* Exactly one of `files`, `given` and `pixels` is set. */
struct image_set {
    const char *const *files;       /* by sample */
    const qrt_image *given;         /* by sample, from an application */
    const uint8_t *pixels;          /* [samples, height, width, channels] */
    size_t height, width, channels; /* a table's row has a height of 1 and no known shape */
    const char *const *labels;      /* by sample, for data that was read as `labelled` */
    const uint32_t *lines;          /* by sample: its line in a table */
};

/* The readers set `data->images` and `data->count`, with no limit. `data->path` is already set. */

bool looks_like_idx(bytes content);
qrt_status idx_read(arena *a, bytes content, dataset *data, qrt_error *error);

/* Whether one of the first few rows holds enough numbers to be an image. */
bool looks_like_pixel_table(arena *scratch, span text);
qrt_status pixel_table_read(arena *a, span text, const data_options *options, dataset *data,
                            qrt_error *error);

/* An image's label is the name of the top-level subfolder that holds it. */
qrt_status image_files_read(arena *a, folder_files *files, const data_options *options,
                            dataset *data, qrt_error *error);

/* Reads the images' labels from an IDX file, or from a text file with one label on each line. */
qrt_status image_labels_read(arena *a, const char *path, dataset *data, qrt_error *error);

#endif
