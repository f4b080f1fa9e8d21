/* Folders that qrt writes. Each holds a marker, qrt.json, that lists the files that qrt put there.
 * Only those are ever deleted. The user's files move into the folder that replaces it. */
#ifndef QRT_JOBS_SAVE_OUTPUT_FOLDER_H
#define QRT_JOBS_SAVE_OUTPUT_FOLDER_H

#include "core/base/memory.h"

/* Below, `staged` is the new folder, `target` its destination, and `path` its name in messages. */

/* Fails unless `target` is empty or qrt's, and none of the user's files would be overwritten. */
qrt_status output_folder_check(arena *a, const char *staged, const char *target, const char *path,
                               qrt_error *error);

/* Writes the marker, and atomically moves `staged` to `target`. */
qrt_status output_folder_commit(arena *a, const char *staged, const char *target, const char *path,
                                qrt_error *error);

/* A leftover_remover. A run that is killed just after the move leaves the replaced folder behind.
 * This moves the user's files from there to `target`, and removes the rest. */
void output_folder_remove_leftover(arena *a, const char *leftover, const char *target);

#endif
