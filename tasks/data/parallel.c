#include "tasks/data/formats.h"

#include "core/base/file.h"

typedef struct line_file {
    const char *path, *encoding;
    char *text;
    LIST(uint32_t) offsets;
    size_t filled; /* lines up to the last that is not empty */
} line_file;

static qrt_status read_lines(arena *a, line_file *file, qrt_error *error)
{
    size_t size;
    TRY(file_read_encoded(a, file->path, file->encoding, MAX_DATA_BYTES, &file->text, &size,
                          error));
    span rest = {file->text, size};
    for (span line; span_line(&rest, &line);) {
        size_t offset = (size_t)(line.data - file->text);
        file->text[offset + line.size] = '\0';
        LIST_PUSH(a, file->offsets, (uint32_t)offset);
        if (span_trim(line).size > 0)
            file->filled = file->offsets.count;
    }
    return QRT_OK;
}

static qrt_status check_count(const line_file *file, const dataset *data, qrt_error *error)
{
    if (file->filled <= data->count && data->count <= file->offsets.count)
        return QRT_OK;
    size_t lines = file->offsets.count;
    return FAIL(error, QRT_INVALID,
                "%s has %zu line%s, but %s gives %zu sample%s; each sample needs one line, and "
                "empty lines count",
                file->path, lines, lines == 1 ? "" : "s", data->path, data->count,
                data->count == 1 ? "" : "s");
}

static qrt_status read_in_step(arena *a, line_file file, const dataset *data, const char **text,
                               const uint32_t **offsets, qrt_error *error)
{
    TRY(read_lines(a, &file, error));
    *text = file.text;
    *offsets = file.offsets.items;
    return check_count(&file, data, error);
}

qrt_status parallel_lines_read(arena *a, const char *path, const dataset *data, const char **text,
                               const uint32_t **offsets, qrt_error *error)
{
    return read_in_step(a, (line_file){.path = path}, data, text, offsets, error);
}

qrt_status parallel_label_lines_read(arena *a, const char *path, const dataset *data,
                                     const char **text, const uint32_t **offsets, qrt_error *error)
{
    return read_in_step(a, (line_file){path, .encoding = data->encoding}, data, text, offsets,
                        error);
}

qrt_status parallel_labels_read(arena *a, const char *path, dataset *data, qrt_error *error)
{
    line_file file = {path, .encoding = data->encoding};
    TRY(read_lines(a, &file, error));
    size_t count = data->count;
    while (count > file.offsets.count && !span_trim(span_of(dataset_text(data, count - 1))).size)
        count--;
    if (count == file.offsets.count)
        data->count = count;
    data->label_text = file.text;
    data->label_offsets = file.offsets.items;
    data->parallel = true;
    return check_count(&file, data, error);
}
