/* Tensors stored in files beside the model. The location is confined to the model's folder:
 * otherwise a model could name any file on the machine as its weights, and leak it as an output. */
#include "core/base/settings.h"
#include "core/formats/onnx/read/reader.h"

#include <errno.h>
#include <inttypes.h>
#include <limits.h>
#include <stdlib.h>

static bool climbs_out(const char *location)
{
    for (const char *part = location; *part; part += strspn(part, "/")) {
        size_t length = strcspn(part, "/");
        if (length == strlen("..") && strncmp(part, "..", length) == 0)
            return true;
        part += length;
    }
    return location[0] == '/';
}

static bool lies_under(const char *real_file, const char *real_folder)
{
    size_t length = strlen(real_folder);
    return strncmp(real_file, real_folder, length) == 0 &&
           (real_file[length] == '/' || strcmp(real_folder, "/") == 0);
}

/* In Hugging Face's cache the model and its data are both links into one folder of blobs. */
static bool lies_with_model(reader *r, const char *real_file)
{
    char real[PATH_MAX];
    if (realpath(path_folder(r->scratch, r->path), real) && lies_under(real_file, real))
        return true;
    return realpath(r->path, real) &&
           strcmp(path_folder(r->scratch, real), path_folder(r->scratch, real_file)) == 0;
}

static qrt_status open_beside_model(reader *r, const char *location, const char *path,
                                    stored_file **file)
{
    if (climbs_out(location))
        return FAIL(r->error, QRT_INVALID, "external data \"%s\" is outside the model's folder",
                    location);
    char real[PATH_MAX];
    if (!realpath(path, real))
        return FAIL(r->error, QRT_NOT_FOUND, "cannot find the external data file %s: %s", path,
                    strerror(errno));
    if (!lies_with_model(r, real))
        return FAIL(r->error, QRT_INVALID,
                    "external data \"%s\" is a link that leads outside the model's folder",
                    location);
    return origin_open_file(r->arena, &r->model->origin, path, file, r->error);
}

static qrt_status open_external(reader *r, const char *location, stored_file **file)
{
    const char *path = path_join(r->arena, path_folder(r->scratch, r->path), location);
    *file = origin_held_file(r->arena, &r->model->origin, path);
    if (!*file)
        TRY(open_beside_model(r, location, path, file));
    LIST_PUSH(r->arena, r->model->files, path);
    r->model->bytes += stored_file_content(*file).size;
    return QRT_OK;
}

qrt_status find_external(reader *r, const external_place *place, stored_file **file, size_t *start,
                         size_t *size)
{
    const char *location = place->location;
    if (!location || !*location)
        return FAIL(r->error, QRT_INVALID, "its external data has no location");
    int64_t offset = 0;
    int64_t length = (int64_t)*size;
    if (place->offset)
        TRY(parse_integer("external data offset", place->offset, 0, INT64_MAX, &offset, r->error));
    if (place->length)
        TRY(parse_integer("external data length", place->length, 0, INT64_MAX, &length, r->error));

    *file = map_get(&r->external_files, location, strlen(location));
    if (!*file) {
        TRY(open_external(r, location, file));
        map_put(r->scratch, &r->external_files, location, strlen(location), *file);
    }
    const size_t file_size = stored_file_content(*file).size;
    if ((uint64_t)offset > file_size || (uint64_t)length > file_size - offset)
        return FAIL(r->error, QRT_INVALID,
                    "needs %" PRId64 " bytes at offset %" PRId64
                    " of %s, which has only %zu; is that file truncated?",
                    length, offset, location, file_size);
    *start = (size_t)offset;
    *size = (size_t)length;
    return QRT_OK;
}
