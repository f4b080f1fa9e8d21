/* IDX, MNIST's format: two zero bytes, a type, a rank, big-endian extents, and the elements. */
#include "tasks/data/images.h"

#include "tasks/data/formats.h"

enum { MAGIC_BYTES = 4, EXTENT_BYTES = 4, UNSIGNED_BYTES = 0x08, LAST_TYPE = 0x0E, MAX_AXES = 4 };

typedef struct idx_array {
    size_t rank;
    size_t shape[MAX_AXES];
    const uint8_t *elements;
} idx_array;

bool looks_like_idx(bytes content)
{
    const uint8_t *magic = content.data;
    return content.size >= MAGIC_BYTES && magic[0] == 0 && magic[1] == 0 &&
           magic[2] >= UNSIGNED_BYTES && magic[2] <= LAST_TYPE;
}

static qrt_status parse(const char *path, bytes content, idx_array *array, qrt_error *error)
{
    *array = (idx_array){.rank = content.data[3], .shape = {1, 1, 1, 1}};
    if (content.data[2] != UNSIGNED_BYTES || array->rank < 1 || array->rank > MAX_AXES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: qrt reads IDX of unsigned bytes with 1 to %d axes",
                    path, MAX_AXES);
    size_t header = MAGIC_BYTES + EXTENT_BYTES * array->rank;
    if (content.size < header)
        return FAIL(error, QRT_INVALID, "%s: the IDX header is cut short", path);
    double count = 1;
    for (size_t axis = 0; axis < array->rank; axis++) {
        const uint8_t *at = content.data + MAGIC_BYTES + EXTENT_BYTES * axis;
        array->shape[axis] = (size_t)at[0] << 24 | at[1] << 16 | at[2] << 8 | at[3];
        count *= (double)array->shape[axis];
    }
    if (count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no samples", path);
    if (count != (double)(content.size - header))
        return FAIL(error, QRT_INVALID, "%s: the IDX header promises %.0f bytes, but there are %zu",
                    path, count, content.size - header);
    array->elements = content.data + header;
    return QRT_OK;
}

qrt_status idx_read(arena *a, bytes content, dataset *data, qrt_error *error)
{
    idx_array array;
    TRY(parse(data->path, content, &array, error));
    if (array.rank == 1)
        return FAIL(error, QRT_INVALID, "%s holds labels, not images; give it as {labels}",
                    data->path);
    if (array.shape[3] != 1 && array.shape[3] != 3)
        return FAIL(error, QRT_INVALID, "%s: the last axis has %zu channels, not 1 or 3",
                    data->path, array.shape[3]);
    data->count = array.shape[0];
    data->images = ARENA_NEW(a, image_set, 1);
    *data->images = (image_set){.pixels = array.elements,
                                .height = array.rank == 2 ? 1 : array.shape[1],
                                .width = array.shape[array.rank == 2 ? 1 : 2],
                                .channels = array.shape[3]};
    return QRT_OK;
}

static qrt_status name_labels(arena *a, const char *path, bytes content, const dataset *data,
                              const char **labels, qrt_error *error)
{
    idx_array array;
    TRY(parse(path, content, &array, error));
    if (array.rank != 1)
        return FAIL(error, QRT_INVALID, "%s holds images, not labels", path);
    if (array.shape[0] != data->count)
        return FAIL(error, QRT_INVALID, "%s has %zu labels, but %s has %zu images", path,
                    array.shape[0], data->path, data->count);
    const char *names[UINT8_MAX + 1];
    for (int i = 0; i <= UINT8_MAX; i++)
        names[i] = arena_printf(a, "%d", i);
    for (size_t i = 0; i < data->count; i++)
        labels[i] = names[array.elements[i]];
    return QRT_OK;
}

qrt_status image_labels_read(arena *a, const char *path, dataset *data, qrt_error *error)
{
    const char **labels = ARENA_NEW(a, const char *, data->count);
    data->images->labels = labels;
    bytes content;
    TRY(file_read(a, path, MAX_DATA_BYTES, &content, error));
    if (looks_like_idx(content))
        return name_labels(a, path, content, data, labels, error);
    const char *text;
    const uint32_t *offsets;
    TRY(parallel_label_lines_read(a, path, data, &text, &offsets, error));
    for (size_t i = 0; i < data->count; i++)
        labels[i] = text + offsets[i];
    return QRT_OK;
}
