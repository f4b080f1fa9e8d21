/* A table with a row of pixels for each image. A label column and a header are optional. */
#include "tasks/data/images.h"

#include "tasks/data/columns.h"
#include "tasks/data/records.h"
#include "tasks/metrics/labels.h"

#include <math.h>

/* No table of text has this many numbers in a row, and no image is smaller than 8 by 8. */
enum { MIN_PIXELS = 64, MAX_ROWS_ABOVE = 20, MAX_START_BYTES = 4 << 20 };

typedef struct table_start {
    record_source rows;
    size_t width;
    column_names header; /* the row above, if it is as wide */
} table_start;

typedef struct table_reader {
    arena *arena;
    size_t width, label_column;
    LIST(uint8_t) pixels;
    LIST(const char *) labels;
    LIST(uint32_t) lines;
} table_reader;

/* Counts the numeric cells. Returns 0 if they are too few for an image, or if they count upwards,
 * as pandas' default column names do. */
static size_t count_pixels(const record *row)
{
    size_t numbers = 0;
    size_t counting = 0;
    double number;
    double previous = -1;
    for (size_t i = 0; i < row->width; i++) {
        if (!label_number(span_trim(span_of(row->cells.items[i])), &number))
            continue;
        numbers++;
        counting += number == previous + 1;
        previous = number;
    }
    return numbers >= MIN_PIXELS && counting + 1 < numbers ? numbers : 0;
}

static bool has_text_column(arena *a, column_names header)
{
    size_t chosen[COLUMN_ROLES];
    return header.count > 0 &&
           columns_choose(a, header, &(data_options){0}, chosen, NULL) == QRT_OK;
}

/* The text is a pixel table if some row is all numbers but for a label. The table then starts at
 * the first row with many numbers, so that a damaged first row is not skipped as a title. */
static bool find_rows(arena *a, record_reader *reader, table_start *start)
{
    *start = (table_start){0};
    const record *row;
    for (size_t i = 0; i < MAX_ROWS_ABOVE; i++) {
        if (records_next(reader, &row, NULL) != QRT_OK || row->filled == 0)
            break;
        const size_t pixels = count_pixels(row);
        if (!start->rows.path && pixels == 0)
            start->header = column_names_copy(a, (column_names){row->cells.items, row->width});
        else if (!start->rows.path)
            start->rows = row->start;
        start->width = row->width;
        if (pixels > 0 && pixels + 1 >= row->width)
            return true;
    }
    return false;
}

static bool find_start(arena *a, const char *path, span text, table_start *start)
{
    span first = span_slice(text, 0, text.size < MAX_START_BYTES ? text.size : MAX_START_BYTES);
    for (const char *separator = ",\t;"; *separator; separator++) {
        const record_source source = {path, first, 1, *separator, QUOTES_CSV};
        if (!find_rows(a, records_open(a, source), start))
            continue;
        start->rows.text.size = (size_t)(text.data + text.size - start->rows.text.data);
        if (start->header.count != start->width)
            start->header.count = 0;
        return !has_text_column(a, start->header);
    }
    return false;
}

bool looks_like_pixel_table(arena *scratch, span text)
{
    table_start start;
    return find_start(scratch, "", text, &start);
}

static bool is_square_picture(size_t count)
{
    size_t grey = (size_t)sqrt((double)count);
    size_t coloured = (size_t)sqrt((double)count / 3);
    return grey * grey == count || 3 * coloured * coloured == count;
}

/* In a set like MNIST a corner pixel is the same in every image, whereas the label varies. */
static qrt_status guess_label_column(arena *scratch, const table_start *start, size_t *column,
                                     qrt_error *error)
{
    const size_t ends[] = {0, start->width - 1};
    const char *seen[2] = {0};
    bool varies[2] = {0};
    record_reader *reader = records_open(scratch, start->rows);
    for (const record *row; records_next(reader, &row, NULL) == QRT_OK && row->filled > 0;)
        for (size_t i = 0; i < 2 && row->width == start->width; i++) {
            if (!seen[i])
                seen[i] = arena_printf(scratch, "%s", row->cells.items[ends[i]]);
            varies[i] |= strcmp(seen[i], row->cells.items[ends[i]]) != 0;
        }
    if (varies[0] == varies[1])
        return FAIL(error, QRT_INVALID,
                    "%s: the label may be in the first column or the last; give {label_column} 1 "
                    "or {label_column} %zu",
                    start->rows.path, start->width);
    *column = ends[varies[1]];
    return QRT_OK;
}

static qrt_status choose_label_column(arena *scratch, const table_start *start,
                                      const data_options *options, size_t *column, qrt_error *error)
{
    const data_options wanted = {
        .label_column = options->label_column, .labelled = true, .labels_only = true};
    column_names names = start->header;
    if (names.count == 0) {
        const char **blank = ARENA_NEW(scratch, const char *, start->width);
        for (size_t i = 0; i < start->width; i++)
            blank[i] = "";
        names = (column_names){blank, start->width};
    }
    size_t chosen[COLUMN_ROLES];
    qrt_status status = columns_choose(scratch, names, &wanted, chosen, error);
    *column = status == QRT_OK ? chosen[COLUMN_LABEL] : NO_COLUMN;
    if (status == QRT_OK)
        return QRT_OK;
    if (!options->label_column && is_square_picture(start->width - 1))
        return guess_label_column(scratch, start, column, error);
    bool needed = options->label_column || (options->labelled && !options->labels);
    return needed ? FAIL_AT(error, status, "%s", start->rows.path) : QRT_OK;
}

/* Pixels are read by position, so a header such as pixel10, pixel2 shows that the columns were
 * reordered. The numbering may restart, for the next channel. */
static qrt_status check_order(const table_start *start, qrt_error *error)
{
    const char *const *names = start->header.items;
    for (size_t i = 1; i < start->header.count; i++) {
        const size_t stem = strcspn(names[i], "0123456789");
        double before, number;
        if (strncmp(names[i - 1], names[i], stem) == 0 &&
            label_number(span_of(names[i - 1] + stem), &before) &&
            label_number(span_of(names[i] + stem), &number) && number < before && number >= 2)
            return FAIL(error, QRT_INVALID,
                        "%s: column %zu, %s, follows %s; put the pixels in their order",
                        start->rows.path, i + 1, span_quoted(span_of(names[i])).text,
                        span_quoted(span_of(names[i - 1])).text);
    }
    return QRT_OK;
}

static qrt_status add_row(table_reader *r, const record *row, qrt_error *error)
{
    if (row->width != r->width)
        return FAIL(error, QRT_INVALID, "expected %zu columns like the other rows, found %zu",
                    r->width, row->width);
    for (size_t i = 0; i < row->width; i++) {
        span cell = span_trim(span_of(row->cells.items[i]));
        double pixel;
        if (i == r->label_column)
            LIST_PUSH(r->arena, r->labels, arena_text(r->arena, cell.data, cell.size));
        else if (label_number(cell, &pixel) && pixel >= 0 && pixel <= UINT8_MAX &&
                 pixel == floor(pixel))
            LIST_PUSH(r->arena, r->pixels, (uint8_t)pixel);
        else
            return FAIL(
                error, QRT_INVALID,
                "column %zu has %s, but a pixel is a whole number from 0 to 255; give other "
                "numbers as .npz",
                i + 1, span_quoted(cell).text);
    }
    LIST_PUSH(r->arena, r->lines, (uint32_t)row->start.line);
    return QRT_OK;
}

static qrt_status read_table(arena *scratch, table_reader *r, const char *path, span text,
                             const data_options *options, qrt_error *error)
{
    table_start start;
    if (!find_start(scratch, path, text, &start))
        return FAIL(error, QRT_INVALID, "%s: there are no rows of pixels", path);
    r->width = start.width;
    TRY(check_order(&start, error));
    TRY(choose_label_column(scratch, &start, options, &r->label_column, error));
    record_reader *reader = records_open(scratch, start.rows);
    for (;;) {
        const record *row;
        TRY(records_next(reader, &row, error));
        if (row->filled == 0)
            return QRT_OK;
        qrt_status status = add_row(r, row, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s:%zu", path, row->start.line);
    }
}

qrt_status pixel_table_read(arena *a, span text, const data_options *options, dataset *data,
                            qrt_error *error)
{
    table_reader r = {.arena = a};
    arena *scratch = arena_create(a);
    qrt_status status = read_table(scratch, &r, data->path, text, options, error);
    arena_destroy(scratch);
    data->count = r.lines.count;
    data->images = ARENA_NEW(a, image_set, 1);
    *data->images = (image_set){.pixels = r.pixels.items,
                                .height = 1,
                                .width = r.width - (r.label_column != NO_COLUMN),
                                .channels = 1,
                                .labels = r.labels.items,
                                .lines = r.lines.items};
    return status;
}
