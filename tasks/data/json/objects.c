#include "tasks/data/formats.h"

#include "core/base/json_spans.h"
#include "core/base/report.h"
#include "tasks/data/json/cursor.h"
#include "tasks/data/label_names.h"
#include "tasks/data/taken_columns.h"

#include <stdio.h>
#include <strings.h>

/* A key that the first row lacks is looked for in this many rows. */
#define SEARCHED_ROWS 100

typedef struct row_reader {
    arena *scratch;
    row_store *store;
    span text; /* all the rows; intact only until the first is stored */
    json_cursor *cursor;
    json_t *object;   /* of the current row */
    span source;      /* its text */
    size_t last_line; /* on which it ends */
    const char *keys[ROW_CELLS];
    char_list id, label, texts[COLUMN_LABEL];
} row_reader;

static bool take_mark(span *text, char mark)
{
    *text = span_trim(*text);
    bool found = text->size > 0 && *text->data == mark;
    *text = span_slice(*text, found, text->size);
    return found;
}

bool looks_like_json_object(span text)
{
    return take_mark(&text, '{') && take_mark(&text, '"');
}

bool looks_like_json_rows(span text)
{
    take_mark(&text, '[');
    return looks_like_json_object(text);
}

/* The object whose members are the cells. */
static json_t *cells_of(const row_reader *r)
{
    return r->store->has_translations ? json_object_get(r->object, "translation") : r->object;
}

static column_names keys_of(arena *a, json_t *object)
{
    LIST(const char *) keys = {0};
    const char *key;
    json_t *member;
    json_object_foreach (object, key, member)
        LIST_PUSH(a, keys, arena_printf(a, "%s", key));
    return (column_names){keys.items, keys.count};
}

/* The keys of the first rows together. A fault in a row is reported when that row is read. */
static column_names keys_of_first_rows(const row_reader *r)
{
    json_cursor *cursor = json_cursor_open(r->scratch, r->store->path, r->text);
    json_t *all = json_keep(r->scratch, json_object());
    for (size_t i = 0; i < SEARCHED_ROWS; i++) {
        bool more = json_cursor_peek(cursor);
        json_t *object;
        if ((r->store->is_list && json_cursor_item(cursor, i, &more, NULL) != QRT_OK) || !more ||
            json_cursor_value(cursor, &object, NULL) != QRT_OK)
            break;
        const column_names keys = keys_of(r->scratch, object);
        for (size_t k = 0; k < keys.count; k++)
            put(all, keys.items[k], json_null());
    }
    return keys_of(r->scratch, all);
}

/* The current row as a table would hold it, as far as that shows which members are text. */
static const char *const *sample_cells(const row_reader *r, column_names keys)
{
    const char **cells = ARENA_NEW(r->scratch, const char *, keys.count);
    for (size_t i = 0; i < keys.count; i++) {
        const json_t *json = json_object_get(r->object, keys.items[i]);
        json = json_is_array(json) ? json_array_get(json, 0) : json;
        cells[i] = json_is_string(json) ? json_string_value(json) : json_is_null(json) ? "" : "0";
    }
    return cells;
}

/* Chooses the keys from the first object, if it has all that are needed. They apply to every row.
 */
static qrt_status choose_keys(row_reader *r, qrt_error *error)
{
    row_store *store = r->store;
    const data_options *options = store->options;
    store->has_translations =
        !options->text_column && json_is_object(json_object_get(r->object, "translation"));
    column_names keys = keys_of(r->scratch, r->object);
    size_t chosen[ROW_CELLS] = {NO_COLUMN, NO_COLUMN, NO_COLUMN};
    if (store->has_translations) {
        const column_names languages = keys_of(r->scratch, cells_of(r));
        size_t sides[COLUMN_ROLES];
        TRY(languages_choose(r->scratch, languages, options, sides, error));
        for (column_role role = 0; role < COLUMN_ROLES; role++)
            r->keys[role] = sides[role] < languages.count ? languages.items[sides[role]] : NULL;
    } else if (keys_choose(r->scratch, keys, options, chosen, NULL) != QRT_OK) {
        keys = keys_of_first_rows(r);
        TRY(keys_choose(r->scratch, keys, options, chosen, error));
    }
    columns_choose_id(keys, chosen);
    for (column_role role = 0; role < ROW_CELLS; role++)
        if (chosen[role] < keys.count)
            r->keys[role] = keys.items[chosen[role]];
    if (!store->has_translations)
        store->columns = columns_note(store->arena, keys, sample_cells(r, keys), chosen, options);
    store->label_names = label_names_open(store->arena, keys, chosen);
    return QRT_OK;
}

static void append_to_label(row_reader *r, const char *text)
{
    chars_append(r->scratch, &r->label, span_of(text));
}

static bool is_text(const json_t *json)
{
    return json_is_string(json) && strlen(json_string_value(json)) == json_string_length(json);
}

qrt_status json_text_cell(const json_t *object, const char *key, span *cell, qrt_error *error)
{
    const json_t *json = json_object_get(object, key);
    if (!is_text(json))
        return FAIL(error, QRT_INVALID, "\"%s\" must be text%s", key,
                    json_is_string(json) ? " without \\u0000" : "");
    *cell = span_of(json_string_value(json));
    return QRT_OK;
}

static bool append_label(row_reader *r, const json_t *json)
{
    char number[32];
    snprintf(number, sizeof number, "%.15g", json_number_value(json));
    if (json_is_number(json))
        append_to_label(r, number);
    else if (json_is_boolean(json))
        append_to_label(r, json_is_true(json) ? "true" : "false");
    else if (is_text(json))
        append_to_label(r, json_string_value(json));
    else
        return false;
    return true;
}

/* Each answer is a string or, as in SQuAD's own files, {"text": ...}. */
static bool append_answers(row_reader *r, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        append_to_label(r, i ? ANSWER_SEPARATOR : "");
        if (!append_label(r, json_is_object(item) ? json_object_get(item, "text") : item))
            return false;
    }
    return true;
}

static bool lists_answers(const char *key, const json_t *list)
{
    const json_t *first = json_array_get(list, 0);
    return json_is_array(list) &&
           (strcasecmp(key, "answers") == 0 || strcasecmp(key, "answer") == 0) &&
           (!first || json_is_string(first) || json_is_object(first));
}

/* Formats a label, or a list of labels, as a table's cell would hold it. Hugging Face's data sets
 * give a question's answers as {"text": [...]}. */
static bool format_label(row_reader *r, const char *key, const json_t *json)
{
    r->label.count = 0;
    if (json_is_array(json_object_get(json, "text")))
        return append_answers(r, json_object_get(json, "text"));
    if (lists_answers(key, json))
        return append_answers(r, json);
    if (!json_is_array(json))
        return append_label(r, json);
    append_to_label(r, "[");
    for (size_t i = 0; i < json_array_size(json); i++) {
        append_to_label(r, i ? "," : "");
        if (!append_label(r, json_array_get(json, i)))
            return false;
    }
    append_to_label(r, "]");
    return true;
}

static void append_text(arena *a, char_list *text, const json_t *string)
{
    span rest = {json_string_value(string), json_string_length(string)};
    for (const char *nul; (nul = memchr(rest.data, '\0', rest.size));) {
        const size_t before = (size_t)(nul - rest.data);
        chars_append(a, text, span_slice(rest, 0, before));
        chars_append(a, text, span_of(INNER_NUL));
        rest = span_slice(rest, before + 1, rest.size);
    }
    chars_append(a, text, rest);
}

/* Data sets for token classification list a text's words. */
static bool join_words(arena *a, char_list *text, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!json_is_string(json_array_get(list, i)))
            return false;
        chars_append(a, text, span_of(i ? " " : ""));
        append_text(a, text, json_array_get(list, i));
    }
    return true;
}

/* A missing text, which pandas writes as null, is empty. A number is taken as it is spelled. */
static qrt_status read_text(row_reader *r, column_role role, const json_t *json, span *cell,
                            qrt_error *error)
{
    const char *key = r->keys[role];
    char_list *text = &r->texts[role];
    text->count = 0;
    const span number = json_is_number(json) && !r->store->has_translations
                            ? json_member_text(r->source, key)
                            : (span){0};
    if (json_is_string(json)) {
        append_text(r->scratch, text, json);
    } else if (number.data) {
        chars_append(r->scratch, text, number);
    } else if (role == COLUMN_TEXT && json_is_array(json) &&
               (strcasecmp(key, "tokens") == 0 || strcasecmp(key, "words") == 0)) {
        if (!join_words(r->scratch, text, json))
            return FAIL(error, QRT_INVALID, "\"%s\" must be a list of texts", key);
    } else if (!json_is_null(json)) {
        return FAIL(error, QRT_INVALID, "\"%s\" must be text", key);
    }
    *cell = text->count ? (span){text->items, text->count} : span_of("");
    return QRT_OK;
}

static qrt_status read_cell(row_reader *r, column_role role, span *cell, qrt_error *error)
{
    const char *key = r->keys[role];
    const json_t *json = json_object_get(cells_of(r), key);
    /* To pandas, a key that a row lacks is null. */
    if (!json && role != COLUMN_LABEL && !r->store->has_translations)
        json = json_null();
    if (!json)
        return FAIL(error, QRT_INVALID, "the key \"%s\" is missing, though other rows have it",
                    key);
    if (role != COLUMN_LABEL)
        return read_text(r, role, json, cell, error);
    if (r->store->has_translations)
        return json_text_cell(cells_of(r), key, cell, error);
    if (!format_label(r, key, json))
        return FAIL(error, QRT_INVALID, "\"%s\" must be a number, text or a list of them", key);
    *cell = r->label.count ? (span){r->label.items, r->label.count} : span_of("");
    return QRT_OK;
}

/* A copy of the id's JSON, since the row is stored over its source. Empty if it is missing. */
static span read_id(row_reader *r)
{
    r->id.count = 0;
    chars_append(r->scratch, &r->id, json_member_text(r->source, r->keys[CELL_ID]));
    return r->id.count ? (span){r->id.items, r->id.count} : span_of("");
}

static const char *member_text(const void *object, size_t column, const char *key)
{
    (void)column;
    return json_string_value(json_object_get(object, key));
}

static qrt_status add_row(row_reader *r, size_t number, qrt_error *error)
{
    if (!json_is_object(r->object))
        return FAIL(error, QRT_INVALID, "expected an object, such as {\"text\": \"...\"}");
    if (r->store->rows.count == 0)
        TRY(choose_keys(r, error));
    span cells[ROW_CELLS] = {[CELL_ID] = r->keys[CELL_ID] ? read_id(r) : (span){0}};
    size_t size = r->keys[CELL_ID] ? cells[CELL_ID].size + 1 : 0;
    for (column_role role = 0; role < COLUMN_ROLES; role++) {
        if (r->keys[role])
            TRY(read_cell(r, role, &cells[role], error));
        size += r->keys[role] ? cells[role].size + 1 : 0;
    }
    /* The row is stored over its source. Only "{}" and a label with an exponent can outgrow it. */
    if (size > r->source.size && json_object_size(r->object) == 0)
        return FAIL(error, QRT_INVALID, "the object is empty");
    if (size > r->source.size)
        return FAIL(error, QRT_INVALID, "write the label without an exponent");
    label_names_add(r->store->label_names, cells[COLUMN_LABEL], member_text, r->object);
    if (r->store->columns)
        contents_add(&r->store->columns->contents, cells, member_text, r->object);
    rows_add(r->store, cells, number);
    return QRT_OK;
}

static qrt_status read_row(row_reader *r, qrt_error *error)
{
    row_store *store = r->store;
    const char *start = json_cursor_rest(r->cursor);
    size_t number = store->is_list ? store->rows.count + 1 : json_cursor_line(r->cursor);
    if (!store->is_list && number > r->last_line + 1)
        rows_skip(&store->blank_line, r->last_line + 1);
    TRY(json_cursor_value(r->cursor, &r->object, error));
    r->source = (span){start, (size_t)(json_cursor_rest(r->cursor) - start)};
    r->last_line = json_cursor_line(r->cursor);
    qrt_status status = add_row(r, number, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s",
                       row_place(r->scratch, store->path, store->is_list, number));
    return QRT_OK;
}

qrt_status json_rows_read(arena *scratch, row_store *store, span text, qrt_error *error)
{
    TRY(json_frame_as_list(scratch, store, &text, error));
    store->ids_are_json = true;
    row_reader r = {.scratch = scratch,
                    .store = store,
                    .text = text,
                    .cursor = json_cursor_open(scratch, store->path, text)};
    store->is_list = json_cursor_peek(r.cursor) == '[';
    while (!rows_full(store)) {
        bool more = json_cursor_peek(r.cursor);
        if (store->is_list)
            TRY(json_cursor_item(r.cursor, store->rows.count, &more, error));
        if (!more)
            return json_cursor_end(r.cursor, error);
        TRY(read_row(&r, error));
    }
    return QRT_OK;
}
