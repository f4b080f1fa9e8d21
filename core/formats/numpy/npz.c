#include "core/formats/numpy/npz.h"

#include "core/base/map.h"

#include <inttypes.h>
#include <sys/stat.h>
#include <zip.h>

#define SUFFIX ".npy"

enum {
    MAX_DEFLATE_RATIO = 1032,
    COPY_BYTES = 1 << 16,
    GIB_SHIFT = 30,
    FIRST_DOS_DATE = (1 << 5) | 1 /* 1980-01-01, so that the same arrays give the same bytes */
};

static void discard_archive(void *slot)
{
    zip_t *archive = *(zip_t **)slot;
    if (archive)
        zip_discard(archive);
}

/* Allocates a pointer to an archive, which `a` discards unless the pointer is cleared first. */
static zip_t **archive_slot(arena *a)
{
    zip_t **slot = ARENA_NEW(a, zip_t *, 1);
    arena_defer(a, discard_archive, slot);
    return slot;
}

/* ---- Reading ---- */

static qrt_status open_archive(const char *path, zip_t **archive, qrt_error *error)
{
    int code = 0;
    *archive = zip_open(path, ZIP_RDONLY, &code);
    if (*archive)
        return QRT_OK;
    if (code == ZIP_ER_NOENT)
        return FAIL(error, QRT_NOT_FOUND, "no such file");
    if (code == ZIP_ER_NOZIP)
        return FAIL(error, QRT_INVALID, "not an .npz file as numpy.savez writes, or truncated");
    zip_error_t cause;
    zip_error_init_with_code(&cause, code);
    error_set(error, "%s", zip_error_strerror(&cause));
    zip_error_fini(&cause);
    return code == ZIP_ER_OPEN || code == ZIP_ER_READ ? QRT_IO : QRT_INVALID;
}

/* Checks the sizes that the archive claims, before any memory is allocated for them. */
static qrt_status check_sizes(zip_t *archive, const char *path, size_t count, qrt_error *error)
{
    if (count > NPZ_MAX_ARRAYS)
        return FAIL(error, QRT_UNSUPPORTED, "has more than %d arrays", NPZ_MAX_ARRAYS);
    uint64_t total = 0;
    for (size_t i = 0; i < count; i++) {
        zip_stat_t entry;
        if (zip_stat_index(archive, i, 0, &entry) != 0)
            return FAIL(error, QRT_INVALID, "%s", zip_strerror(archive));
        if (entry.size > NPZ_MAX_BYTES - total)
            return FAIL(error, QRT_UNSUPPORTED, "its arrays exceed the limit of %" PRIu64 " GiB",
                        NPZ_MAX_BYTES >> GIB_SHIFT);
        total += entry.size;
    }
    struct stat file;
    if (stat(path, &file) == 0 && total / MAX_DEFLATE_RATIO > (uint64_t)file.st_size)
        return FAIL(error, QRT_INVALID, "claims more data than a file of its size can hold");
    return QRT_OK;
}

static qrt_status extract(zip_t *archive, const zip_stat_t *entry, uint8_t *content,
                          qrt_error *error)
{
    zip_file_t *file = zip_fopen_index(archive, entry->index, 0);
    if (!file)
        return FAIL(error, QRT_INVALID, "%s", zip_strerror(archive));
    /* libzip compares the checksum only when a read finds the end. */
    uint8_t beyond = 0;
    bool whole = zip_fread(file, content, entry->size) == (zip_int64_t)entry->size &&
                 zip_fread(file, &beyond, 1) == 0;
    if (!whole)
        error_set(error, "its data is damaged (%s)",
                  zip_error_code_zip(zip_file_get_error(file)) ? zip_file_strerror(file)
                                                               : "wrong length");
    zip_fclose(file);
    return whole ? QRT_OK : QRT_INVALID;
}

static qrt_status read_array(arena *a, zip_t *archive, size_t index, named_tensor *array,
                             qrt_error *error)
{
    zip_stat_t entry;
    if (zip_stat_index(archive, index, 0, &entry) != 0)
        return FAIL(error, QRT_INVALID, "%s", zip_strerror(archive));
    size_t suffix = path_has_suffix(entry.name, SUFFIX) ? strlen(SUFFIX) : 0;
    array->name = arena_text(a, entry.name, strlen(entry.name) - suffix);
    uint8_t *content = ARENA_NEW(a, uint8_t, entry.size);
    qrt_status status = extract(archive, &entry, content, error);
    if (status == QRT_OK)
        status = npy_parse(a, content, entry.size, &array->tensor, error);
    return status == QRT_OK ? QRT_OK : FAIL_AT(error, status, "array \"%s\"", array->name);
}

static qrt_status read_archive(arena *a, arena *scratch, const char *path, named_tensor **arrays,
                               size_t *count, qrt_error *error)
{
    zip_t **archive = archive_slot(scratch);
    TRY(open_archive(path, archive, error));
    *count = (size_t)zip_get_num_entries(*archive, 0);
    TRY(check_sizes(*archive, path, *count, error));
    *arrays = ARENA_NEW(a, named_tensor, *count);
    map seen = {0};
    for (size_t i = 0; i < *count; i++) {
        named_tensor *array = &(*arrays)[i];
        TRY(read_array(a, *archive, i, array, error));
        if (map_get(&seen, array->name, strlen(array->name)))
            return FAIL(error, QRT_INVALID, "two arrays are named \"%s\"", array->name);
        map_put(scratch, &seen, array->name, strlen(array->name), array);
    }
    return QRT_OK;
}

qrt_status npz_read(arena *a, const char *path, named_tensor **arrays, size_t *count,
                    qrt_error *error)
{
    arena *scratch = arena_create(a);
    qrt_status status = read_archive(a, scratch, path, arrays, count, error);
    arena_destroy(scratch);
    return status == QRT_OK ? QRT_OK : FAIL_AT(error, status, "%s", path);
}

/* ---- Writing: the archive is made in memory, and then copied to an output file ---- */

typedef struct write_job {
    arena *arena;
    const char *path;
    const named_tensor *arrays;
    size_t count;
} write_job;

static void free_source(void *source)
{
    zip_source_free(source);
}

static bool add_array(arena *a, zip_t *archive, const named_tensor *array)
{
    tensor t = array->tensor;
    if (t.type == QRT_BF16)
        tensor_to_f32(a, &t);
    bytes header = npy_header(a, &t);
    const char *name = arena_printf(a, "%s" SUFFIX, array->name);
    zip_buffer_fragment_t parts[] = {{(uint8_t *)header.data, header.size},
                                     {t.data, tensor_bytes(&t)}};
    zip_source_t *source = zip_source_buffer_fragment(archive, parts, COUNT_OF(parts), 0);
    zip_int64_t index = source ? zip_file_add(archive, name, source, ZIP_FL_ENC_UTF_8) : -1;
    if (index < 0) {
        zip_source_free(source);
        return false;
    }
    return zip_set_file_compression(archive, index, ZIP_CM_STORE, 0) == 0 &&
           zip_file_set_dostime(archive, index, 0, FIRST_DOS_DATE, 0) == 0;
}

static qrt_status fill_archive(const write_job *job, zip_source_t *memory, qrt_error *error)
{
    zip_t **archive = archive_slot(job->arena);
    *archive = zip_open_from_source(memory, ZIP_TRUNCATE, NULL);
    if (!*archive)
        out_of_memory();
    zip_source_keep(memory);
    for (size_t i = 0; i < job->count; i++)
        if (!add_array(job->arena, *archive, &job->arrays[i]))
            return FAIL(error, QRT_INVALID, "%s: array \"%s\": %s", job->path, job->arrays[i].name,
                        zip_strerror(*archive));
    if (zip_close(*archive) != 0)
        return FAIL(error, QRT_IO, "%s: %s", job->path, zip_strerror(*archive));
    *archive = NULL;
    return QRT_OK;
}

static qrt_status write_archive(void *context, qrt_error *error)
{
    write_job *job = context;
    job->arena = arena_create(NULL);
    zip_source_t *memory = zip_source_buffer_create(NULL, 0, 0, NULL);
    if (!memory)
        out_of_memory();
    arena_defer(job->arena, free_source, memory);
    TRY(fill_archive(job, memory, error));

    output_file *file = NULL;
    TRY(output_file_open(job->arena, job->path, &file, error));
    uint8_t *part = ARENA_NEW(job->arena, uint8_t, COPY_BYTES);
    zip_int64_t size = zip_source_open(memory);
    while (size >= 0 && (size = zip_source_read(memory, part, COPY_BYTES)) > 0)
        fwrite(part, 1, size, file->stream);
    if (size < 0)
        return FAIL(error, QRT_IO, "%s: %s", job->path,
                    zip_error_strerror(zip_source_error(memory)));
    return output_file_commit(file, error);
}

qrt_status npz_write(const char *path, const named_tensor *arrays, size_t count, qrt_error *error)
{
    if (count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no arrays to write", path);
    write_job job = {.path = path, .arrays = arrays, .count = count};
    qrt_status status = guarded(write_archive, &job, error);
    arena_destroy(job.arena);
    return status;
}
