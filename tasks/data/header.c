#include "tasks/data/header.h"

#include "core/base/order.h"
#include "tasks/data/contents.h"
#include "tasks/metrics/labels.h"

#include <ctype.h>
#include <strings.h>

/* The header is looked for in this many rows that are not empty, and this much text. */
#define MAX_HEADER_ROWS 20
#define MAX_HEADER_BYTES ((size_t)256 << 10)

/* The first row is compared with this many others. */
#define COMPARED_ROWS 50

enum { MAX_NAME_BYTES = 40, MAX_NAME_WORDS = 4 };

#define SEPARATORS "\t,;|"

static record_source split_by(record_source source, char separator)
{
    source.separator = separator;
    source.quoting = separator == '\t' ? QUOTES_PLAIN : QUOTES_CSV;
    return source;
}

/* ---- By the shape of the rows ---- */

typedef struct shape {
    size_t width;
    size_t rows, fitting; /* below the first row, and how many of those are as wide */

    /* Of the first row. */
    bool has_cells;    /* several that are filled, or one after pandas' unnamed index */
    bool all_short;    /* each cell could be a name */
    bool has_number;   /* some cell is one */
    bool counts_up;    /* 0, 1, 2: pandas' names for columns that have none */
    bool recurs;       /* some cell comes again in its column, as a label would */
    bool tops_numbers; /* some cell is no number, though those below it are */
    bool is_spaced;    /* a space follows a separator, as in prose */
} shape;

static bool is_number(const char *cell)
{
    return label_number(span_of(cell), &(double){0});
}

/* How R, pandas and spreadsheets write a number that is not known. */
static bool is_missing_number(const char *cell)
{
    static const char *const marks[] = {"NA", "N/A", "#N/A", "NaN", "null", "None", "?", "-"};
    for (size_t i = 0; i < COUNT_OF(marks); i++)
        if (strcasecmp(cell, marks[i]) == 0)
            return true;
    return false;
}

static bool could_be_name(const char *cell)
{
    const span name = span_trim(span_of(cell));
    size_t words = 1;
    for (size_t i = 0; i < name.size; i++)
        words += name.data[i] == ' ';
    return name.size <= MAX_NAME_BYTES && words <= MAX_NAME_WORDS &&
           (name.size == 0 || !strchr(".!", name.data[name.size - 1]));
}

static shape shape_of_first(arena *scratch, const record *row)
{
    const char *const *cells = row->cells.items;
    const size_t index = row->width > 1 && !*cells[0];
    span rest = row->start.text, line;
    span_line(&rest, &line);
    shape s = {.width = row->width,
               .has_cells = row->filled > 1 || (index && row->start.separator != '\t'),
               .all_short = true,
               .counts_up = true,
               .is_spaced = memmem(line.data, line.size, (char[]){row->start.separator, ' '}, 2)};
    for (size_t i = index; i < row->width; i++) {
        s.all_short &= could_be_name(cells[i]);
        s.has_number |= is_number(cells[i]);
        s.counts_up = s.counts_up && strcmp(cells[i], arena_printf(scratch, "%zu", i - index)) == 0;
    }
    return s;
}

static shape shape_of(arena *scratch, record_source source)
{
    record_reader *reader = records_open(scratch, source);
    const record *row;
    if (records_next(reader, &row, NULL) != QRT_OK || row->filled == 0)
        return (shape){0};
    shape s = shape_of_first(scratch, row);
    const column_names top = column_names_copy(scratch, (column_names){row->cells.items, s.width});
    size_t *numbers = ARENA_NEW(scratch, size_t, s.width);
    size_t *filled = ARENA_NEW(scratch, size_t, s.width);
    while (s.rows < COMPARED_ROWS) {
        const bool readable = records_next(reader, &row, NULL) == QRT_OK;
        s.rows += !readable || row->filled > 0;
        if (!readable || row->filled == 0)
            break;
        if (!record_fits(row, s.width))
            continue;
        s.fitting++;
        for (size_t i = 0; i < s.width; i++) {
            const char *cell = row->cells.items[i];
            numbers[i] += is_number(cell);
            filled[i] += *cell != '\0';
            s.recurs |= *cell && strcmp(cell, top.items[i]) == 0;
        }
    }
    for (size_t i = 0; i < s.width; i++)
        s.tops_numbers |= numbers[i] > 0 && numbers[i] == filled[i] && !is_number(top.items[i]) &&
                          !is_missing_number(top.items[i]) && (i == 0 || *top.items[i]);
    return s;
}

row_kind first_row_kind(arena *scratch, record_source source)
{
    const shape s = shape_of(scratch, source);
    if (s.rows > 0 && (s.counts_up || (s.all_short && s.tops_numbers)))
        return ROW_IS_HEADER;
    if (s.rows == 0 || s.has_number || s.recurs)
        return ROW_IS_SAMPLE;
    return s.all_short || s.tops_numbers ? ROW_IS_EITHER : ROW_IS_SAMPLE;
}

static bool most_rows_fit(shape s)
{
    return 2 * s.fitting > s.rows;
}

/* Prose seldom has a tab on most lines. It may well have a comma on each, but then a space too. */
static bool is_regular(arena *scratch, record_source source)
{
    const shape s = shape_of(scratch, source);
    const bool all_fit = s.fitting == s.rows;
    if (!s.has_cells || !most_rows_fit(s))
        return false;
    if (s.all_short && s.tops_numbers)
        return true;
    if (source.separator == '\t')
        return all_fit || s.all_short;
    return !s.is_spaced && (s.all_short || (all_fit && s.rows > 1));
}

/* Tabs that only indent a line do not count. */
static bool most_lines_have_tabs(span text)
{
    size_t lines = 0, tabbed = 0;
    for (span line; lines < COMPARED_ROWS && span_line(&text, &line);) {
        line = span_trim(line);
        lines += line.size > 0;
        tabbed += memchr(line.data, '\t', line.size) != NULL;
    }
    return tabbed > 1 && 2 * tabbed > lines;
}

/* ---- A single column ---- */

/* Starts with a letter, and has no punctuation but underscores and no white space but spaces. */
static bool is_bare(span cell)
{
    for (size_t i = 0; i < cell.size; i++) {
        const unsigned char byte = (unsigned char)cell.data[i];
        if (!isalpha(byte) && byte < 0x80 && (i == 0 || !(isdigit(byte) || strchr("_ ", byte))))
            return false;
    }
    return cell.size > 0;
}

static bool is_lone_word(span cell)
{
    return is_bare(cell) && !is_running_text(cell);
}

static bool names_texts(const char *cell)
{
    const char *last = strrchr(cell, ' ');
    return could_be_name(cell) && is_bare(span_of(cell)) &&
           (is_lone_word(span_of(cell)) ||
            (last && (column_is_text(last + 1) || strcasecmp(last + 1, "feedback") == 0)));
}

bool heads_lone_column(arena *scratch, record_source source)
{
    record_reader *reader = records_open(scratch, source);
    const record *row;
    if (records_next(reader, &row, NULL) != QRT_OK || row->width != 1 ||
        !names_texts(*row->cells.items) || column_is_metadata(*row->cells.items))
        return false;
    size_t texts = 0;
    for (size_t i = 0; i < COMPARED_ROWS; i++) {
        if (records_next(reader, &row, NULL) != QRT_OK || row->filled == 0)
            break;
        if (names_texts(*row->cells.items))
            return false;
        texts += is_running_text(span_of(*row->cells.items));
    }
    return texts > 1;
}

static bool is_word_list(span text)
{
    for (span line; span_line(&text, &line);)
        if (span_trim(line).size > 0 && !is_lone_word(span_trim(line)))
            return false;
    return true;
}

/* "review" heads a column, unless it is only the first in a list of words. */
static bool is_text_header(const char *line, span below, const data_options *options)
{
    span name = span_trim(span_of(line));
    if (name.size > 2 && name.data[0] == '"' && name.data[name.size - 1] == '"')
        name = span_slice(name, 1, name.size - 1);
    return (could_be_name(line) && column_is_surely_text(line, options)) ||
           (is_bare(name) && column_is_text(line) && !is_word_list(below));
}

/* ---- By known names ---- */

/* Whether `row` starts columns, so that a lone cell above it is a title, even if that is "Reviews".
 * With no known name to show it, only tabs count, since prose has commas. */
static bool starts_columns(arena *scratch, const record *row, size_t recognised)
{
    return row->filled > 1 && (recognised > 0 || row->start.separator == '\t') &&
           most_rows_fit(shape_of(scratch, row->start));
}

/* The first of the rows with the most known column names. A single known name may be chance, so
 * such a row counts only if the rows above it are sparse enough to be a title. In a single column
 * all rows are as sparse, and the name must follow a gap or be one that no sample would be. */
static header best_header(arena *scratch, record_source source, const data_options *options)
{
    header best = {.start = source};
    size_t widest_above = 0, line_above = 0;
    bool may_be_title = false;
    record_reader *reader = records_open(scratch, source);
    const record *row;
    for (size_t above = 0; above < (options->no_header ? 1 : MAX_HEADER_ROWS); above++) {
        if (records_next(reader, &row, NULL) != QRT_OK || row->filled == 0)
            break;
        const column_names names = {row->cells.items, row->width};
        const size_t recognised = options->no_header ? 0 : columns_recognised(names, options);
        const bool stands_out =
            row->start.line > line_above + 1 || column_is_surely_text(*names.items, options);
        const bool plausible =
            recognised > 1 || widest_above < row->filled || (widest_above <= 1 && stands_out);
        if (above == 0 || (recognised > best.recognised && plausible) ||
            (may_be_title && widest_above == 1 && recognised == best.recognised &&
             starts_columns(scratch, row, recognised))) {
            best = (header){row->start, recognised, row->width, above};
            may_be_title = row->width == 1 && !column_is_surely_text(*names.items, options);
        }
        widest_above = greatest_size(widest_above, row->filled);
        line_above = row->start.line;
    }
    return best;
}

static header header_for(arena *scratch, record_source source, char separator,
                         const data_options *options)
{
    const char *end = source.text.data + source.text.size;
    source.text.size = least_size(source.text.size, MAX_HEADER_BYTES);
    header h = best_header(scratch, split_by(source, separator), options);
    h.start.text.size = (size_t)(end - h.start.text.data);
    return h;
}

/* ---- Both ---- */

header header_find(arena *scratch, record_source source, const data_options *options)
{
    header best = header_for(scratch, source, source.separator, options);
    for (const char *separator = SEPARATORS; *separator; separator++) {
        header h = header_for(scratch, source, *separator, options);
        bool splits = best.width == 1 && h.width > 1 &&
                      (best.recognised == 0 ||
                       (h.recognised == best.recognised && h.rows_above > best.rows_above));
        if (h.recognised > best.recognised ||
            (splits && (!options->no_header || is_regular(scratch, h.start))))
            best = h;
    }
    return best;
}

/* A single column under a name such as "text": CSV, if its commas are quoted. */
static char single_column_separator(arena *scratch, record_source source,
                                    const data_options *options)
{
    span rest = source.text, line;
    if (!span_line(&rest, &line) || line.size > MAX_NAME_BYTES || span_trim(rest).size == 0)
        return '\0';
    const char *name = arena_text(scratch, line.data, line.size);
    if (!is_text_header(name, rest, options))
        return '\0';
    record_reader *reader = records_open(scratch, split_by(source, ','));
    for (const record *row; records_next(reader, &row, NULL) == QRT_OK && row->cells.count <= 1;)
        if (row->filled == 0)
            return ',';
    return '\t';
}

char table_separator(arena *scratch, span text, const data_options *options)
{
    const record_source source = {.path = "", .text = text, .line = 1, .separator = '\t'};
    const header h = header_find(scratch, source, options);
    /* Known names further down may be a line of prose, unless columns follow them. */
    const bool has_header =
        h.rows_above == 0
            ? h.recognised > 1 || (h.recognised == 1 && h.width > 1 && h.start.separator == '\t')
            : h.recognised > 1 && most_rows_fit(shape_of(scratch, h.start));
    /* Parallel text keeps every line, whatever words it has. */
    if (!options->labels && has_header)
        return h.start.separator;
    for (const char *separator = SEPARATORS; *separator; separator++)
        if (is_regular(scratch, split_by(source, *separator)))
            return *separator;
    if (most_lines_have_tabs(text))
        return '\t';
    return options->labels ? '\0' : single_column_separator(scratch, source, options);
}
