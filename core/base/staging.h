/* A staging path, TARGET.qrt-N.tmp, is where an output is written before it is renamed to TARGET.
 *
 * Its process holds a lock on it, which the system drops if the process dies. So a staging path
 * that can be locked was left by a killed run, and the next run for the same target removes it. */
#ifndef QRT_BASE_STAGING_H
#define QRT_BASE_STAGING_H

#include "core/base/memory.h"

typedef struct staging {
    const char *path;
    int descriptor; /* holds the lock; the caller closes it once the path is renamed or removed */
} staging;

/* Removes a folder that a killed run left. It may unwind. */
typedef void (*leftover_remover)(arena *a, const char *leftover, const char *target);

/* These create a staging file, open for writing, or a folder. On failure: false, with errno set. */
bool staging_create_file(arena *a, const char *target, staging *s);
bool staging_create_folder(arena *a, const char *target, leftover_remover remove_folder,
                           staging *s);

/* Whether `path` still names what was created. Another machine may remove it if locks are local. */
bool staging_is_intact(const staging *s);

/* Opens and locks an existing file or folder until `a` is destroyed. Returns false on failure, such
 * as when another process holds the lock. */
bool staging_take_over(arena *a, const char *path);

#endif
