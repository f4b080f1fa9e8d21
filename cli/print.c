#include "cli/print.h"

#include <errno.h>

qrt_status flush_results(qrt_error *error)
{
    if (fflush(stdout) != 0)
        return FAIL(error, QRT_IO, "cannot write to standard output: %s", strerror(errno));
    return ferror(stdout) ? FAIL(error, QRT_IO, "cannot write to standard output") : QRT_OK;
}

void table_add(table *t, const char *const *row)
{
    for (size_t column = 0; t->layout[column]; column++)
        LIST_PUSH(t->arena, t->cells, row[column]);
}

void table_print(const table *t)
{
    const size_t columns = strlen(t->layout);
    int *widths = ARENA_NEW(t->arena, int, columns);
    for (size_t i = 0; i < t->cells.count; i++) {
        const int width = (int)strlen(t->cells.items[i]);
        if (width > widths[i % columns])
            widths[i % columns] = width;
    }
    progress_erase();
    for (size_t i = 0; i < t->cells.count; i++) {
        const size_t column = i % columns;
        const bool last = column == columns - 1;
        const int left_width = last ? 0 : -widths[column];
        printf("%*s%s", t->layout[column] == 'r' ? widths[column] : left_width, t->cells.items[i],
               last ? "\n" : "  ");
    }
}

void print_json(const json_t *json)
{
    progress_erase();
    if (json_dumpf(json, stdout, REPORT_FORMAT) != 0 && !ferror(stdout))
        out_of_memory();
    putchar('\n');
}

void print_json_with(const json_t *object, const char *key, const char *text)
{
    if (!text) {
        print_json(object);
        return;
    }
    putchar('{');
    if (json_dumpf(object, stdout, REPORT_FORMAT | JSON_EMBED) != 0 && !ferror(stdout))
        out_of_memory();
    printf(", \"%s\": %s}\n", key, text);
}
