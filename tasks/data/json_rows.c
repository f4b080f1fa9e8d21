#include "tasks/data/formats.h"

#include "tasks/data/columns.h"
#include "tasks/data/json_cursor.h"

#include <stdio.h>
#include <strings.h>

typedef struct row_reader {
    arena *scratch;
    row_store *store;
    json_cursor *cursor;
    json_t *object; /* of the current row */
    const char *keys[COLUMN_ROLES];
    char_list label, words;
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

/* Chooses the keys from the first object. They then apply to every row. */
static qrt_status choose_keys(row_reader *r, qrt_error *error)
{
    const data_options *options = r->store->options;
    r->store->has_translations =
        !options->text_column && json_is_object(json_object_get(r->object, "translation"));
    LIST(const char *) keys = {0};
    const char *key;
    json_t *member;
    json_object_foreach (cells_of(r), key, member)
        LIST_PUSH(r->scratch, keys, key);
    size_t chosen[COLUMN_ROLES];
    column_names names = {keys.items, keys.count};
    TRY(r->store->has_translations ? languages_choose(r->scratch, names, options, chosen, error)
                                   : columns_choose(r->scratch, names, options, chosen, error));
    for (column_role role = 0; role < COLUMN_ROLES; role++)
        if (chosen[role] < keys.count)
            r->keys[role] = arena_printf(r->scratch, "%s", keys.items[chosen[role]]);
    return QRT_OK;
}

static void append(row_reader *r, const char *text)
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
        append(r, number);
    else if (json_is_boolean(json))
        append(r, json_is_true(json) ? "true" : "false");
    else if (is_text(json))
        append(r, json_string_value(json));
    else
        return false;
    return true;
}

/* Each answer is a string or, as in SQuAD's own files, {"text": ...}. */
static bool append_answers(row_reader *r, const json_t *list)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const json_t *item = json_array_get(list, i);
        append(r, i ? ANSWER_SEPARATOR : "");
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
    append(r, "[");
    for (size_t i = 0; i < json_array_size(json); i++) {
        append(r, i ? "," : "");
        if (!append_label(r, json_array_get(json, i)))
            return false;
    }
    append(r, "]");
    return true;
}

/* Data sets for token classification list a text's words. */
static bool join_words(row_reader *r, const json_t *list)
{
    r->words.count = 0;
    for (size_t i = 0; i < json_array_size(list); i++) {
        if (!is_text(json_array_get(list, i)))
            return false;
        chars_append(r->scratch, &r->words, span_of(i ? " " : ""));
        chars_append(r->scratch, &r->words, span_of(json_string_value(json_array_get(list, i))));
    }
    return true;
}

static qrt_status read_cell(row_reader *r, column_role role, span *cell, qrt_error *error)
{
    const char *key = r->keys[role];
    const json_t *json = json_object_get(cells_of(r), key);
    if (!json)
        return FAIL(error, QRT_INVALID, "the key \"%s\" is missing, though the first row has it",
                    key);
    if (role == COLUMN_LABEL && !r->store->has_translations) {
        if (!format_label(r, key, json))
            return FAIL(error, QRT_INVALID, "\"%s\" must be a number, text or a list of them", key);
        *cell = r->label.count ? (span){r->label.items, r->label.count} : span_of("");
    } else if (role == COLUMN_TEXT && json_is_array(json) &&
               (strcasecmp(key, "tokens") == 0 || strcasecmp(key, "words") == 0)) {
        if (!join_words(r, json))
            return FAIL(error, QRT_INVALID, "\"%s\" must be a list of texts", key);
        *cell = r->words.count ? (span){r->words.items, r->words.count} : span_of("");
    } else {
        return json_text_cell(cells_of(r), key, cell, error);
    }
    return QRT_OK;
}

/* The object took `room` bytes of the file. */
static qrt_status add_row(row_reader *r, size_t room, size_t number, qrt_error *error)
{
    if (!json_is_object(r->object))
        return FAIL(error, QRT_INVALID, "expected an object, such as {\"text\": \"...\"}");
    if (r->store->rows.count == 0)
        TRY(choose_keys(r, error));
    span cells[COLUMN_ROLES] = {0};
    size_t size = 0;
    for (column_role role = 0; role < COLUMN_ROLES; role++) {
        if (r->keys[role])
            TRY(read_cell(r, role, &cells[role], error));
        size += cells[role].size + 1;
    }
    /* Only a number with an exponent can be longer as a label than it was in the file. */
    if (size > room)
        return FAIL(error, QRT_INVALID, "write the label without an exponent");
    rows_add(r->store, cells, number);
    return QRT_OK;
}

static qrt_status read_row(row_reader *r, qrt_error *error)
{
    row_store *store = r->store;
    const char *start = json_cursor_rest(r->cursor);
    size_t number = store->is_list ? store->rows.count + 1 : json_cursor_line(r->cursor);
    TRY(json_cursor_value(r->cursor, &r->object, error));
    qrt_status status = add_row(r, (size_t)(json_cursor_rest(r->cursor) - start), number, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s",
                       row_place(r->scratch, store->path, store->is_list, number));
    return QRT_OK;
}

qrt_status json_rows_read(arena *scratch, row_store *store, span text, qrt_error *error)
{
    row_reader r = {
        .scratch = scratch, .store = store, .cursor = json_cursor_open(scratch, store->path, text)};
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
