#include "tasks/data/contents.h"

#include "core/base/settings.h"

#include <ctype.h>

enum { WATCHED_ROWS = 1000, MAX_WATCHED_COLUMNS = 64, MAX_RIVAL_VALUES = 64 };

/* A column holds next to no text if at most one row in this many has any. */
enum { ROWS_PER_STRAY_TEXT = 10 };

/* In UTF-8, the characters of Chinese, Japanese and Thai start with a byte of 0xE0 or more. */
enum { UNSPACED_LEAD_BYTE = 0xE0, MIN_UNSPACED_CHARACTERS = 2 };

static bool is_letter(unsigned char byte)
{
    return isalpha(byte) || byte >= 0x80;
}

bool is_running_text(span cell)
{
    size_t words = 0, unspaced = 0;
    bool in_word = false;
    for (size_t i = 0; i < cell.size; i++) {
        const unsigned char byte = (unsigned char)cell.data[i];
        words += !in_word && is_letter(byte);
        in_word = is_letter(byte) || (in_word && !isspace(byte));
        unspaced += byte >= UNSPACED_LEAD_BYTE;
        if (words > 1 || unspaced >= MIN_UNSPACED_CHARACTERS)
            return true;
    }
    return false;
}

/* Letters, and no digits as an id has. */
static bool is_word(span cell)
{
    bool has_letter = false;
    for (size_t i = 0; i < cell.size; i++) {
        if (isdigit((unsigned char)cell.data[i]))
            return false;
        has_letter |= is_letter((unsigned char)cell.data[i]);
    }
    return has_letter;
}

column_contents contents_open(arena *a, column_names names, const size_t chosen[ROW_CELLS],
                              const data_options *options)
{
    column_contents c = {.arena = a};
    const bool label_is_unsure = chosen[COLUMN_LABEL] != NO_COLUMN && !options->label_column &&
                                 !column_is_surely_label(names.items[chosen[COLUMN_LABEL]]);
    for (size_t i = 0; i < names.count; i++) {
        const char *name = names.items[i];
        const column_role role = column_role_of(chosen, i);
        const bool is_left = role == ROW_CELLS && c.columns.count < MAX_WATCHED_COLUMNS;
        const bool is_rival =
            is_left && label_is_unsure && (column_is_label(name) || strcasestr(name, "label"));
        if (role < COLUMN_LABEL || is_rival || (is_left && !column_is_metadata(name)))
            LIST_PUSH(a, c.columns,
                      (watched_column){arena_printf(a, "%s", name), i, role, .is_rival = is_rival});
    }
    return c;
}

static bool equals(const char *text, span other)
{
    return strlen(text) == other.size && memcmp(text, other.data, other.size) == 0;
}

static void add_rival_value(arena *a, watched_column *column, span cell, span label)
{
    for (size_t i = 0; i < column->values.count; i++) {
        rival_value *value = &column->values.items[i];
        if (equals(value->text, cell)) {
            value->label_varies |= !equals(value->label, label);
            return;
        }
    }
    column->is_rival = column->values.count < MAX_RIVAL_VALUES;
    LIST_PUSH(a, column->values,
              (rival_value){arena_text(a, cell.data, cell.size),
                            .label = arena_text(a, label.data, label.size)});
}

void contents_add(column_contents *c, const span cells[ROW_CELLS], cell_getter cell_of,
                  const void *row)
{
    if (c->rows == WATCHED_ROWS || c->columns.count < 2)
        return;
    c->rows++;
    for (size_t i = 0; i < c->columns.count; i++) {
        watched_column *column = &c->columns.items[i];
        const bool is_taken = column->role < ROW_CELLS;
        const char *other = is_taken ? NULL : cell_of(row, column->index, column->name);
        const span cell = span_trim(is_taken ? cells[column->role] : span_of(other ? other : ""));
        if (!column->first)
            column->first = arena_text(c->arena, cell.data, cell.size);
        column->varies = column->varies || !equals(column->first, cell);
        column->texts += is_running_text(cell) ||
                         (is_taken && is_word(cell) && column_may_hold_single_words(column->name));
        if (column->is_rival && cell.size > 0)
            add_rival_value(c->arena, column, cell, span_trim(cells[COLUMN_LABEL]));
    }
}

static bool is_constant(const column_contents *c, const watched_column *column)
{
    return c->rows > 1 && !column->varies;
}

/* Of the columns that were left, the one with the most running text, if half of its rows are. */
static const watched_column *best_left(const column_contents *c)
{
    const watched_column *best = NULL;
    for (size_t i = 0; i < c->columns.count; i++) {
        const watched_column *column = &c->columns.items[i];
        if (column->role == ROW_CELLS && !column_is_metadata(column->name) &&
            2 * column->texts >= c->rows && !is_constant(c, column) &&
            (!best || column->texts > best->texts))
            best = column;
    }
    return best;
}

qrt_status contents_check_texts(const column_contents *c, const char *path, qrt_error *error)
{
    const watched_column *other = c->rows > 0 ? best_left(c) : NULL;
    bool is_pair = false;
    for (size_t i = 0; i < c->columns.count; i++)
        is_pair |= c->columns.items[i].role == COLUMN_PAIR;
    for (size_t i = 0; other && i < c->columns.count; i++) {
        const watched_column *taken = &c->columns.items[i];
        const bool lacks_text = taken->texts <= c->rows / ROWS_PER_STRAY_TEXT;
        /* Half of a pair is often constant, as one query is for many passages. */
        if (taken->role == ROW_CELLS || !(lacks_text || (!is_pair && is_constant(c, taken))))
            continue;
        return FAIL(error, QRT_INVALID,
                    "%s: the column %s is named like the text, but %s, and %s holds running text; "
                    "choose with %s",
                    path, span_quoted(span_of(taken->name)).text,
                    lacks_text ? "has few or no sentences" : "is the same in each row",
                    span_quoted(span_of(other->name)).text,
                    is_pair ? OPTION("text_column") " and " OPTION("text_pair_column")
                            : OPTION("text_column"));
    }
    return QRT_OK;
}
