#include "tasks/data/formats.h"

#include "tasks/data/header.h"
#include "tasks/data/label_names.h"
#include "tasks/data/taken_columns.h"

/* ---- Quotes between tabs ---- */

typedef struct survey {
    bool regular;     /* every row can be read, and is as wide as the first */
    bool inner_quote; /* some cell holds a quote, or a row is just "" */
} survey;

static survey survey_rows(arena *scratch, record_source source, quoting how, size_t width)
{
    survey s = {0};
    source.quoting = how;
    record_reader *reader = records_open(scratch, source);
    const record *row;
    while (records_next_any(reader, &row, NULL) == QRT_OK) {
        s.regular = row->cells.count == 0;
        if (s.regular || (row->filled > 0 && !record_fits(row, width)))
            break;
        s.inner_quote |= row->filled == 0 && *row->start.text.data == '"';
        for (size_t i = 0; i < row->width; i++)
            s.inner_quote = s.inner_quote || strchr(row->cells.items[i], '"');
    }
    return s;
}

/* In GLUE's TSV files quotes are text, but spreadsheets and pandas quote TSV as they do CSV. CSV
 * quoting is assumed only if the whole file obeys it and something shows that it is deliberate: a
 * quoted header, a doubled quote, an empty row in quotes, or a quoted tab or line end. */
static quoting tab_quoting(arena *scratch, record_source source, size_t width)
{
    if (!memchr(source.text.data, '"', source.text.size))
        return QUOTES_PLAIN;
    survey quoted = survey_rows(scratch, source, QUOTES_STRICT, width);
    if (!quoted.regular)
        return QUOTES_PLAIN;
    bool shown = *source.text.data == '"' || quoted.inner_quote ||
                 !survey_rows(scratch, source, QUOTES_PLAIN, width).regular;
    return shown ? QUOTES_STRICT : QUOTES_PLAIN;
}

/* ---- Rows ---- */

typedef struct layout {
    column_names names;
    size_t chosen[ROW_CELLS];
    bool has_header;
} layout;

static const char *cell_at(const void *row, size_t column, const char *name)
{
    (void)name;
    return ((const record *)row)->cells.items[column];
}

static qrt_status add_row(row_store *store, const layout *l, const record *row, qrt_error *error)
{
    const size_t width = l->names.count;
    if (!record_fits(row, width)) {
        bool extra = row->width > width;
        bool may_quote = extra && row->start.quoting == QUOTES_CSV;
        return FAIL(error, QRT_INVALID, "%s:%zu: expected %zu column%s like the %s, found %zu%s",
                    store->path, row->start.line, width, width == 1 ? "" : "s",
                    l->has_header ? "header" : "first row", extra ? row->width : row->cells.count,
                    may_quote ? "; text with the separator in it needs quotes" : "");
    }
    if (!store->columns) {
        store->columns =
            columns_note(store->arena, l->names, row->cells.items, l->chosen, store->options);
        store->label_names = label_names_open(store->arena, l->names, l->chosen);
    }
    span cells[ROW_CELLS] = {0};
    for (column_role role = 0; role < ROW_CELLS; role++)
        if (l->chosen[role] != NO_COLUMN)
            cells[role] = span_of(row->cells.items[l->chosen[role]]);
    label_names_add(store->label_names, cells[COLUMN_LABEL], cell_at, row);
    contents_add(&store->columns->contents, cells, cell_at, row);
    rows_add(store, cells, row->start.line);
    return QRT_OK;
}

/* A row of empty cells is a sample with a missing text, as it is a row to pandas. But it has no
 * label to score, and nothing to calibrate on. */
static qrt_status take_row(row_store *store, const layout *l, const record *row, qrt_error *error)
{
    const data_options *options = store->options;
    const bool keeps_empty = !options->labelled && (!options->is_pool || options->labels);
    if (row->filled == 0 && record_is_blank(row))
        rows_skip(&store->blank_line, row->start.line);
    else if (row->filled == 0 && !(keeps_empty && record_fits(row, l->names.count)))
        rows_skip(&store->empty_row, row->start.line);
    else
        return add_row(store, l, row, error);
    return QRT_OK;
}

/* With no header, a single column is the text, and several are named by their numbers. */
static column_names numbered_names(arena *a, size_t count)
{
    const char **names = ARENA_NEW(a, const char *, count);
    for (size_t i = 0; i < count; i++)
        names[i] = count == 1 ? "text" : arena_printf(a, "%zu", i + 1);
    return (column_names){names, count};
}

static qrt_status choose_layout(arena *scratch, const data_options *options, const header *h,
                                const record *first, layout *l, qrt_error *error)
{
    const column_names cells = {first->cells.items, first->width};
    row_kind kind = options->no_header ? ROW_IS_SAMPLE : ROW_IS_HEADER;
    data_options own = *options;
    if (!options->no_header && cells.count == 1 && heads_lone_column(scratch, h->start))
        own.text_column = options->text_column || options->labels_only ? options->text_column : "1";
    else if (!options->no_header && h->recognised == 0 && columns_numbered(options))
        kind = first_row_kind(scratch, h->start);
    if (kind == ROW_IS_EITHER)
        return FAIL(error, QRT_INVALID,
                    "%s may be a header or a sample; give the columns by name, or add {no_header}",
                    quoted_list(scratch, cells.items, cells.count));
    l->has_header = kind == ROW_IS_HEADER;
    l->names =
        l->has_header ? column_names_copy(scratch, cells) : numbered_names(scratch, cells.count);
    TRY(columns_choose(scratch, l->names, &own, l->chosen, error));
    columns_choose_id(l->names, l->chosen);
    return QRT_OK;
}

qrt_status table_read(arena *scratch, row_store *store, span text, char separator, qrt_error *error)
{
    record_source source = {.path = store->path, .text = text, .line = 1, .separator = separator};
    header h = header_find(scratch, source, store->options);
    if (h.start.separator == '\t')
        h.start.quoting = tab_quoting(scratch, h.start, h.width);

    record_reader *reader = records_open(scratch, h.start);
    const record *row;
    TRY(records_next(reader, &row, error));
    if (row->filled == 0)
        return QRT_OK;
    layout l;
    qrt_status status = choose_layout(scratch, store->options, &h, row, &l, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s:%zu", store->path, row->start.line);
    if (l.has_header && h.rows_above > 0)
        log_warning("%s:%zu: this line is the header, so what is above it is left out", store->path,
                    row->start.line);
    else if (l.has_header && h.recognised == 0 && !store->options->quiet)
        log_choice("%s:%zu: taking this line as the header; {no_header} makes it a sample",
                   store->path, row->start.line);

    if (!l.has_header) {
        /* Missing texts may come before the first one that is there. */
        h.start.text = text;
        h.start.line = 1;
        reader = records_open(scratch, h.start);
    }
    TRY(records_next_any(reader, &row, error));
    while (row->cells.count > 0) {
        TRY(take_row(store, &l, row, error));
        if (rows_full(store))
            break;
        TRY(records_next_any(reader, &row, error));
    }
    return QRT_OK;
}
