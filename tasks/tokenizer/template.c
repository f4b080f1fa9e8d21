#include "tasks/tokenizer/template.h"

#include <string.h>

static void add_piece(arena *a, piece_list *list, piece_kind kind, int32_t id, int32_t type)
{
    LIST_PUSH(a, *list, (template_piece){kind, id, type});
}

token_templates templates_standard(arena *a, int32_t cls, int32_t sep, bool roberta)
{
    token_templates t = {0};
    piece_list *both[] = {&t.single, &t.pair};
    for (size_t i = 0; i < COUNT_OF(both); i++) {
        add_piece(a, both[i], PIECE_TOKEN, cls, 0);
        add_piece(a, both[i], PIECE_FIRST, 0, 0);
        add_piece(a, both[i], PIECE_TOKEN, sep, 0);
    }
    if (roberta)
        add_piece(a, &t.pair, PIECE_TOKEN, sep, 0);
    add_piece(a, &t.pair, PIECE_SECOND, 0, !roberta);
    add_piece(a, &t.pair, PIECE_TOKEN, sep, !roberta);
    return t;
}

token_templates templates_ending(arena *a, int32_t end)
{
    token_templates t = {0};
    add_piece(a, &t.single, PIECE_FIRST, 0, 0);
    add_piece(a, &t.single, PIECE_TOKEN, end, 0);
    for (piece_kind text = PIECE_FIRST; text <= PIECE_SECOND; text++) {
        add_piece(a, &t.pair, text, 0, 0);
        add_piece(a, &t.pair, PIECE_TOKEN, end, 0);
    }
    return t;
}

static bool read_id(const json_t *json, int32_t *id)
{
    int64_t number;
    if (!json_whole_number(json, &number) || number < 0 || number > INT32_MAX)
        return false;
    *id = (int32_t)number;
    return true;
}

/* {"Sequence": {"id": "A", "type_id": 0}} or {"SpecialToken": {"id": "[CLS]", "type_id": 0}} */
static bool read_piece(arena *a, const json_t *processor, const json_t *item, piece_list *list)
{
    const json_t *sequence = json_object_get(item, "Sequence");
    const json_t *piece = sequence ? sequence : json_object_get(item, "SpecialToken");
    const char *name = json_string_value(json_object_get(piece, "id"));
    int32_t type;
    if (!name || !read_id(json_object_get(piece, "type_id"), &type))
        return false;
    if (sequence) {
        add_piece(a, list, strcmp(name, "A") == 0 ? PIECE_FIRST : PIECE_SECOND, 0, type);
        return true;
    }
    const json_t *token = json_object_get(json_object_get(processor, "special_tokens"), name);
    const json_t *ids = json_object_get(token, "ids");
    for (size_t i = 0; i < json_array_size(ids); i++) {
        int32_t id;
        if (!read_id(json_array_get(ids, i), &id))
            return false;
        add_piece(a, list, PIECE_TOKEN, id, type);
    }
    return json_is_array(ids);
}

static bool read_template(arena *a, const json_t *processor, bool pair, piece_list *list)
{
    const json_t *items = json_object_get(processor, pair ? "pair" : "single");
    for (size_t i = 0; i < json_array_size(items); i++)
        if (!read_piece(a, processor, json_array_get(items, i), list))
            return false;
    size_t counts[PIECE_TOKEN + 1] = {0};
    for (size_t i = 0; i < list->count; i++)
        counts[list->items[i].kind]++;
    return counts[PIECE_FIRST] == 1 && counts[PIECE_SECOND] == pair;
}

/* {"cls": ["[CLS]", 101], "sep": ["[SEP]", 102]} */
static bool read_standard(arena *a, const json_t *processor, bool roberta, token_templates *t)
{
    int32_t cls, sep;
    if (!read_id(json_array_get(json_object_get(processor, "cls"), 1), &cls) ||
        !read_id(json_array_get(json_object_get(processor, "sep"), 1), &sep))
        return false;
    *t = templates_standard(a, cls, sep, roberta);
    return true;
}

qrt_status templates_read(arena *a, const config_file *file, token_templates *templates,
                          qrt_error *error)
{
    *templates = (token_templates){0};
    const json_t *processor = config_member(file->root, "post_processor");
    if (!processor) {
        add_piece(a, &templates->single, PIECE_FIRST, 0, 0);
        add_piece(a, &templates->pair, PIECE_FIRST, 0, 0);
        add_piece(a, &templates->pair, PIECE_SECOND, 0, 1);
        return QRT_OK;
    }
    const char *type = "unnamed";
    TRY(member_text(file->path, processor, "type", &type, error));
    bool roberta = strcmp(type, "RobertaProcessing") == 0;
    bool valid;
    if (roberta || strcmp(type, "BertProcessing") == 0)
        valid = read_standard(a, processor, roberta, templates);
    else if (strcmp(type, "TemplateProcessing") == 0)
        valid = read_template(a, processor, false, &templates->single) &&
                read_template(a, processor, true, &templates->pair);
    else
        return FAIL(error, QRT_UNSUPPORTED, "%s: qrt does not support the post_processor %s",
                    file->path, type);
    if (!valid)
        return FAIL(error, QRT_INVALID,
                    "%s: the post_processor must place each text once, among tokens with ids",
                    file->path);
    return QRT_OK;
}
