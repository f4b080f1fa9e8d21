/* An entry is a file named by its key's hash. It holds a hash of the data, the whole key with its
 * NUL, and the data. Entries are replaced by renaming, so a reader sees an old one or a new one. */
#include "core/runtime/devices/host.h"

#include "core/base/file.h"
#include "core/base/folder.h"
#include "core/base/map.h"

#include <inttypes.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

typedef struct cache_access {
    arena *arena;
    const char *key;
    bytes data;
} cache_access;

static char *entry_path(arena *a, const char *key)
{
    static const char *const roots[][2] = {
        {"QRT_CACHE_DIR", ""}, {"XDG_CACHE_HOME", "/qrt"}, {"HOME", "/.cache/qrt"}};
    for (size_t i = 0; i < COUNT_OF(roots); i++) {
        const char *root = secure_getenv(roots[i][0]);
        if (root && *root)
            return arena_printf(a, "%s%s/%016" PRIx64 ".bin", root, roots[i][1],
                                hash_bytes(key, strlen(key)));
    }
    return NULL;
}

static qrt_status read_entry(void *context, qrt_error *error)
{
    cache_access *access = context;
    access->arena = arena_create(NULL);
    const char *path = entry_path(access->arena, access->key);
    if (!path)
        return QRT_NOT_FOUND;
    bytes file = {0};
    TRY(file_load(access->arena, path, &file, error));
    uint64_t checksum = 0;
    size_t key_bytes = strlen(access->key) + 1;
    size_t header = sizeof checksum + key_bytes;
    if (file.size < header || memcmp(file.data + sizeof checksum, access->key, key_bytes) != 0)
        return QRT_INVALID;
    memcpy(&checksum, file.data, sizeof checksum);
    access->data = (bytes){file.data + header, file.size - header};
    return checksum == hash_bytes(access->data.data, access->data.size) ? QRT_OK : QRT_INVALID;
}

void *cache_load(const char *key, size_t *size)
{
    cache_access access = {.key = key};
    char *copy = NULL;
    if (guarded(read_entry, &access, NULL) == QRT_OK)
        copy = memory_alloc(access.data.size + 1);
    if (copy) {
        memcpy(copy, access.data.data, access.data.size);
        copy[access.data.size] = '\0';
        *size = access.data.size;
    }
    arena_destroy(access.arena);
    return copy;
}

static qrt_status write_entry(void *context, qrt_error *error)
{
    cache_access *access = context;
    access->arena = arena_create(NULL);
    char *path = entry_path(access->arena, access->key);
    if (!path)
        return QRT_NOT_FOUND;
    folder_make_for(path, S_IRWXU);
    output_file *file = NULL;
    TRY(output_file_replace(access->arena, path, &file, error));
    uint64_t checksum = hash_bytes(access->data.data, access->data.size);
    fwrite(&checksum, sizeof checksum, 1, file->stream);
    fwrite(access->key, 1, strlen(access->key) + 1, file->stream);
    fwrite(access->data.data, 1, access->data.size, file->stream);
    return output_file_commit(file, error);
}

void cache_store(const char *key, const void *data, size_t size)
{
    cache_access access = {.key = key, .data = {data, size}};
    guarded(write_entry, &access, NULL);
    arena_destroy(access.arena);
}
