/* Reads rows of comma- or tab-separated values, with libcsv. */
#ifndef QRT_TASKS_RECORDS_H
#define QRT_TASKS_RECORDS_H

#include "core/base/span.h"

/* Four times as many as a spreadsheet has. */
#define MAX_COLUMNS 65536

typedef enum quoting {
    QUOTES_PLAIN, /* quotes are ordinary text */
    QUOTES_CSV,   /* quotes may enclose a cell; inside an unquoted cell they are text */
    QUOTES_STRICT /* like QUOTES_CSV, but a quote in an unquoted cell is an error */
} quoting;

/* Some text to read, from the start of a line. */
typedef struct record_source {
    const char *path;
    span text;
    size_t line;
    char separator;
    quoting quoting;
} record_source;

typedef struct record {
    LIST(const char *) cells; /* none at the end of the text */
    size_t filled;            /* cells with more than white space */
    size_t width;             /* cells up to and including the last filled cell */
    record_source start;      /* reads from this row on */
} record;

typedef struct record_reader record_reader;

record_reader *records_open(arena *a, record_source source);

/* The next row, even if it is empty or a blank line. Otherwise as records_next. */
qrt_status records_next_any(record_reader *reader, const record **row, qrt_error *error);

/* Whether an empty row is only white space, without a separator or quotes. pandas skips those. */
bool record_is_blank(const record *row);

/* The next row that is not empty, valid until the next call. The cells are copies, and the text
 * before the row's end is not read again. */
qrt_status records_next(record_reader *reader, const record **row, qrt_error *error);

#endif
