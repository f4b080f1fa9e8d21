#include "tasks/data/dataset.h"

#include "core/base/file.h"
#include "core/base/report.h"
#include "tasks/data/arrays.h"
#include "tasks/data/formats.h"
#include "tasks/data/header.h"
#include "tasks/data/images.h"
#include "tasks/image/picture.h"
#include "tasks/metrics/labels.h"

#include <math.h>
#include <strings.h>
#include <sys/stat.h>

static const char *const packed_endings[] = {".gz", ".bz2", ".xz", ".zst", ".zstd"};

/* ---- Text ---- */

static qrt_status read_plain_lines(row_store *store, span text, qrt_error *error)
{
    if (store->options->labelled && span_trim(text).size > 0)
        return FAIL(error, QRT_INVALID,
                    "%s: plain lines have no labels; name their file with {labels}, or use TSV or "
                    "CSV with a header, or JSON Lines",
                    store->path);
    const span content = span_trim(text);
    if (store->options->aligned)
        text.size = content.size ? (size_t)(content.data - text.data) + content.size : 0;
    span cells[ROW_CELLS] = {0};
    for (size_t line = 1; !rows_full(store) && span_line(&text, &cells[COLUMN_TEXT]); line++)
        if (store->keeps_empty_lines || span_trim(cells[COLUMN_TEXT]).size > 0)
            rows_add(store, cells, line);
    return QRT_OK;
}

static qrt_status read_rows(arena *scratch, row_store *store, span text, qrt_error *error)
{
    const char *path = store->path;
    for (size_t i = 0; i < COUNT_OF(packed_endings); i++)
        if (path_has_suffix(path, packed_endings[i]))
            path = arena_text(scratch, path, strlen(path) - strlen(packed_endings[i]));
    const data_options *options = store->options;
    if (path_has_suffix(path, ".tsv"))
        return table_read(scratch, store, text, '\t', error);
    if (path_has_suffix(path, ".csv"))
        return table_read(scratch, store, text, ',', error);
    if (path_has_suffix(path, ".jsonl") || path_has_suffix(path, ".json") ||
        looks_like_json_rows(text))
        return json_rows_read(scratch, store, text, error);
    const bool names_columns =
        options->text_column || options->text_pair_column || options->label_column;
    if (options->no_header && !names_columns)
        return read_plain_lines(store, text, error);
    const char separator = table_separator(scratch, text, options);
    if (names_columns)
        return table_read(scratch, store, text, separator ? separator : '\t', error);
    if (!separator)
        return read_plain_lines(store, text, error);
    const qrt_status status = table_read(scratch, store, text, separator, error);
    if (status != QRT_OK && error && store->rows.count == 0 && !options->labelled)
        error_set(error, "%s. If each whole line is a sample, give {no_header}", error->message);
    return status;
}

static bool is_blank(const char *text)
{
    return text && span_trim(span_of(text)).size == 0;
}

/* Each is a row, and gets its answer; but more often a spreadsheet left it. */
static void warn_of_empty_texts(arena *a, const dataset *data)
{
    size_t blank = 0;
    size_t first = 0;
    for (size_t i = 0; i < data->count; i++)
        if ((is_blank(dataset_text(data, i)) || is_blank(dataset_pair(data, i))) && blank++ == 0)
            first = i;
    if (blank > 0)
        log_warning("%s: the text is empty, and counts as a sample (%zu of %zu rows are like this)",
                    dataset_place(a, data, first), blank, data->count);
}

/* Whether the last row's label is the sum, mean or count of the others, and its text says so. A row
 * with no text may have the word in another column, and counts only with a sum that no label is.
 * "Average" and "mean" are also ordinary reviews, so a mean must be unlike every other label. */
static bool ends_in_total(arena *a, const dataset *data)
{
    static const char *const words[] = {"total", "total:", "totals", "grand total",
                                        "sum",   "mean",   "average"};
    const size_t last = data->count - 1;
    bool is_named = false;
    for (size_t i = 0; i < COUNT_OF(words); i++)
        is_named |= strcasecmp(dataset_text(data, last), words[i]) == 0;
    double total, number, sum = 0, greatest = -INFINITY;
    if ((!is_named && !is_blank(dataset_text(data, last))) ||
        !label_number(span_of(dataset_label(a, data, last)), &total))
        return false;
    bool recurs = false;
    for (size_t i = 0; i < last; i++) {
        if (label_number(span_of(dataset_label(a, data, i)), &number)) {
            sum += number;
            greatest = fmax(greatest, number);
            recurs |= number == total;
        }
    }
    const double rounding = 0.05, count = (double)last;
    const bool is_sum = fabs(total - sum) <= rounding;
    const bool is_mean = fabs(total - sum / count) <= rounding && !recurs;
    return is_named ? is_sum || is_mean || total == count
                    : is_sum && total > greatest && isfinite(greatest);
}

static qrt_status read_text(arena *a, dataset *data, span text, const data_options *options,
                            qrt_error *error)
{
    /* Only all of the samples show whether a file of labels is in step with them. */
    data_options own = *options;
    if (options->labels) {
        own.limit = 0;
        own.labelled = own.labels_only = false;
    }
    row_store store = {.arena = a,
                       .path = data->path,
                       .options = &own,
                       .buffer = (char *)text.data,
                       .keeps_empty_lines = options->labels || options->aligned};
    arena *scratch = arena_create(a);
    qrt_status status = looks_like_squad(text) ? squad_read(scratch, &store, text, data, error)
                                               : read_rows(scratch, &store, text, error);
    arena_destroy(scratch);
    data->text = store.buffer;
    data->rows = store.rows;
    data->count = store.rows.count;
    data->has_pairs = store.has_pairs;
    data->is_list = store.is_list;
    data->parallel = store.has_translations;
    data->columns = store.columns;
    data->label_names = store.label_names;
    data->ids_are_json = store.ids_are_json;
    data->skipped_blank_line = store.blank_line.first;
    data->skipped_empty_row = store.empty_row.first;
    TRY(status);
    if (options->labels)
        TRY(parallel_labels_read(a, options->labels, data, error));
    if (options->limit && data->count > options->limit)
        data->count = options->limit;
    if (!options->labels_only && !options->quiet)
        warn_of_empty_texts(a, data);
    if (!own.labelled || own.labels_only || data->count < 2 || !ends_in_total(a, data))
        return QRT_OK;
    return FAIL(
        error, QRT_INVALID,
        "%s: this row is a total of the others, not a sample; remove it, or give {limit} %zu",
        dataset_place(a, data, data->count - 1), data->count - 1);
}

/* ---- Any ---- */

static bool is_held(const data_options *options, const char *path)
{
    return options->held_path && strcmp(options->held_path, path) == 0;
}

qrt_status dataset_hold_pipe(arena *a, const char *path, data_options *options, qrt_error *error)
{
    struct stat info;
    if (is_held(options, path) || stat(path, &info) != 0 || S_ISREG(info.st_mode) ||
        S_ISDIR(info.st_mode))
        return QRT_OK;
    bytes content;
    TRY(file_read(a, path, MAX_DATA_BYTES, &content, error));
    options->held_path = path;
    options->held = (const char *)content.data;
    options->held_size = content.size;
    return QRT_OK;
}

/* Reading writes over the content, so what is held is copied. */
static qrt_status get_content(arena *a, const char *path, const data_options *options,
                              bytes *content, qrt_error *error)
{
    if (!is_held(options, path))
        return file_read(a, path, MAX_DATA_BYTES, content, error);
    *content = (bytes){(const uint8_t *)arena_text(a, options->held, options->held_size),
                       options->held_size};
    return QRT_OK;
}

static qrt_status read_file(arena *a, dataset *data, const data_options *options, qrt_error *error)
{
    arena *whole = arena_create(a);
    arena *as_read = arena_create(whole);
    bytes content;
    TRY(get_content(as_read, data->path, options, &content, error));
    if (looks_like_idx(content))
        return idx_read(a, content, data, error);
    TRY(refuse_foreign_format(a, data->path, content, error));
    char *text;
    size_t size;
    TRY(text_decode(whole, as_read, data->path, data->encoding, content, &text, &size, error));
    arena *scratch = arena_create(a);
    bool pixels = !options->text_column && looks_like_pixel_table(scratch, (span){text, size});
    arena_destroy(scratch);
    if (!pixels)
        return read_text(a, data, (span){text, size}, options, error);
    qrt_status status = pixel_table_read(a, (span){text, size}, options, data, error);
    arena_destroy(whole);
    return status;
}

static qrt_status finish_images(arena *a, dataset *data, const data_options *options,
                                qrt_error *error)
{
    if (options->labels)
        TRY(image_labels_read(a, options->labels, data, error));
    if (options->labelled && !data->images->labels)
        return FAIL(error, QRT_INVALID, "%s has no labels; give their file with {labels}",
                    data->path);
    if (options->limit && data->count > options->limit)
        data->count = options->limit;
    return QRT_OK;
}

static qrt_status read_folder(arena *a, dataset *data, const data_options *options,
                              qrt_error *error)
{
    folder_files files;
    TRY(folder_files_find(a, data->path, &files, error));
    TRY(files.kind == FILE_NPZ ? array_files_read(a, files.paths, options, data, error)
                               : image_files_read(a, &files, options, data, error));
    if (data->images)
        TRY(finish_images(a, data, options, error));
    if (!options->quiet) /* only now, since a caller may try again with other options */
        folder_files_warn_of_strays(data->path, &files);
    return QRT_OK;
}

qrt_status dataset_read(arena *a, const char *path, const data_options *options, dataset **data,
                        qrt_error *error)
{
    dataset *d = ARENA_NEW(a, dataset, 1);
    d->path = arena_printf(a, "%s", path);
    d->label_map = options->label_map ? arena_printf(a, "%s", options->label_map) : NULL;
    d->encoding = arena_printf(a, "%s", options->encoding ? options->encoding : "");
    d->is_pool = options->is_pool;
    d->quiet = options->quiet;
    const bool is_folder = folder_exists(path);
    if (!is_folder)
        TRY(refuse_foreign_format(a, path, (bytes){0}, error));
    if (is_folder)
        TRY(read_folder(a, d, options, error));
    else if (path_has_suffix(path, ".npz"))
        TRY(array_file_read(a, options, d, error));
    else
        TRY(read_file(a, d, options, error));
    if (d->images && !is_folder)
        TRY(finish_images(a, d, options, error));
    if (d->count == 0)
        return FAIL(error, QRT_INVALID, "%s: there are no samples", path);
    *data = d;
    return QRT_OK;
}

qrt_status dataset_of_text(arena *a, const char *text, const char *pair, dataset **data,
                           qrt_error *error)
{
    const span first = span_of(text), second = span_of(pair ? pair : "");
    if (first.size + second.size > MAX_DATA_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "the text is over %zu MiB", MAX_DATA_BYTES >> 20);
    if (!span_is_utf8(first) || !span_is_utf8(second))
        return FAIL(error, QRT_INVALID, "the text is not valid UTF-8");
    return dataset_of_texts(a, &text, pair ? &pair : NULL, 1, data, error);
}

qrt_status dataset_of_texts(arena *a, const char *const *texts, const char *const *pairs,
                            size_t count, dataset **data, qrt_error *error)
{
    size_t size = 0;
    for (size_t i = 0; i < count; i++) {
        if (!texts[i] || !is_sample_text(texts[i]))
            return FAIL(error, QRT_INVALID, "texts[%zu] is NULL or not valid UTF-8", i);
        if (pairs && (!pairs[i] || !is_sample_text(pairs[i])))
            return FAIL(error, QRT_INVALID, "the pair of texts[%zu] is NULL or not valid UTF-8", i);
        size += strlen(texts[i]) + (pairs ? strlen(pairs[i]) : 0) + COLUMN_ROLES;
    }
    if (size > MAX_DATA_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "the texts are over %zu MiB", MAX_DATA_BYTES >> 20);
    row_store store = {.arena = a, .buffer = ARENA_NEW(a, char, size)};
    for (size_t i = 0; i < count; i++)
        rows_add(&store,
                 (span[ROW_CELLS]){span_of(texts[i]), pairs ? span_of(pairs[i]) : (span){0}}, 0);
    *data = ARENA_NEW(a, dataset, 1);
    **data = (dataset){.path = "the text",
                       .count = count,
                       .text = store.buffer,
                       .rows = store.rows,
                       .has_pairs = store.has_pairs};
    return QRT_OK;
}

dataset *dataset_of_image(arena *a, const char *path)
{
    dataset *data = ARENA_NEW(a, dataset, 1);
    *data = (dataset){
        .path = arena_printf(a, "%s", path), .count = 1, .images = ARENA_NEW(a, image_set, 1)};
    data->images->files = &data->path;
    return data;
}

static qrt_status check_image(const qrt_image *image, const char *name, qrt_error *error)
{
    const size_t height = image->height, width = image->width, channels = image->channels;
    const bool has_extents = height || width || channels;
    if (image->size != sizeof *image)
        return FAIL(error, QRT_INVALID, "%s: its size must be sizeof(qrt_image)", name);
    if (image->path ? !*image->path || image->data || has_extents : !image->data)
        return FAIL(error, QRT_INVALID, "%s needs either a path that is not empty, or data", name);
    if (!has_extents)
        return QRT_OK;
    if (!height || !width || (channels != 1 && channels != 3 && channels != 4))
        return FAIL(error, QRT_INVALID,
                    "%s has shape [%zu,%zu,%zu], but needs some pixels and 1, 3 or 4 channels",
                    name, height, width, channels);
    TRY(picture_check_size(name, (image_size){width, height}, error));
    if (image->data_size != height * width * channels)
        return FAIL(error, QRT_INVALID, "%s has %zu bytes, but its shape [%zu,%zu,%zu] needs %zu",
                    name, image->data_size, height, width, channels, height * width * channels);
    return QRT_OK;
}

qrt_status dataset_of_images(arena *a, const qrt_image *images, size_t count, dataset **data,
                             qrt_error *error)
{
    for (size_t i = 0; i < count; i++)
        TRY(check_image(&images[i], arena_printf(a, "images[%zu]", i), error));
    *data = ARENA_NEW(a, dataset, 1);
    **data = (dataset){.path = "the images", .count = count, .images = ARENA_NEW(a, image_set, 1)};
    (*data)->images->given = images;
    return QRT_OK;
}

dataset *dataset_subset(arena *a, const dataset *data, const size_t *indices, size_t count)
{
    size_t *origins = ARENA_NEW(a, size_t, count);
    for (size_t i = 0; i < count; i++)
        origins[i] = data->origins ? data->origins[indices[i]] : indices[i];
    dataset *subset = arena_copy(a, data, sizeof *data);
    subset->origins = origins;
    subset->count = count;
    return subset;
}

const char *dataset_text(const dataset *data, size_t index)
{
    const bool is_second = data->splits_pairs && (data->origins ? data->origins[index] : index) % 2;
    return row_cell(data, dataset_origin(data, index), is_second ? COLUMN_PAIR : COLUMN_TEXT);
}

const char *dataset_pair(const dataset *data, size_t index)
{
    return data->has_pairs ? row_cell(data, dataset_origin(data, index), COLUMN_PAIR) : NULL;
}

const char *dataset_label(arena *a, const dataset *data, size_t index)
{
    index = dataset_origin(data, index);
    if (data->arrays)
        return array_label(a, data->arrays, index);
    if (data->images)
        return data->images->labels[index];
    if (data->label_text)
        return data->label_text + data->label_offsets[index];
    return row_cell(data, index, COLUMN_LABEL);
}

size_t dataset_line(const dataset *data, size_t index)
{
    index = dataset_origin(data, index);
    if (data->images && data->images->lines)
        return data->images->lines[index];
    return data->text ? row_line(data, index) : 0;
}

const char *dataset_id_json(arena *a, const dataset *data, size_t index)
{
    if (!(data->rows.roles >> CELL_ID & 1))
        return NULL;
    const char *cell = row_cell(data, dataset_origin(data, index), CELL_ID);
    if (!data->ids_are_json)
        return json_text(a, json_keep(a, text_json(a, cell)), JSON_ENCODE_ANY);
    char *json = arena_printf(a, "%s", *cell ? cell : "null");
    for (char *end = json; (end = strpbrk(end, "\r\n"));)
        *end = ' ';
    return json;
}

const char *dataset_file(const dataset *data, size_t index)
{
    index = dataset_origin(data, index);
    if (data->arrays && !data->arrays->is_one_file)
        return array_set_of(data->arrays, index)->path;
    if (data->images && data->images->given)
        return data->images->given[index].path;
    return data->images && data->images->files ? data->images->files[index] : NULL;
}

const char *dataset_place(arena *a, const dataset *data, size_t index)
{
    const image_set *images = data->images;
    if (images && dataset_file(data, index))
        return dataset_file(data, index);
    index = dataset_origin(data, index);
    if (images && images->given)
        return arena_printf(a, "images[%zu]", index);
    if (images && images->lines)
        return arena_printf(a, "%s:%u", data->path, images->lines[index]);
    if (data->arrays)
        return array_place(a, data->arrays, index);
    if (images)
        return arena_printf(a, "%s: sample %zu", data->path, index);
    if (data->ids)
        return arena_printf(a, "%s: question %s", data->path, data->ids[index]);
    size_t line = row_line(data, index);
    if (line == 0 && data->rows.count > 1)
        return arena_printf(a, "texts[%zu]", index);
    return line ? row_place(a, data->path, data->is_list, line) : data->path;
}
