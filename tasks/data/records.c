/* libcsv is fed a line at a time. That gives each row its line number, and lets the room for the
 * cells be made beforehand, since nothing may be allocated inside its callbacks. */
#include "tasks/data/records.h"

#include <csv.h>

/* libcsv grows its cell by this much at a time. */
#define CELL_GROWTH_BYTES ((size_t)1 << 20)

struct record_reader {
    arena *arena;
    struct csv_parser parser;
    record_source rest;
    char_list content; /* the row's cells, each ending in a NUL */
    size_t cell_count;
    bool row_ended;
    record row;
};

static void on_cell(void *cell, size_t size, void *context)
{
    record_reader *r = context;
    if (size > 0)
        memcpy(r->content.items + r->content.count, cell, size);
    r->content.count += size;
    r->content.items[r->content.count++] = '\0';
    r->cell_count++;
}

static void on_row(int terminator, void *context)
{
    (void)terminator;
    ((record_reader *)context)->row_ended = true;
}

static int is_never_space(unsigned char c)
{
    (void)c;
    return 0;
}

static void release_parser(void *parser)
{
    csv_free(parser);
}

record_reader *records_open(arena *a, record_source source)
{
    record_reader *r = ARENA_NEW(a, record_reader, 1);
    r->arena = a;
    r->rest = source;
    csv_init(&r->parser, CSV_STRICT | CSV_REPALL_NL);
    arena_defer(a, release_parser, &r->parser);
    csv_set_blk_size(&r->parser, CELL_GROWTH_BYTES);
    csv_set_delim(&r->parser, (unsigned char)source.separator);
    if (source.quoting == QUOTES_PLAIN)
        csv_set_quote(&r->parser, '\0');
    /* People type a space after a comma, before an opening quote too. */
    if (source.quoting != QUOTES_CSV)
        csv_set_space_func(&r->parser, is_never_space);
    return r;
}

/* libcsv's lenient mode would let a wrongly closed quote swallow the rows that follow, so it is
 * used for one thing only: a quote inside a cell that no quotes enclose. */
static bool feed(record_reader *r, span text)
{
    struct csv_parser *parser = &r->parser;
    for (size_t at = 0;; at++) {
        at += csv_parse(parser, text.data + at, text.size - at, on_cell, on_row, r);
        if (at == text.size)
            return true;
        if (csv_error(parser) != CSV_EPARSE)
            out_of_memory();
        if (parser->quoted || r->rest.quoting == QUOTES_STRICT)
            return false;
        csv_set_opts(parser, CSV_REPALL_NL);
        csv_parse(parser, text.data + at, 1, on_cell, on_row, r);
        csv_set_opts(parser, CSV_STRICT | CSV_REPALL_NL);
    }
}

static qrt_status read_content(record_reader *r, qrt_error *error)
{
    const record_source *start = &r->row.start;
    r->content.count = 0;
    r->cell_count = 0;
    r->row_ended = false;
    span line;
    while (!r->row_ended && span_line(&r->rest.text, &line)) {
        LIST_RESERVE(r->arena, r->content, (size_t)(r->rest.text.data - start->text.data) + 1);
        if (!feed(r, line) || !feed(r, span_of("\n")))
            return FAIL(error, QRT_INVALID,
                        "%s:%zu: text follows the closing quote of a cell; inside quotes, write "
                        "a quote twice",
                        start->path, start->line);
        r->rest.line++;
    }
    if (!r->row_ended)
        return FAIL(error, QRT_INVALID, "%s:%zu: a quote opens a cell and is never closed",
                    start->path, start->line);
    if (r->cell_count > MAX_COLUMNS)
        return FAIL(error, QRT_UNSUPPORTED, "%s:%zu: more than %d columns", start->path,
                    start->line, MAX_COLUMNS);
    return QRT_OK;
}

static void list_cells(record_reader *r)
{
    const char *cell = r->content.items;
    for (size_t i = 0; i < r->cell_count; i++) {
        span content = span_of(cell);
        LIST_PUSH(r->arena, r->row.cells, cell);
        if (span_trim(content).size > 0) {
            r->row.filled++;
            r->row.width = i + 1;
        }
        cell += content.size + 1;
    }
}

qrt_status records_next_any(record_reader *reader, const record **row, qrt_error *error)
{
    record *next = &reader->row;
    *row = next;
    next->filled = next->width = next->cells.count = 0;
    next->start = reader->rest;
    if (reader->rest.text.size == 0)
        return QRT_OK;
    TRY(read_content(reader, error));
    list_cells(reader);
    if (next->cells.count == 0)
        LIST_PUSH(reader->arena, next->cells, "");
    return QRT_OK;
}

bool record_is_blank(const record *row)
{
    span rest = row->start.text, line;
    return row->cells.count == 1 && span_line(&rest, &line) && span_trim(line).size == 0;
}

qrt_status records_next(record_reader *reader, const record **row, qrt_error *error)
{
    do
        TRY(records_next_any(reader, row, error));
    while ((*row)->filled == 0 && (*row)->cells.count > 0);
    return QRT_OK;
}
