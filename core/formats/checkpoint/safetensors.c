/* A file is the length of its header as 8 little-endian bytes, the header in JSON, and the data.
 * Entries are checked when they are used, so that tensors which the graph does not need, such as
 * integer buffers, may be of any type. */
#include "core/formats/checkpoint/safetensors.h"

#include "core/base/json.h"
#include "core/base/stored.h"
#include "core/formats/checkpoint/checkpoint.h"

/* The format's own limit. */
#define MAX_HEADER_BYTES 100000000

typedef struct shard {
    const char *path;
    json_t *header;
    stored_file *file;
    size_t data_start, data_size;
} shard;

struct safetensors {
    arena *arena, *scratch;
    const char *path;   /* of the one file, or of the index */
    const shard *whole; /* the one file, or NULL */
    map shard_of;       /* otherwise: tensor's name -> shard */
};

static qrt_status parse_shard(safetensors *store, const char *path, stored_file *stored,
                              shard **result, qrt_error *error)
{
    uint64_t header_size = 0;
    const size_t start = sizeof header_size;
    const bytes file = stored_file_content(stored);
    char first = 0;
    if (file.size > start) {
        stored_copy(&header_size, file.data, sizeof header_size);
        stored_copy(&first, file.data + start, sizeof first);
    }
    if (header_size == 0 || first != '{')
        return FAIL(error, QRT_INVALID, "%s: not a safetensors file", path);
    if (header_size > MAX_HEADER_BYTES)
        return FAIL(error, QRT_INVALID, "%s: its header is damaged, or over the limit of 100 MB",
                    path);
    if (header_size > file.size - start)
        return FAIL(error, QRT_INVALID, "%s: the file is truncated, within its header", path);
    shard *opened = ARENA_NEW(store->scratch, shard, 1);
    *opened = (shard){path, NULL, stored, start + header_size, file.size - start - header_size};
    const void *header = stored_borrow(store->scratch, file.data + start, header_size);
    TRY(json_read_bytes(store->scratch, path, header, header_size, &opened->header, error));
    *result = opened;
    return QRT_OK;
}

static qrt_status open_shard(safetensors *store, const char *path, model *m, shard **result,
                             qrt_error *error)
{
    stored_file *file = NULL;
    TRY(stored_file_open(store->arena, path, &file, error));
    LIST_PUSH(store->arena, m->files, path);
    m->bytes += stored_file_content(file).size;
    return parse_shard(store, path, file, result, error);
}

static qrt_status open_shards(safetensors *store, const char *folder, model *m, qrt_error *error)
{
    json_t *index = NULL;
    TRY(json_read_file(store->scratch, store->path, &index, error));
    json_t *weight_map = json_object_get(index, "weight_map");
    if (!json_is_object(weight_map))
        return FAIL(error, QRT_INVALID, "%s: has no \"weight_map\"", store->path);
    LIST_PUSH(store->arena, m->files, store->path);
    map by_file = {0};
    const char *name = NULL;
    json_t *place = NULL;
    json_object_foreach (weight_map, name, place) {
        const char *file = json_string_value(place);
        if (!file || strchr(file, '/'))
            return FAIL(error, QRT_INVALID, "%s: \"%s\" must name a file in the same folder",
                        store->path, name);
        shard *holder = map_get(&by_file, file, strlen(file));
        if (!holder) {
            TRY(open_shard(store, path_join(store->arena, folder, file), m, &holder, error));
            map_put(store->scratch, &by_file, file, strlen(file), holder);
        }
        map_put(store->scratch, &store->shard_of, name, strlen(name), holder);
    }
    return QRT_OK;
}

qrt_status safetensors_open(arena *a, arena *scratch, const char *folder, model *m,
                            safetensors **result, qrt_error *error)
{
    safetensors *store = ARENA_NEW(scratch, safetensors, 1);
    *store = (safetensors){a, scratch, .path = path_join(a, folder, CHECKPOINT_WEIGHTS)};
    *result = store;
    const char *index = path_join(a, folder, CHECKPOINT_INDEX);
    if (!file_exists(store->path) && file_exists(index)) {
        store->path = index;
        return open_shards(store, folder, m, error);
    }
    shard *whole = NULL;
    TRY(open_shard(store, store->path, m, &whole, error));
    store->whole = whole;
    return QRT_OK;
}

qrt_status safetensors_open_file(arena *a, const model_folder *folder, const char *name,
                                 safetensors **result, qrt_error *error)
{
    safetensors *store = *result = ARENA_NEW(a, safetensors, 1);
    *store = (safetensors){a, a, .path = model_folder_place(a, folder, name)};
    bytes file;
    shard *whole = NULL;
    TRY(model_folder_bytes(a, folder, name, &file, error));
    TRY(parse_shard(store, store->path, stored_file_of(a, file), &whole, error));
    store->whole = whole;
    return QRT_OK;
}

static const shard *shard_for(const safetensors *store, const char *name)
{
    return store->whole ? store->whole : map_get(&store->shard_of, name, strlen(name));
}

bool safetensors_has(const safetensors *store, const char *name)
{
    const shard *holder = shard_for(store, name);
    return holder && json_object_get(holder->header, name);
}

/* Reads a list of at most `capacity` numbers that are not negative; returns how many, or -1. */
static int read_counts(const json_t *list, int64_t *counts, size_t capacity)
{
    if (!json_is_array(list) || json_array_size(list) > capacity)
        return -1;
    for (size_t i = 0; i < json_array_size(list); i++)
        if (!json_whole_number(json_array_get(list, i), &counts[i]) || counts[i] < 0)
            return -1;
    return (int)json_array_size(list);
}

static qrt_status read_entry(const shard *holder, const json_t *entry, tensor *t, qrt_error *error)
{
    static const struct {
        const char *name;
        qrt_type type;
    } types[] = {{"F32", QRT_F32}, {"F16", QRT_F16}, {"BF16", QRT_BF16}, {"F64", QRT_F64}};
    const char *dtype = json_string_value(json_object_get(entry, "dtype"));
    int64_t range[2];
    *t = (tensor){0};
    t->rank = read_counts(json_object_get(entry, "shape"), t->shape, QRT_MAX_RANK);
    if (!dtype || t->rank < 0 || shape_count(t->shape, t->rank) < 0 ||
        read_counts(json_object_get(entry, "data_offsets"), range, 2) != 2)
        return FAIL(error, QRT_INVALID, "its entry in the header is damaged");
    for (size_t i = 0; i < COUNT_OF(types); i++)
        if (strcmp(types[i].name, dtype) == 0)
            t->type = types[i].type;
    if (!t->type)
        return FAIL(error, QRT_UNSUPPORTED, "is %s; weights must be F32, F16, BF16 or F64", dtype);
    if (range[1] - range[0] != (int64_t)tensor_bytes(t))
        return FAIL(error, QRT_INVALID, "its data_offsets do not fit %s %s", dtype,
                    shape_text(t->shape, t->rank).text);
    if ((uint64_t)range[1] > holder->data_size)
        return FAIL(error, QRT_INVALID, "lies past the end of the file, which is truncated");
    stored_file_tensor(holder->file, holder->data_start + (size_t)range[0], t);
    return QRT_OK;
}

qrt_status safetensors_get(safetensors *store, const char *name, const int64_t *shape, int rank,
                           tensor *result, qrt_error *error)
{
    const shard *holder = shard_for(store, name);
    if (!safetensors_has(store, name))
        return FAIL(error, QRT_INVALID, "%s: tensor \"%s\" is missing",
                    holder ? holder->path : store->path, name);
    qrt_status status = read_entry(holder, json_object_get(holder->header, name), result, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s: tensor \"%s\"", holder->path, name);
    if (result->rank != rank || memcmp(result->shape, shape, rank * sizeof *shape) != 0)
        return FAIL(error, QRT_INVALID,
                    "%s: tensor \"%s\" has shape %s, but config.json calls for %s", holder->path,
                    name, shape_text(result->shape, result->rank).text,
                    shape_text(shape, rank).text);
    if (result->type != QRT_F32)
        tensor_to_f32(store->arena, result);
    return QRT_OK;
}
