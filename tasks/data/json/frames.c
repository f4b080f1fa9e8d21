/* The other ways in which pandas' to_json and Python programs write a table. Each is rewritten as a
 * list of objects, with every value copied as it is spelled. An index that says more than the
 * rows' positions becomes their last member, "id".
 *
 *   columns  {"text": {"0": "a"}}, or {"text": ["a"]}     index   {"0": {"text": "a"}}
 *   split    {"columns": ["text"], "data": [["a"]]}       values  [["a"]]
 *   table    {"schema": {}, "data": [{"text": "a"}]}      series  {"0": "a"}, or ["a"]           */
#include "tasks/data/formats.h"

#include "core/base/json_spans.h"
#include "tasks/data/columns.h"
#include "tasks/data/json/cursor.h"

#include <ctype.h>
#include <stdio.h>

/* A member of an object, or an item of a list, which has an empty key. Keys keep their quotes. */
typedef struct part {
    span key, value;
} part;

typedef LIST(part) part_list;

typedef struct rewriter {
    arena *scratch;
    const row_store *store;
    char_list list; /* in the store's arena */
    size_t rows;
    span index; /* the rest of the object whose keys are the ids, or of their list; or empty */
    bool index_is_keyed;
    qrt_error *error;
} rewriter;

static bool starts(span value, const char *marks)
{
    return value.size > 0 && strchr(marks, *value.data);
}

static bool equals(span left, span right)
{
    return left.size == right.size && memcmp(left.data, right.data, left.size) == 0;
}

static span after(span whole, span piece)
{
    return span_trim(span_slice(whole, (size_t)(piece.data - whole.data) + piece.size, whole.size));
}

/* Takes the next part from `rest`, which starts at an opening bracket or a comma. The syntax is not
 * checked here. */
static bool next_part(span *rest, bool keyed, part *p)
{
    *p = (part){span_of(""), span_of("")};
    for (span *piece = keyed ? &p->key : &p->value; piece;
         piece = piece == &p->key ? &p->value : NULL) {
        if (!starts(*rest, "{[,:"))
            return false;
        const span inner = span_trim(span_slice(*rest, 1, rest->size));
        if (inner.size == 0 || starts(inner, "]}"))
            return false;
        *piece = json_first_value(inner);
        *rest = after(*rest, *piece);
    }
    return true;
}

static part_list parts_of(arena *a, span container)
{
    part_list parts = {0};
    const bool keyed = starts(container, "{");
    for (part p; next_part(&container, keyed, &p);)
        LIST_PUSH(a, parts, p);
    return parts;
}

static part first_part(span container)
{
    part p;
    next_part(&container, starts(container, "{"), &p);
    return p;
}

static span value_of(const part_list *parts, const char *quoted_key)
{
    for (size_t i = 0; i < parts->count; i++)
        if (equals(parts->items[i].key, span_of(quoted_key)))
            return parts->items[i].value;
    return span_of("");
}

/* ---- Telling them apart ---- */

typedef enum layout { OBJECTS, COLUMNS, INDEX, SPLIT, VALUES, TABLE, SERIES } layout;

static bool all_start(const part_list *parts, const char *marks)
{
    for (size_t i = 0; i < parts->count; i++)
        if (!starts(parts->items[i].value, marks))
            return false;
    return true;
}

static bool is_row_number(span key)
{
    return key.size > 2 && isdigit((unsigned char)key.data[1]) &&
           isdigit((unsigned char)key.data[key.size - 2]);
}

static bool has_known_key(const rewriter *r, const part_list *parts)
{
    for (size_t i = 0; i < parts->count; i++) {
        /* Quotes are punctuation, which is ignored in names. */
        const char *name =
            arena_text(r->scratch, parts->items[i].key.data, parts->items[i].key.size);
        if (columns_recognised((column_names){&name, 1}, r->store->options))
            return true;
    }
    return false;
}

static bool lists_texts(span value)
{
    return starts(value, "[") && starts(first_part(value).value, "\"");
}

/* One row of JSON Lines may also hold nothing but lists or objects: a text's words, or a text for
 * each language. A column of the same name has row numbers for its keys. */
static bool is_one_row(const part_list *top)
{
    const part language = first_part(value_of(top, "\"translation\""));
    return lists_texts(value_of(top, "\"tokens\"")) || lists_texts(value_of(top, "\"words\"")) ||
           (starts(language.key, "\"") && !is_row_number(language.key) &&
            starts(language.value, "\""));
}

static layout layout_of_object(const rewriter *r, const part_list *top)
{
    if (top->count == 0 || is_one_row(top))
        return OBJECTS;
    const span data = value_of(top, "\"data\"");
    const bool named = has_known_key(r, top);
    if (starts(data, "[") && starts(value_of(top, "\"columns\""), "["))
        return SPLIT;
    if (starts(data, "[") && !named)
        return TABLE;
    if (all_start(top, "["))
        return COLUMNS;
    const bool numbered = is_row_number(top->items->key);
    const bool has_text_key = named || r->store->options->text_column;
    if (!all_start(top, "{"))
        return numbered && !has_text_key && all_start(top, "\"nN") ? SERIES : OBJECTS;
    const part_list inner = parts_of(r->scratch, top->items->value);
    if (inner.count == 0 || is_row_number(inner.items->key) || named)
        return COLUMNS;
    return numbered || has_known_key(r, &inner) ? INDEX : COLUMNS;
}

/* ---- The index ---- */

/* Takes the next label of an index: an object's key, or a list's item. */
static bool next_label(span *rest, bool keyed, span *label)
{
    part p;
    const bool more = next_part(rest, keyed, &p);
    *label = keyed ? p.key : p.value;
    return more;
}

static bool counts_from_zero(span index)
{
    const bool keyed = starts(index, "{");
    span label;
    for (size_t i = 0; next_label(&index, keyed, &label); i++) {
        char number[32];
        snprintf(number, sizeof number, keyed ? "\"%zu\"" : "%zu", i);
        if (!equals(label, span_of(number)))
            return false;
    }
    return true;
}

static bool has_id(arena *scratch, span names)
{
    const bool keyed = starts(names, "{");
    for (span name; next_label(&names, keyed, &name);)
        if (column_is_id(arena_text(scratch, name.data, name.size)))
            return true;
    return false;
}

/* Empty if the rows have ids of their own, or if there is no index but 0, 1, 2. */
static span index_of(arena *scratch, layout how, span whole, const part_list *top)
{
    const span none = span_of("");
    if (top->count == 0)
        return none;
    const bool is_split = how == SPLIT || how == TABLE;
    const span first = top->items->value;
    const span index = is_split ? value_of(top, "\"index\"") : how == COLUMNS ? first : whole;
    const span names = how == SPLIT     ? value_of(top, "\"columns\"")
                       : how == TABLE   ? first_part(value_of(top, "\"data\"")).value
                       : how == COLUMNS ? whole
                                        : first;
    const bool is_useful =
        starts(index, is_split ? "[" : "{") && !has_id(scratch, names) && !counts_from_zero(index);
    return is_useful ? index : none;
}

/* ---- Rewriting ---- */

static void write_text(rewriter *r, span text)
{
    chars_append(r->store->arena, &r->list, text);
}

static qrt_status start_row(rewriter *r)
{
    write_text(r, span_of(r->rows++ ? "," : ""));
    if (r->list.count <= MAX_DATA_BYTES)
        return QRT_OK;
    return FAIL(r->error, QRT_UNSUPPORTED,
                "%s: as one object for each row, it is larger than the limit of %zu MiB",
                r->store->path, MAX_DATA_BYTES >> 20);
}

static void write_member(rewriter *r, size_t column, span key, span value)
{
    const span quote = span_of(starts(key, "\"") ? "" : "\""); /* split keeps numeric names so */
    const span pieces[] = {span_of(column ? "," : "{"), quote, key, quote, span_of(":"), value};
    for (size_t i = 0; i < COUNT_OF(pieces); i++)
        write_text(r, pieces[i]);
}

static void end_row(rewriter *r, bool is_empty)
{
    span id;
    if (next_label(&r->index, r->index_is_keyed, &id)) {
        write_text(r, span_of(is_empty ? "\"id\":" : ",\"id\":"));
        write_text(r, id);
    }
    write_text(r, span_of("}"));
}

/* Each part of `rows` is an object, or a text of its own. */
static qrt_status write_objects(rewriter *r, span rows)
{
    const bool keyed = starts(rows, "{");
    for (part row; next_part(&rows, keyed, &row);) {
        TRY(start_row(r));
        const bool is_object = starts(row.value, "{");
        if (is_object)
            write_text(r, span_slice(row.value, 0, row.value.size - 1));
        else
            write_member(r, 0, span_of("text"), row.value);
        end_row(r, is_object && span_trim(span_slice(row.value, 1, row.value.size)).size == 1);
    }
    return QRT_OK;
}

/* Each part of `rows` is a list of cells. Without `names`, the columns are numbered from 1. */
static qrt_status write_lists(rewriter *r, span rows, part_list names)
{
    const size_t width =
        names.count ? names.count : parts_of(r->scratch, first_part(rows).value).count;
    while (names.count < width)
        LIST_PUSH(r->scratch, names,
                  (part){.value = span_of(arena_printf(r->scratch, "%zu", names.count + 1))});
    for (part row; next_part(&rows, false, &row);) {
        TRY(start_row(r));
        const bool is_list = starts(row.value, "[");
        size_t count = 0;
        for (part cell; is_list && next_part(&row.value, false, &cell); count++)
            if (count < width)
                write_member(r, count, names.items[count].value, cell.value);
        if (count != width || width == 0)
            return FAIL(r->error, QRT_INVALID,
                        "%s: item %zu: expected a list of %zu values, found %zu", r->store->path,
                        r->rows, width, count);
        end_row(r, false);
    }
    return QRT_OK;
}

/* Reads all the columns in step, and uses up their values. */
static qrt_status write_columns(rewriter *r, part_list columns)
{
    const bool keyed = starts(columns.items->value, "{");
    for (;;) {
        part first, cell;
        const bool more = next_part(&columns.items->value, keyed, &first);
        if (more) {
            TRY(start_row(r));
            write_member(r, 0, columns.items->key, first.value);
        }
        for (size_t i = 1; i < columns.count; i++) {
            const span name = columns.items[i].key;
            if (next_part(&columns.items[i].value, keyed, &cell) != more ||
                !equals(cell.key, first.key))
                return FAIL(r->error, QRT_INVALID,
                            "%s: item %zu: the column %s does not have the same rows as the first",
                            r->store->path, r->rows + !more,
                            span_quoted(span_slice(name, 1, name.size - 1)).text);
            if (more)
                write_member(r, i, name, cell.value);
        }
        if (!more)
            return QRT_OK;
        end_row(r, false);
    }
}

/* Parses only what lies `depth` levels down, so that the tree in memory stays small. */
static qrt_status check_syntax(json_cursor *c, int depth, qrt_error *error)
{
    const char mark = json_cursor_peek(c);
    if (depth == 0 || (mark != '{' && mark != '['))
        return json_cursor_value(c, &(json_t *){NULL}, error);
    for (size_t i = 0;; i++) {
        bool more = false;
        const char *key = NULL;
        TRY(mark == '[' ? json_cursor_item(c, i, &more, error)
                        : json_cursor_member(c, i, &key, error));
        if (!more && !key)
            return QRT_OK;
        TRY(check_syntax(c, depth - 1, error));
    }
}

qrt_status json_frame_as_list(arena *scratch, row_store *store, span *text, qrt_error *error)
{
    const span whole = span_trim(*text);
    rewriter r = {.scratch = scratch, .store = store, .error = error};
    part_list top = {0};
    layout how = OBJECTS;
    if (starts(whole, "[")) {
        const span first = first_part(whole).value;
        how = starts(first, "[") ? VALUES : starts(first, "\"nN") ? SERIES : OBJECTS;
    } else if (starts(whole, "{") && json_first_value(whole).size == whole.size) {
        top = parts_of(scratch, whole);
        how = layout_of_object(&r, &top);
    }
    if (how == OBJECTS)
        return QRT_OK;
    json_cursor *cursor = json_cursor_open(scratch, store->path, *text);
    TRY(check_syntax(cursor, 2, error));
    TRY(json_cursor_end(cursor, error));

    const span rows = how == SPLIT || how == TABLE ? value_of(&top, "\"data\"") : whole;
    r.index = index_of(scratch, how, whole, &top);
    r.index_is_keyed = starts(r.index, "{");
    write_text(&r, span_of("["));
    if (how == COLUMNS)
        TRY(write_columns(&r, top));
    else if (how == SPLIT || how == VALUES)
        TRY(write_lists(&r, rows, parts_of(scratch, value_of(&top, "\"columns\""))));
    else
        TRY(write_objects(&r, rows));
    write_text(&r, span_of("]"));
    store->buffer = r.list.items;
    *text = (span){r.list.items, r.list.count};
    return QRT_OK;
}
