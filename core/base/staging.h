/* The place beside an output, TARGET.qrt-N.tmp, where it is put together.
 *
 * Whoever uses one holds a lock on it, which the system drops when that process dies. So one that
 * can be locked was left by a killed run, and the next run for the same target removes it. */
#ifndef QRT_BASE_STAGING_H
#define QRT_BASE_STAGING_H

#include "core/base/memory.h"

typedef struct staging {
    const char *path;
    int descriptor; /* holds the lock; the caller closes it once the path is renamed or removed */
} staging;

/* Removes a folder that a killed run left. It may unwind. */
typedef void (*leftover_remover)(arena *a, const char *leftover, const char *target);

/* These make a new file, open for writing, or a new folder. They return false with errno set. */
bool staging_create_file(arena *a, const char *target, staging *s);
bool staging_create_folder(arena *a, const char *target, leftover_remover remove_folder,
                           staging *s);

/* Whether the path still leads to what was made. It may not where locks do not reach all machines.
 */
bool staging_is_intact(const staging *s);

/* Opens and locks an existing file or folder, until `a` is destroyed. False if that cannot be done,
 * as when another holds it. */
bool staging_take_over(arena *a, const char *path);

#endif
