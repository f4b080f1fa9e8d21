#ifndef QRT_BASE_FOLDER_H
#define QRT_BASE_FOLDER_H

#include "core/base/memory.h"

typedef LIST(const char *) entry_names;

/* What a folder holds, without "." and "..". It is in byte order, so that nothing depends on the
 * file system's. */
qrt_status folder_list(arena *a, const char *path, entry_names *names, qrt_error *error);

#endif
