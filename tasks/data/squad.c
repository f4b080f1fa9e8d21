/* The JSON tree holds its own copy of the text, so the rows can be written over the file. Each
 * context is kept once, however many questions it has. A limit does not stop the reading, since any
 * question may show that the file has some without an answer. */
#include "tasks/data/squad.h"

#include "tasks/data/json_lines.h"

typedef struct squad_reader {
    row_store *store;
    dataset *data;
    LIST(const char *) ids;
    bool marks_impossible; /* some question has said whether it is */
} squad_reader;

static bool mentions(span text, const char *word)
{
    return memmem(text.data, text.size, word, strlen(word)) != NULL;
}

bool looks_like_squad(span text)
{
    return looks_like_json_lines(text) && mentions(text, "\"paragraphs\"") &&
           mentions(text, "\"qas\"") && mentions(text, "\"data\"");
}

static qrt_status get_list(const json_t *object, const char *key, const json_t **list,
                           qrt_error *error)
{
    *list = json_object_get(object, key);
    return json_is_array(*list) ? QRT_OK : FAIL(error, QRT_INVALID, "\"%s\" must be a list", key);
}

/* Appends the text under `key`, and its NUL, to the buffer. */
static qrt_status keep_text(row_store *store, const json_t *object, const char *key,
                            uint32_t *offset, qrt_error *error)
{
    const json_t *json = json_object_get(object, key);
    if (!json_is_string(json) || strlen(json_string_value(json)) != json_string_length(json))
        return FAIL(error, QRT_INVALID, "\"%s\" must be text%s", key,
                    json_is_string(json) ? " without \\u0000" : "");
    *offset = rows_keep(store, span_of(json_string_value(json)));
    return QRT_OK;
}

static qrt_status keep_answers(squad_reader *r, const json_t *question, uint32_t *label,
                               qrt_error *error)
{
    row_store *store = r->store;
    const json_t *answers = NULL;
    if (!json_is_true(json_object_get(question, "is_impossible"))) {
        TRY(get_list(question, "answers", &answers, error));
        if (json_array_size(answers) == 0 && !r->data->has_unanswerable && !r->marks_impossible)
            return FAIL(error, QRT_INVALID, "there are no \"answers\", and no \"is_impossible\"");
        r->data->has_unanswerable |= json_array_size(answers) == 0;
    }
    *label = rows_keep(store, span_of(""));
    for (size_t i = 0; i < json_array_size(answers); i++) {
        uint32_t start;
        if (i == 0)
            store->used--;
        else
            store->buffer[store->used - 1] = *ANSWER_SEPARATOR;
        TRY(keep_text(store, json_array_get(answers, i), "text", &start, error));
    }
    return QRT_OK;
}

static const char *id_of(arena *a, const json_t *question)
{
    const json_t *id = json_object_get(question, "id");
    if (json_is_number(id))
        return arena_printf(a, "%.17g", json_number_value(id));
    return json_is_string(id) ? arena_printf(a, "%s", json_string_value(id)) : NULL;
}

static qrt_status read_question(squad_reader *r, const json_t *question, uint32_t context,
                                qrt_error *error)
{
    row_store *store = r->store;
    text_row row = {.pair = context};
    const json_t *impossible = json_object_get(question, "is_impossible");
    r->marks_impossible |= impossible != NULL;
    r->data->has_unanswerable |= json_is_true(impossible);
    TRY(keep_text(store, question, "question", &row.text, error));
    if (store->options->labelled)
        TRY(keep_answers(r, question, &row.label, error));
    const char *id = id_of(store->arena, question);
    if (!id)
        return FAIL(error, QRT_INVALID, "\"id\" must be text or a number");
    LIST_PUSH(store->arena, r->ids, id);
    LIST_PUSH(store->arena, store->rows, row);
    return QRT_OK;
}

static qrt_status read_paragraph(squad_reader *r, const json_t *paragraph, qrt_error *error)
{
    uint32_t context;
    const json_t *questions;
    TRY(keep_text(r->store, paragraph, "context", &context, error));
    TRY(get_list(paragraph, "qas", &questions, error));
    for (size_t i = 0; i < json_array_size(questions); i++) {
        qrt_status status = read_question(r, json_array_get(questions, i), context, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "question %zu", i + 1);
    }
    return QRT_OK;
}

static qrt_status read_article(squad_reader *r, const json_t *article, qrt_error *error)
{
    const json_t *paragraphs;
    TRY(get_list(article, "paragraphs", &paragraphs, error));
    for (size_t i = 0; i < json_array_size(paragraphs); i++) {
        qrt_status status = read_paragraph(r, json_array_get(paragraphs, i), error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "paragraph %zu", i + 1);
    }
    return QRT_OK;
}

static bool is_version_2(const json_t *root)
{
    const json_t *version = json_object_get(root, "version");
    const char *text = json_is_string(version) ? json_string_value(version) : "";
    text += strspn(text, "vV");
    return json_number_value(version) == 2 || (text[0] == '2' && (!text[1] || text[1] == '.'));
}

qrt_status squad_read(arena *scratch, row_store *store, span text, dataset *data, qrt_error *error)
{
    json_t *root;
    TRY(json_read_bytes(scratch, store->path, text.data, text.size, &root, error));
    const json_t *articles;
    if (get_list(root, "data", &articles, error) != QRT_OK)
        return FAIL_AT(error, QRT_INVALID, "%s", store->path);
    squad_reader r = {.store = store, .data = data};
    data->has_unanswerable = is_version_2(root);
    for (size_t i = 0; i < json_array_size(articles); i++) {
        qrt_status status = read_article(&r, json_array_get(articles, i), error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s: article %zu", store->path, i + 1);
    }
    store->has_pairs = true;
    data->ids = r.ids.items;
    return QRT_OK;
}
