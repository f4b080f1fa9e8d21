/* Folders that qrt writes. Each holds qrt.json, which lists the files that qrt put there. Only
 * those are ever deleted; anything else is the user's, and moves to the folder that replaces it. */
#ifndef QRT_JOBS_SAVE_OUTPUT_FOLDER_H
#define QRT_JOBS_SAVE_OUTPUT_FOLDER_H

#include "core/base/memory.h"

/* In these, `staged` is the new content, `target` is where it goes, and messages say `path`. */

/* Fails unless `target` is empty or qrt's, and all that the user added to it can stay. */
qrt_status output_folder_check(arena *a, const char *staged, const char *target, const char *path,
                               qrt_error *error);

/* Writes the marker, and moves `staged` to `target` in one step. */
qrt_status output_folder_commit(arena *a, const char *staged, const char *target, const char *path,
                                qrt_error *error);

/* A leftover_remover. A run that was killed just after that step leaves the earlier folder behind,
 * and this moves the user's files out of it. */
void output_folder_remove_leftover(arena *a, const char *leftover, const char *target);

#endif
