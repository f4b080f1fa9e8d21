#include "tasks/tokenizer/models/unigram.h"

#include "tasks/tokenizer/characters.h"

#include <math.h>

/* An unknown character scores this much below the worst piece. */
#define UNKNOWN_PENALTY 10.0

#define SPACE_MARK_CHARACTER 0x2581

/* The Viterbi lattice: the best segmentation of a word up to some byte. */
typedef struct cover {
    double score;
    int32_t id;    /* of its last piece */
    uint16_t size; /* of that piece; 0 until a segmentation is found */
    uint16_t next; /* in the best cover of the whole word, the size of the following piece */
} cover;

static void offer(cover *from, size_t size, int32_t id, double score)
{
    score += from->score;
    if (from[size].size == 0 || score > from[size].score)
        from[size] = (cover){.score = score, .id = id, .size = (uint16_t)size};
}

/* `rest` is the word from the byte of `from` on. Returns the size of its first character. */
static size_t offer_pieces(const unigram *u, span rest, cover *from)
{
    const vocabulary *known = &u->model.vocabulary;
    size_t first = 0;
    character_next(rest, &first);
    for (size_t size = first;; character_next(rest, &size)) {
        int32_t id = vocabulary_find(known, span_slice(rest, 0, size));
        if (id >= 0)
            offer(from, size, id, u->scores.items[id]);
        else if (size == first)
            offer(from, size, u->unknown, u->lowest_score - UNKNOWN_PENALTY);
        if (size >= rest.size || size >= known->longest)
            return first;
    }
}

/* Unknown characters in a row make one token. */
static void add_best_cover(const unigram *u, workspace *w, const prefixed_word *word)
{
    size_t size = word->text.size;
    cover *covers = workspace_memory(w, (size + 1) * sizeof *covers);
    memset(covers, 0, (size + 1) * sizeof *covers);
    for (size_t at = 0; at < size;)
        at += offer_pieces(u, span_slice(word->text, at, size), &covers[at]);
    for (size_t at = size; at > 0; at -= covers[at].size)
        covers[at - covers[at].size].next = covers[at].size;
    for (size_t start = 0, end = 0; end < size;) {
        end += covers[end].next;
        int32_t id = covers[end].id;
        if (id == u->unknown && end < size && covers[end + covers[end].next].id == id)
            continue;
        workspace_add_part(w, id, word, start, end);
        start = end;
    }
}

static void split_word(const unigram *u, workspace *w, span text)
{
    if (text.size == 0)
        return;
    size_t first = 0;
    int32_t c = character_next(text, &first);
    bool starts_text = w->at_start && text.data == w->normalized.items;
    bool marked = c == ' ' || c == SPACE_MARK_CHARACTER;
    bool gets_mark =
        marked || u->marking == MARK_ALWAYS || (u->marking == MARK_FIRST && starts_text);
    prefixed_word word =
        workspace_word(w, span_of(gets_mark ? SPACE_MARK : ""), text, marked ? first : 0);
    const size_t first_token = w->ids->count;
    add_best_cover(u, w, &word);
    workspace_end_word(w, first_token);
}

static void split(const subword_model *self, workspace *w, span text)
{
    const unigram *u = (const unigram *)self;
    size_t start = 0;
    for (size_t next = 0; next < text.size;) {
        size_t at = next;
        int32_t c = character_next(text, &next);
        bool dropped = u->drops_white_space && character_is_space(c);
        if (dropped || c == ' ' || c == SPACE_MARK_CHARACTER) {
            split_word(u, w, span_slice(text, start, at));
            start = dropped ? next : at;
        }
    }
    split_word(u, w, span_slice(text, start, text.size));
}

static void normalize(const subword_model *self, workspace *w, span text)
{
    spm_normalize(&((const unigram *)self)->normalizer, w, text);
}

static void spell(const subword_model *self, arena *a, span token, bool first, char_list *text)
{
    size_t start = text->count;
    chars_append(a, text, token);
    bool unspaced = first && !((const unigram *)self)->decodes_first_mark;
    chars_replace(text, start, SPACE_MARK, unspaced ? "" : " ");
}

static span word_of(const subword_model *self, arena *a, span token)
{
    (void)self, (void)a;
    const size_t mark = strlen(SPACE_MARK);
    const bool marked = token.size > mark && memcmp(token.data, SPACE_MARK, mark) == 0;
    return marked ? span_slice(token, mark, token.size) : (span){0};
}

unigram *unigram_create(arena *a)
{
    unigram *u = ARENA_NEW(a, unigram, 1);
    u->model =
        (subword_model){.normalize = normalize, .split = split, .word_of = word_of, .spell = spell};
    u->lowest_score = INFINITY;
    return u;
}

qrt_status unigram_rebuild(unigram *u, const tokenizer_settings *settings, qrt_error *error)
{
    const config_file *file = &settings->file;
    bool prefixes = true;
    if (!has_style(settings, STYLE_T5))
        TRY(member_switch(file->path, file->root, "add_prefix_space", &prefixes, error));
    u->drops_white_space = true;
    u->marking = prefixes ? MARK_ALWAYS : MARK_NEVER;
    u->decodes_first_mark = !prefixes;
    return QRT_OK;
}

qrt_status unigram_add(unigram *u, arena *a, const char *path, const char *piece, double score,
                       qrt_error *error)
{
    span token = span_of(piece);
    if (!isfinite(score))
        return FAIL(error, QRT_INVALID, "%s: the score of %s is not a number", path,
                    span_quoted(token).text);
    token.data = arena_text(a, token.data, token.size);
    TRY(vocabulary_add(&u->model.vocabulary, a, path, token, (int32_t)u->pieces.count, error));
    LIST_PUSH(a, u->pieces, token);
    LIST_PUSH(a, u->scores, score);
    u->lowest_score = fmin(u->lowest_score, score);
    return QRT_OK;
}

qrt_status unigram_finish(unigram *u, const char *path, int64_t unknown,
                          const subword_model **result, qrt_error *error)
{
    if (unknown < 0 || (size_t)unknown >= u->pieces.count)
        return FAIL(error, QRT_INVALID, "%s: \"unk_id\" must be the id of one of the %zu pieces",
                    path, u->pieces.count);
    u->unknown = (int32_t)unknown;
    u->model.size = u->pieces.count;
    u->model.tokens = u->pieces.items;
    *result = &u->model;
    return QRT_OK;
}
