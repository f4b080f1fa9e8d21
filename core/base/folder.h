#ifndef QRT_BASE_FOLDER_H
#define QRT_BASE_FOLDER_H

#include "core/base/memory.h"

#include <sys/types.h>

typedef LIST(const char *) entry_names;

/* Lists a folder's entries, without "." and "..", sorted by bytes so that no result depends on the
 * file system's order. */
qrt_status folder_list(arena *a, const char *path, entry_names *names, qrt_error *error);

/* Creates the parent folders of `path`. A failure shows only when `path` is used. */
void folder_make_for(char *path, mode_t mode);

/* Whether the folder is readable and holds nothing other than `name`. Allocates nothing. */
bool folder_holds_only(const char *path, const char *name);

/* Removes a folder and all that is in it, as far as it can. Allocates nothing, so that it serves as
 * a clean-up when memory has run out. */
void folder_remove(const char *path);

#endif
