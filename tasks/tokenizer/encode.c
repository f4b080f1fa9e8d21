/* Text goes through these steps: added tokens are cut out; what lies between them is normalized;
 * the added tokens that match normalized text are cut out of that; the model splits the rest. */
#include "tasks/tokenizer/characters.h"
#include "tasks/tokenizer/pipeline.h"

static void lower_stretch(workspace *w, span text)
{
    w->lowered.count = w->lowered_origins.count = 0;
    for (size_t start = 0, end = 0; start < text.size; start = end) {
        character_next(text, &end);
        const span character = span_slice(text, start, end);
        chars_append_lower(w->arena, &w->lowered, character);
        while (w->places && w->lowered_origins.count < w->lowered.count)
            LIST_PUSH(w->arena, w->lowered_origins, workspace_place(w, character));
    }
}

void tokenizer_normalize(const tokenizer *t, workspace *w, span text)
{
    workspace_cut(w, 0);
    if (!t->lowers_first || text.size == 0) {
        t->model->normalize(t->model, w, text);
        return;
    }
    /* The model traces its bytes to the lowered text, from which they are traced further back. */
    const char *original = w->original;
    lower_stretch(w, text);
    w->original = w->lowered.items;
    t->model->normalize(t->model, w, (span){w->lowered.items, w->lowered.count});
    w->original = original;
    for (size_t i = 0; i < w->origins.count; i++) {
        token_place *origin = &w->origins.items[i];
        origin->start = w->lowered_origins.items[origin->start].start;
        origin->end = w->lowered_origins.items[origin->end - 1].end;
    }
}

static void split_normalized(const tokenizer *t, workspace *w)
{
    token_scan scan = {.text = {w->normalized.items, w->normalized.count}};
    for (;;) {
        span plain;
        const added_token *token = matcher_next(&t->normalized_tokens, &scan, &plain);
        if (plain.size > 0)
            t->model->split(t->model, w, plain);
        if (!token)
            return;
        /* The token before may have taken all of this one, as white space. */
        if (scan.match.size == 0)
            scan.match = (span){scan.match.data - 1, 1};
        workspace_add(w, token->id, scan.match);
    }
}

static void split_original(const tokenizer *t, workspace *w, span text)
{
    w->original = text.data;
    token_scan scan = {.text = text};
    for (w->at_start = true;; w->at_start = false) {
        span plain;
        const added_token *token = matcher_next(&t->raw_tokens, &scan, &plain);
        tokenizer_normalize(t, w, plain);
        if (w->normalized.count > 0)
            split_normalized(t, w);
        if (!token)
            return;
        LIST_PUSH(w->arena, *w->ids, token->id);
        if (w->places)
            LIST_PUSH(w->arena, *w->places, workspace_place(w, scan.match));
    }
}

/* Splits a copy that has a real NUL for each INNER_NUL, and moves the places back to `text`. */
static void split_with_nuls(const tokenizer *t, workspace *w, const char *text)
{
    arena *scratch = arena_create(w->arena);
    const span whole = span_of(text);
    char *copy = ARENA_NEW(scratch, char, whole.size + 1);
    uint32_t *offsets = ARENA_NEW(scratch, uint32_t, whole.size + 1);
    size_t size = 0;
    for (size_t at = 0; at < whole.size; offsets[++size] = (uint32_t)at) {
        const bool is_nul = span_starts_with_inner_nul(span_slice(whole, at, whole.size));
        if (!is_nul)
            copy[size] = text[at];
        at += is_nul ? strlen(INNER_NUL) : 1;
    }
    split_original(t, w, (span){copy, size});
    for (size_t i = 0; w->places && i < w->places->count; i++) {
        token_place *place = &w->places->items[i];
        *place = (token_place){offsets[place->start], offsets[place->end], place->inside_word};
    }
    arena_destroy(scratch);
}

static void trim_place(const char *text, token_place *place)
{
    while (place->start < place->end && text[place->start] == ' ')
        place->start++;
    while (place->start < place->end && text[place->end - 1] == ' ')
        place->end--;
}

/* Where only white space and punctuation separate words, a sentence of Chinese or Thai is one word.
 * Each of its tokens counts as a word instead. */
static void separate_unspaced_words(const char *text, place_list *places)
{
    for (size_t i = 1; i < places->count; i++) {
        token_place *place = &places->items[i];
        if (!place->inside_word || place->start == 0 || place->start == place->end)
            continue;
        const span around = {text, place->end};
        size_t before = place->start, after = place->start;
        if (character_is_unspaced(character_previous(around, &before)) ||
            character_is_unspaced(character_next(around, &after)))
            place->inside_word = false;
    }
}

static workspace *workspace_of(arena *a, encoding *e)
{
    if (!e->scratch)
        e->scratch = ARENA_NEW(a, workspace, 1);
    e->scratch->arena = a;
    return e->scratch;
}

void tokenizer_split(const tokenizer *t, arena *a, const char *text, encoding *scratch,
                     id_list *ids, place_list *places)
{
    workspace *w = workspace_of(a, scratch);
    w->ids = ids;
    w->places = places;
    workspace_keep(w, 0);
    if (strstr(text, INNER_NUL))
        split_with_nuls(t, w, text);
    else
        split_original(t, w, span_of(text));
    for (size_t i = 0; places && t->trims_places && i < places->count; i++)
        trim_place(text, &places->items[i]);
    if (places && t->model->vocabulary.inner_prefix.size == 0)
        separate_unspaced_words(text, places);
}

/* Longest-first truncation. If both texts must be cut and `room` is odd, the longer text keeps the
 * extra token. The second text counts as the longer of two equal texts. */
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

/* Returns the position of a pair's second text, or else of the only one. */
static size_t fill_template(arena *a, const piece_list *pieces, const int32_t *const texts[2],
                            const size_t counts[2], encoding *result)
{
    size_t position = SIZE_MAX;
    result->ids.count = 0;
    result->types.count = 0;
    for (size_t p = 0; p < pieces->count; p++) {
        template_piece piece = pieces->items[p];
        if (piece.kind == PIECE_TOKEN) {
            append(a, result, piece.id, piece.type);
            continue;
        }
        if (piece.kind == PIECE_SECOND || position == SIZE_MAX)
            position = result->ids.count;
        for (size_t i = 0; i < counts[piece.kind]; i++)
            append(a, result, texts[piece.kind][i], piece.type);
    }
    return position;
}

size_t tokenizer_join(const tokenizer *t, arena *a, const int32_t *first, size_t first_count,
                      const int32_t *second, size_t second_count, encoding *result)
{
    const int32_t *const texts[] = {first, second};
    const size_t counts[] = {first_count, second_count};
    result->truncated = false;
    return fill_template(a, &t->templates.pair, texts, counts, result);
}

size_t tokenizer_wrap(const tokenizer *t, arena *a, const int32_t *ids, size_t count,
                      encoding *result)
{
    const int32_t *const texts[] = {ids, NULL};
    const size_t counts[] = {count, 0};
    result->truncated = false;
    return fill_template(a, &t->templates.single, texts, counts, result);
}

bool tokenizer_continues_word(const tokenizer *t, int32_t id, const char *text, token_place place)
{
    const vocabulary *v = &t->model->vocabulary;
    if (v->inner_prefix.size > 0)
        return map_get(&v->inner_ids, &id, sizeof id) != NULL;
    return id != t->unknown_id && place.start > 0 &&
           span_trim((span){text + place.start - 1, 2}).size == 2;
}

void tokenizer_encode(const tokenizer *t, arena *a, const char *text, const char *pair,
                      size_t max_length, encoding *result)
{
    id_list *parts = workspace_of(a, result)->parts;
    tokenizer_split(t, a, text, result, &parts[PIECE_FIRST], NULL);
    tokenizer_split(t, a, pair ? pair : "", result, &parts[PIECE_SECOND], NULL);

    size_t room = max_length - tokenizer_special_count(t, pair);
    size_t kept[] = {parts[PIECE_FIRST].count, parts[PIECE_SECOND].count};
    result->truncated = kept[0] + kept[1] > room;
    const size_t spared = kept[t->truncated_text == 1];
    if (result->truncated && t->truncated_text && spared < room)
        kept[t->truncated_text - 1] = room - spared;
    else if (result->truncated)
        share_room(room, kept);

    const int32_t *texts[] = {parts[PIECE_FIRST].items, parts[PIECE_SECOND].items};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        if (t->truncates_left && kept[i] < parts[i].count)
            texts[i] += parts[i].count - kept[i];
    fill_template(a, pair ? &t->templates.pair : &t->templates.single, texts, kept, result);
}

void tokenizer_append_lower(const tokenizer *t, arena *a, char_list *result, span text)
{
    for (token_scan scan = {.text = text};;) {
        span plain;
        const added_token *token = matcher_next(&t->raw_tokens, &scan, &plain);
        chars_append_lower(a, result, plain);
        if (!token)
            return;
        chars_append(a, result, scan.match);
    }
}

bool tokenizer_is_special(const tokenizer *t, int32_t id)
{
    const added_token *token = map_get(&t->added_by_id, &id, sizeof id);
    return token && token->special;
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

int32_t tokenizer_unknown_id(const tokenizer *t)
{
    return t->unknown_id;
}

bool tokenizer_gives_types(const tokenizer *t)
{
    return t->gives_types;
}

qrt_status tokenizer_require_right_padding(const tokenizer *t, const char *consequence,
                                           qrt_error *error)
{
    if (!t->pads_left)
        return QRT_OK;
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: \"padding_side\" is left, %s. qrt pads only on the right; to accept that, set "
                "the key to \"right\"",
                t->settings_path, consequence);
}
