#include "core/base/files/opened.h"

#define MAX_WHOLE_BYTES ((size_t)INT32_MAX)

static qrt_status read_whole(arena *a, arena *scratch, const char *path, bytes *content,
                             qrt_error *error)
{
    opened_file *file = NULL;
    TRY(opened_file_open(scratch, path, &file, error));
    if (file->size > MAX_WHOLE_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the file is over the limit of 2 GB", path);
    uint8_t *data = arena_alloc(a, file->size, 1);
    TRY(opened_file_read(file, 0, file->size, data, error));
    *content = (bytes){data, file->size};
    return QRT_OK;
}

qrt_status file_load(arena *a, const char *path, bytes *content, qrt_error *error)
{
    arena *scratch = arena_create(a);
    const qrt_status status = read_whole(a, scratch, path, content, error);
    arena_destroy(scratch);
    return status;
}
