/* The files of a data folder, at any depth. */
#ifndef QRT_TASKS_FOLDER_FILES_H
#define QRT_TASKS_FOLDER_FILES_H

#include "core/base/folder.h"

/* The limit on nesting below a data folder. */
enum { MAX_FOLDER_DEPTH = 16 };

typedef enum file_kind { FILE_IMAGE, FILE_NPZ, FILE_OTHER, FILE_KINDS } file_kind;

typedef struct folder_files {
    file_kind kind;          /* images, unless there are more .npz files */
    entry_names paths;       /* of that kind, in order */
    entry_names top_folders; /* for each file, the top-level subfolder that holds it, or NULL */
    size_t stray_count;      /* files of other kinds, which are skipped */
    const char *first_stray;
} folder_files;

/* Skips hidden files. Fails if there is no image or .npz file. */
qrt_status folder_files_find(arena *a, const char *path, folder_files *files, qrt_error *error);

void folder_files_warn_of_strays(const char *path, const folder_files *files);

#endif
