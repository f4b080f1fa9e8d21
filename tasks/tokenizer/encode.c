/* Text goes through these steps: added tokens are cut out; what lies between them is normalized;
 * the added tokens that match normalized text are cut out of that; the model splits the rest. */
#include "tasks/tokenizer/pipeline.h"

static void encode_normalized(const tokenizer *t, arena *a, span text, id_list *ids)
{
    token_scan scan = {.text = text};
    for (;;) {
        span plain;
        const added_token *token = matcher_next(&t->normalized_tokens, &scan, &plain);
        t->model->split(t->model, a, plain, ids);
        if (!token)
            return;
        LIST_PUSH(a, *ids, token->id);
    }
}

static void encode_text(const tokenizer *t, arena *a, const char *text, char_list *normalized,
                        id_list *ids)
{
    token_scan scan = {.text = span_of(text)};
    for (ids->count = 0;;) {
        span plain;
        const added_token *token = matcher_next(&t->raw_tokens, &scan, &plain);
        normalized->count = 0;
        t->model->normalize(t->model, a, plain, normalized);
        if (normalized->count > 0)
            encode_normalized(t, a, (span){normalized->items, normalized->count}, ids);
        if (!token)
            return;
        LIST_PUSH(a, *ids, token->id);
    }
}

/* The longer text is cut first. Once both are cut, it keeps the odd token; the second text counts
 * as the longer of two equal ones. */
static void share_room(size_t room, size_t kept[2])
{
    size_t *shorter = &kept[kept[0] > kept[1]];
    size_t *longer = &kept[kept[0] <= kept[1]];
    if (*shorter > room / 2)
        *shorter = room / 2;
    *longer = room - *shorter;
}

static void append(arena *a, encoding *e, int32_t id, int32_t type)
{
    LIST_PUSH(a, e->ids, id);
    LIST_PUSH(a, e->types, type);
}

void tokenizer_encode(const tokenizer *t, arena *a, const char *text, const char *pair,
                      size_t max_length, encoding *result)
{
    encode_text(t, a, text, &result->normalized, &result->parts[PIECE_FIRST]);
    encode_text(t, a, pair ? pair : "", &result->normalized, &result->parts[PIECE_SECOND]);

    size_t room = max_length - tokenizer_special_count(t, pair);
    size_t kept[] = {result->parts[PIECE_FIRST].count, result->parts[PIECE_SECOND].count};
    result->truncated = kept[0] + kept[1] > room;
    if (result->truncated)
        share_room(room, kept);

    result->ids.count = 0;
    result->types.count = 0;
    const piece_list *pieces = pair ? &t->templates.pair : &t->templates.single;
    for (size_t p = 0; p < pieces->count; p++) {
        template_piece piece = pieces->items[p];
        if (piece.kind == PIECE_TOKEN) {
            append(a, result, piece.id, piece.type);
            continue;
        }
        const id_list *part = &result->parts[piece.kind];
        size_t first = t->truncates_left ? part->count - kept[piece.kind] : 0;
        for (size_t i = 0; i < kept[piece.kind]; i++)
            append(a, result, part->items[first + i], piece.type);
    }
}

size_t tokenizer_special_count(const tokenizer *t, bool pair)
{
    return pair ? t->templates.pair.count - 2 : t->templates.single.count - 1;
}

size_t tokenizer_max_length(const tokenizer *t)
{
    return t->max_length;
}

int32_t tokenizer_pad_id(const tokenizer *t)
{
    return t->pad_id;
}

bool tokenizer_gives_types(const tokenizer *t)
{
    return t->gives_types;
}
