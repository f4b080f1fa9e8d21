/* What the ways of reading a file have in common. */
#ifndef QRT_BASE_FILES_INPUT_H
#define QRT_BASE_FILES_INPUT_H

#include "core/base/file.h"

#include <errno.h>
#include <string.h>

static inline qrt_status fail_errno(const char *path, int code, qrt_error *error)
{
    const qrt_status status = code == ENOMEM ? QRT_NO_MEMORY : QRT_IO;
    return FAIL(error, code == ENOENT ? QRT_NOT_FOUND : status, "%s: %s", path, strerror(code));
}

static inline bool starts_with(bytes content, const char *prefix)
{
    return content.size >= strlen(prefix) && memcmp(content.data, prefix, strlen(prefix)) == 0;
}

static inline qrt_status refuse_lfs_pointer(const char *path, bytes content, qrt_error *error)
{
    if (!starts_with(content, "version https://git-lfs"))
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "%s: this is a Git LFS pointer, not the file itself; run `git lfs pull`", path);
}

#endif
