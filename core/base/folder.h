#ifndef QRT_BASE_FOLDER_H
#define QRT_BASE_FOLDER_H

#include "core/base/memory.h"

#include <sys/types.h>

typedef LIST(const char *) entry_names;

/* What a folder holds, without "." and "..". It is in byte order, so that nothing depends on the
 * file system's. */
qrt_status folder_list(arena *a, const char *path, entry_names *names, qrt_error *error);

/* Makes the folders that `path` goes through. A failure shows when the path is used. */
void folder_make_for(char *path, mode_t mode);

/* Whether a folder can be read, and has no entry but perhaps `name`. Allocates nothing. */
bool folder_holds_only(const char *path, const char *name);

/* Removes a folder and all that is in it, as far as it can. Allocates nothing, so that it serves as
 * a clean-up when memory has run out. */
void folder_remove(const char *path);

#endif
