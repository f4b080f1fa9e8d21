#include "cli/print.h"

#include "cli/progress.h"

#include <errno.h>
#include <float.h>
#include <math.h>
#include <utf8proc.h>

#define REPLACEMENT_CHARACTER "\xEF\xBF\xBD"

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

json_t *text_json(arena *a, const char *text)
{
    if (!text)
        return json_null();
    char *valid = ARENA_NEW(a, char, strlen(text) * strlen(REPLACEMENT_CHARACTER) + 1);
    for (char *end = valid; *text;) {
        utf8proc_int32_t code;
        const utf8proc_ssize_t length = utf8proc_iterate((const uint8_t *)text, -1, &code);
        end = length > 0 ? mempcpy(end, text, length) : stpcpy(end, REPLACEMENT_CHARACTER);
        text += length > 0 ? length : 1;
    }
    return json_string(valid);
}

json_t *number_json(double number)
{
    return isfinite(number) ? json_real(number) : json_null();
}

json_t *count_json(size_t count)
{
    return json_integer((json_int_t)count);
}

json_t *put(json_t *object, const char *key, json_t *item)
{
    if (json_object_set_new(object, key, item) != 0)
        out_of_memory();
    return item;
}

json_t *append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) != 0)
        out_of_memory();
    return item;
}

void print_json(const json_t *json)
{
    progress_erase();
    if (json_dumpf(json, stdout, JSON_REAL_PRECISION(FLT_DECIMAL_DIG)) != 0 && !ferror(stdout))
        out_of_memory();
    putchar('\n');
}
