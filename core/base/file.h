/* Input files, and output files that appear whole or not at all. Errors name the path. */
#ifndef QRT_BASE_FILE_H
#define QRT_BASE_FILE_H

#include "core/base/staging.h"

#include <stdio.h>

typedef struct bytes {
    const uint8_t *data;
    size_t size;
} bytes;

/* Copies a regular file of up to 2 GB into `a`, as it is. Fails if it is written to meanwhile, and
 * refuses a Git LFS pointer. For weights, see stored.h. */
qrt_status file_load(arena *a, const char *path, bytes *content, qrt_error *error);

/* Reads a file or a pipe, decompressing gzip, bzip2, xz and Zstandard. `max_bytes` limits the
 * decompressed size. */
qrt_status file_read(arena *a, const char *path, size_t max_bytes, bytes *content,
                     qrt_error *error);

/* Reads a file or a pipe as UTF-8 with no byte-order mark; UTF-16 that has a mark is converted. The
 * text ends in a NUL that `size` does not count. An encoding error gives the line. */
qrt_status file_read_text(arena *a, const char *path, size_t max_bytes, char **text, size_t *size,
                          qrt_error *error);

/* Likewise, but converts from `encoding`, the value of the option of that name, unless the file has
 * UTF-8's mark. It is empty if the option was not given, and NULL for a file that it is not for. */
qrt_status file_read_encoded(arena *a, const char *path, const char *encoding, size_t max_bytes,
                             char **text, size_t *size, qrt_error *error);

/* Decodes `raw` as file_read_encoded does. `raw` comes from file_read and lives in `as_read`, a
 * child arena of `a`, which this destroys unless the decoded text still lies there. */
qrt_status text_decode(arena *a, arena *as_read, const char *path, const char *encoding, bytes raw,
                       char **text, size_t *size, qrt_error *error);

bool file_exists(const char *path);
bool folder_exists(const char *path);
bool same_file(const char *left, const char *right); /* or folder; false if either is NULL */
char *path_join(arena *a, const char *folder, const char *name);
char *path_folder(arena *a, const char *path);
bool path_has_suffix(const char *path, const char *suffix); /* in any letter case */
bool path_is_inside(const char *path, const char *folder);  /* or equal; compares text only */

/* A temporary file beside `path`, which the arena removes unless it has been committed. */
typedef struct output_file {
    FILE *stream;
    const char *path;
    staging temporary; /* its path is NULL once it is renamed or removed */
    int failure;       /* the errno of the first write that failed */
} output_file;

/* If `path` is a symbolic link to a file, output_file_open writes the link's target, and
 * output_file_replace replaces the link itself. */
qrt_status output_file_open(arena *a, const char *path, output_file **file, qrt_error *error);
qrt_status output_file_replace(arena *a, const char *path, output_file **file, qrt_error *error);

/* For a program that removes temporary files in a signal handler; set before any thread starts.
 * `observer` gets NULL just before a temporary file is created, and then that file. */
void output_file_set_observer(void (*observer)(const staging *temporary));

/* Reports any earlier write error on the stream; otherwise syncs, renames and closes. */
qrt_status output_file_commit(output_file *file, qrt_error *error);

#endif
