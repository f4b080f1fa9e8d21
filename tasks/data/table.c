#include "tasks/data/formats.h"

#include "tasks/data/columns.h"
#include "tasks/data/records.h"

/* The header is looked for in this many rows that are not empty, and this much text. */
#define MAX_HEADER_ROWS 20
#define MAX_HEADER_BYTES ((size_t)256 << 10)

#define SEPARATORS "\t,;|"

/* ---- The header and the separator ---- */

typedef struct header {
    record_source start;
    size_t recognised, width;
    size_t rows_above;
} header;

static column_names names_of(const record *row)
{
    return (column_names){row->cells.items, row->width};
}

/* The first of the rows with the most known column names. A single known name may be chance, so
 * such a row counts only if the rows above it are sparse enough to be a title. */
static header best_header(arena *scratch, record_source source, const data_options *options)
{
    header best = {.start = source};
    size_t widest_above = 0;
    record_reader *reader = records_open(scratch, source);
    const record *row;
    for (size_t above = 0; above < MAX_HEADER_ROWS; above++) {
        if (records_next(reader, &row, NULL) != QRT_OK || row->filled == 0)
            break;
        size_t recognised = columns_recognised(names_of(row), options);
        bool plausible = recognised > 1 || widest_above <= 1 || widest_above < row->filled;
        if (above == 0 || (recognised > best.recognised && plausible))
            best = (header){row->start, recognised, row->width, above};
        if (row->filled > widest_above)
            widest_above = row->filled;
    }
    return best;
}

static header header_for(arena *scratch, record_source source, char separator,
                         const data_options *options)
{
    const char *end = source.text.data + source.text.size;
    source.separator = separator;
    source.quoting = separator == '\t' ? QUOTES_PLAIN : QUOTES_CSV;
    if (source.text.size > MAX_HEADER_BYTES)
        source.text.size = MAX_HEADER_BYTES;
    header h = best_header(scratch, source, options);
    h.start.text.size = (size_t)(end - h.start.text.data);
    return h;
}

/* Keeps the source's separator, unless another finds more known names or it splits no columns. */
static header find_header(arena *scratch, record_source source, const data_options *options)
{
    header best = header_for(scratch, source, source.separator, options);
    for (const char *separator = SEPARATORS; *separator; separator++) {
        header h = header_for(scratch, source, *separator, options);
        bool splits = best.recognised == 0 && best.width == 1 && h.width > 1;
        if (h.recognised > best.recognised || splits)
            best = h;
    }
    return best;
}

bool looks_like_table(arena *scratch, span text, const data_options *options)
{
    record_source source = {.path = "", .text = text, .line = 1, .separator = '\t'};
    header h = find_header(scratch, source, options);
    bool tabs_first = h.start.separator == '\t' && h.rows_above == 0;
    return h.recognised > 1 || (h.recognised == 1 && h.width > 1 && tabs_first);
}

/* ---- Quotes between tabs ---- */

typedef struct survey {
    bool regular;     /* every row can be read, and is as wide as the first */
    bool inner_quote; /* some cell holds a quote */
} survey;

static bool fits(const record *row, size_t width)
{
    return row->cells.count >= width && row->width <= width;
}

static survey survey_rows(arena *scratch, record_source source, quoting how, size_t width)
{
    survey s = {0};
    source.quoting = how;
    record_reader *reader = records_open(scratch, source);
    const record *row;
    while (records_next(reader, &row, NULL) == QRT_OK) {
        s.regular = row->filled == 0;
        if (s.regular || !fits(row, width))
            break;
        for (size_t i = 0; i < row->width; i++)
            s.inner_quote = s.inner_quote || strchr(row->cells.items[i], '"');
    }
    return s;
}

/* In GLUE's TSV files quotes are text, but spreadsheets and pandas quote TSV as they do CSV. CSV
 * quoting is assumed only if the whole file obeys it and something shows that it is deliberate: a
 * quoted header, a doubled quote, or a quoted tab or line end. */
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
    size_t width;
    size_t chosen[COLUMN_ROLES];
    bool has_header;
} layout;

static qrt_status add_row(row_store *store, const layout *l, const record *row, qrt_error *error)
{
    if (!fits(row, l->width)) {
        bool extra = row->width > l->width;
        bool may_quote = extra && row->start.quoting == QUOTES_CSV;
        return FAIL(error, QRT_INVALID, "%s:%zu: expected %zu column%s like the %s, found %zu%s",
                    store->path, row->start.line, l->width, l->width == 1 ? "" : "s",
                    l->has_header ? "header" : "first row", extra ? row->width : row->cells.count,
                    may_quote ? "; text with the separator in it needs quotes" : "");
    }
    span cells[COLUMN_ROLES] = {0};
    for (column_role role = 0; role < COLUMN_ROLES; role++)
        if (l->chosen[role] != NO_COLUMN)
            cells[role] = span_of(row->cells.items[l->chosen[role]]);
    rows_add(store, cells, row->start.line);
    return QRT_OK;
}

qrt_status table_read(arena *scratch, row_store *store, span text, char separator, qrt_error *error)
{
    record_source source = {.path = store->path, .text = text, .line = 1, .separator = separator};
    header h = find_header(scratch, source, store->options);
    if (h.start.separator == '\t')
        h.start.quoting = tab_quoting(scratch, h.start, h.width);

    record_reader *reader = records_open(scratch, h.start);
    const record *row;
    TRY(records_next(reader, &row, error));
    if (row->filled == 0)
        return QRT_OK;
    layout l = {.width = row->width};
    l.has_header = h.recognised > 0 || !columns_numbered(store->options);
    qrt_status status = columns_choose(scratch, names_of(row), store->options, l.chosen, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s:%zu", store->path, row->start.line);
    if (h.rows_above > 0)
        log_warning("%s:%zu: this line is the header, so what is above it is left out", store->path,
                    row->start.line);
    /* With labels no warning is needed: a header's cell would be refused as a label. */
    if (!l.has_header && !store->options->labelled)
        log_warning("%s:%zu: this line counts as a sample; if it is a header, give the columns by "
                    "name",
                    store->path, row->start.line);

    if (l.has_header)
        TRY(records_next(reader, &row, error));
    while (row->filled > 0) {
        TRY(add_row(store, &l, row, error));
        if (rows_full(store))
            break;
        TRY(records_next(reader, &row, error));
    }
    return QRT_OK;
}
