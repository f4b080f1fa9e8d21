/* The rows of separated values, through libcsv. */
#ifndef QRT_TASKS_RECORDS_H
#define QRT_TASKS_RECORDS_H

#include "core/base/span.h"

/* Four times as many as a spreadsheet has. */
#define MAX_COLUMNS 65536

typedef enum quoting {
    QUOTES_PLAIN, /* they are text */
    QUOTES_CSV, /* they may enclose a cell; within a cell that they do not enclose, they are text */
    QUOTES_STRICT /* likewise, but a cell with a quote must be enclosed */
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
    size_t width;             /* cells up to the last of those */
    record_source start;      /* reads from this row on */
} record;

typedef struct record_reader record_reader;

record_reader *records_open(arena *a, record_source source);

/* The next row that is not empty, valid until the next call. The cells are copies, and the text
 * before the row's end is not read again. */
qrt_status records_next(record_reader *reader, const record **row, qrt_error *error);

#endif
