/* Parses the file a paragraph at a time, and writes the rows over the text already parsed. Each
 * context is stored once, however many questions it has. A limit does not stop the reading, since
 * any later question may reveal that the file has unanswerable questions. */
#include "tasks/data/formats.h"

#include "tasks/data/json/cursor.h"
#include "tasks/data/taken_columns.h"

typedef struct squad_reader {
    row_store *store;
    dataset *data;
    LIST(const char *) ids;
    arena *scratch;
    json_cursor *cursor;
    char_list answers;
    bool marks_impossible;  /* some question has the key "is_impossible" */
    const char *unanswered; /* the id of the first question with no answer, or NULL */
} squad_reader;

static bool mentions(span text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

bool looks_like_squad(span text)
{
    return looks_like_json_object(text) && mentions(text, "\"paragraphs\"") &&
           mentions(text, "\"qas\"") && mentions(text, "\"data\"");
}

static qrt_status get_list(const json_t *object, const char *key, const json_t **list,
                           qrt_error *error)
{
    *list = json_object_get(object, key);
    return json_is_array(*list) ? QRT_OK : FAIL(error, QRT_INVALID, "\"%s\" must be a list", key);
}

static qrt_status join_answers(squad_reader *r, const json_t *question, span *label,
                               qrt_error *error)
{
    const json_t *answers = NULL;
    if (!json_is_true(json_object_get(question, "is_impossible"))) {
        TRY(get_list(question, "answers", &answers, error));
        if (json_array_size(answers) == 0 && !r->unanswered)
            r->unanswered = r->ids.items[r->ids.count - 1];
    }
    r->answers.count = 0;
    for (size_t i = 0; i < json_array_size(answers); i++) {
        span answer;
        TRY(json_text_cell(json_array_get(answers, i), "text", &answer, error));
        chars_append(r->scratch, &r->answers, span_of(i ? ANSWER_SEPARATOR : ""));
        chars_append(r->scratch, &r->answers, answer);
    }
    *label = r->answers.count ? (span){r->answers.items, r->answers.count} : span_of("");
    return QRT_OK;
}

static const char *id_of(arena *a, const json_t *question)
{
    const json_t *id = json_object_get(question, "id");
    if (json_is_number(id))
        return arena_printf(a, "%.17g", json_number_value(id));
    return json_is_string(id) ? arena_printf(a, "%s", json_string_value(id)) : NULL;
}

static qrt_status read_question(squad_reader *r, const json_t *question, qrt_error *error)
{
    row_store *store = r->store;
    span cells[ROW_CELLS] = {0};
    const json_t *impossible = json_object_get(question, "is_impossible");
    r->marks_impossible |= impossible != NULL;
    r->data->has_unanswerable |= json_is_true(impossible);
    TRY(json_text_cell(question, "question", &cells[COLUMN_TEXT], error));
    const char *id = id_of(store->arena, question);
    if (!id)
        return FAIL(error, QRT_INVALID, "\"id\" must be text or a number");
    LIST_PUSH(store->arena, r->ids, id);
    if (store->options->labelled)
        TRY(join_answers(r, question, &cells[COLUMN_LABEL], error));
    rows_add(store, cells, 0);
    return QRT_OK;
}

static qrt_status read_paragraph(squad_reader *r, const json_t *paragraph, qrt_error *error)
{
    span context;
    const json_t *questions;
    TRY(json_text_cell(paragraph, "context", &context, error));
    TRY(get_list(paragraph, "qas", &questions, error));
    rows_share_pair(r->store, context);
    for (size_t i = 0; i < json_array_size(questions); i++) {
        qrt_status status = read_question(r, json_array_get(questions, i), error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "question %zu", i + 1);
    }
    return QRT_OK;
}

static qrt_status read_paragraphs(squad_reader *r, size_t article, qrt_error *error)
{
    for (size_t i = 0;; i++) {
        bool more;
        json_t *paragraph;
        TRY(json_cursor_item(r->cursor, i, &more, error));
        if (!more)
            return QRT_OK;
        TRY(json_cursor_value(r->cursor, &paragraph, error));
        qrt_status status = read_paragraph(r, paragraph, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s: article %zu: paragraph %zu", r->store->path,
                           article + 1, i + 1);
    }
}

static bool is_version_2(const json_t *version)
{
    const char *text = json_is_string(version) ? json_string_value(version) : "";
    text += strspn(text, "vV");
    return json_number_value(version) == 2 || (text[0] == '2' && (!text[1] || text[1] == '.'));
}

/* Reads an object, and calls `read_list` for the value of its member `wanted`. */
static qrt_status read_object(squad_reader *r, const char *wanted,
                              qrt_status (*read_list)(squad_reader *, size_t, qrt_error *),
                              size_t article, qrt_error *error)
{
    size_t line = json_cursor_line(r->cursor);
    bool found = false;
    const char *key;
    TRY(json_cursor_member(r->cursor, 0, &key, error));
    for (size_t i = 1; key; i++) {
        if (strcmp(key, wanted) == 0) {
            found = true;
            TRY(read_list(r, article, error));
        } else {
            bool is_version = strcmp(key, "version") == 0 && strcmp(wanted, "data") == 0;
            json_t *value;
            TRY(json_cursor_value(r->cursor, &value, error));
            r->data->has_unanswerable |= is_version && is_version_2(value);
        }
        TRY(json_cursor_member(r->cursor, i, &key, error));
    }
    return found ? QRT_OK
                 : FAIL(error, QRT_INVALID, "%s:%zu: expected SQuAD's list of \"%s\"",
                        r->store->path, line, wanted);
}

static qrt_status read_articles(squad_reader *r, size_t article, qrt_error *error)
{
    for (;; article++) {
        bool more;
        TRY(json_cursor_item(r->cursor, article, &more, error));
        if (!more)
            return QRT_OK;
        TRY(read_object(r, "paragraphs", read_paragraphs, article, error));
    }
}

qrt_status squad_read(arena *scratch, row_store *store, span text, dataset *data, qrt_error *error)
{
    squad_reader r = {.store = store,
                      .data = data,
                      .scratch = scratch,
                      .cursor = json_cursor_open(scratch, store->path, text)};
    TRY(read_object(&r, "data", read_articles, 0, error));
    TRY(json_cursor_end(r.cursor, error));
    if (r.unanswered && !r.marks_impossible && !data->has_unanswerable)
        return FAIL(error, QRT_INVALID,
                    "%s: question %s: there are no \"answers\", and no \"is_impossible\"",
                    store->path, r.unanswered);
    data->has_unanswerable |= r.unanswered != NULL;
    data->ids = r.ids.items;
    store->columns = ARENA_NEW(store->arena, taken_columns, 1);
    *store->columns =
        (taken_columns){{"question", "context", store->options->labelled ? "answers" : NULL, "id"},
                        .is_fixed = true};
    return QRT_OK;
}
