#include "tasks/tokenizer/wordpiece.h"

#include "core/base/file.h"
#include "core/base/map.h"
#include "tasks/tokenizer/bert_normalizer.h"
#include "tasks/tokenizer/characters.h"

#define MAX_VOCABULARY_BYTES ((size_t)256 << 20)
#define DEFAULT_PREFIX "##"
#define DEFAULT_MAX_WORD_CHARACTERS 100

typedef struct wordpiece {
    subword_model model;
    bert_normalizer normalizer;
    map ids;        /* token to int32_t * */
    size_t longest; /* token, in bytes */
    span prefix;    /* of the pieces that do not start a word */
    int32_t unknown;
    size_t max_word_characters; /* a longer word is unknown */
} wordpiece;

/* ---- Splitting ---- */

static int32_t find(const subword_model *self, span token)
{
    const int32_t *id = map_get(&((const wordpiece *)self)->ids, token.data, token.size);
    return id ? *id : -1;
}

static void normalize(const subword_model *self, arena *a, span text, char_list *normalized)
{
    bert_normalize(&((const wordpiece *)self)->normalizer, a, text, normalized);
}

/* The size of the longest start of `rest` that makes a token after `prefix`; 0 if none does. */
static size_t longest_piece(const wordpiece *w, span prefix, span rest, int32_t *id)
{
    if (prefix.size >= w->longest)
        return 0;
    size_t room = w->longest - prefix.size;
    size_t size = rest.size < room ? rest.size : room;
    char key[MAX_TOKEN_BYTES];
    memcpy(key, prefix.data, prefix.size);
    memcpy(key + prefix.size, rest.data, size);
    /* Tokens are whole characters, so a cut inside a character finds none. */
    for (; size > 0; size--) {
        *id = find(&w->model, (span){key, prefix.size + size});
        if (*id >= 0)
            break;
    }
    return size;
}

static void split_word(const wordpiece *w, arena *a, span word, size_t characters, id_list *ids)
{
    size_t first = ids->count;
    size_t at = 0;
    while (at < word.size && characters <= w->max_word_characters) {
        int32_t id;
        span prefix = at ? w->prefix : span_of("");
        size_t size = longest_piece(w, prefix, span_slice(word, at, word.size), &id);
        if (size == 0)
            break;
        LIST_PUSH(a, *ids, id);
        at += size;
    }
    if (at < word.size) {
        ids->count = first;
        LIST_PUSH(a, *ids, w->unknown);
    }
}

static void split(const subword_model *self, arena *a, span text, id_list *ids)
{
    const wordpiece *w = (const wordpiece *)self;
    size_t start = 0;
    size_t characters = 0;
    for (size_t next = 0; next < text.size;) {
        size_t at = next;
        int32_t c = character_next(text, &next);
        bool punctuation = character_is_punctuation(c);
        if (!punctuation && !character_is_space(c)) {
            characters++;
            continue;
        }
        split_word(w, a, span_slice(text, start, at), characters, ids);
        if (punctuation)
            split_word(w, a, span_slice(text, at, next), 1, ids);
        start = next;
        characters = 0;
    }
    split_word(w, a, span_slice(text, start, text.size), characters, ids);
}

/* ---- Loading ---- */

static wordpiece *create(arena *a)
{
    wordpiece *w = ARENA_NEW(a, wordpiece, 1);
    w->model = (subword_model){.normalize = normalize, .split = split, .find = find};
    w->prefix = span_of(DEFAULT_PREFIX);
    w->max_word_characters = DEFAULT_MAX_WORD_CHARACTERS;
    return w;
}

/* Borrows `token`. */
static qrt_status add_token(wordpiece *w, arena *a, const char *path, span token, int32_t id,
                            qrt_error *error)
{
    if (token.size > MAX_TOKEN_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the token %s is longer than %d bytes", path,
                    span_quoted(token).text, MAX_TOKEN_BYTES);
    map_put(a, &w->ids, token.data, token.size, arena_copy(a, &id, sizeof id));
    if (token.size > w->longest)
        w->longest = token.size;
    return QRT_OK;
}

static qrt_status finish(wordpiece *w, const char *path, span unknown, const subword_model **result,
                         qrt_error *error)
{
    w->model.size = w->ids.count;
    w->unknown = find(&w->model, unknown);
    if (w->unknown < 0)
        return FAIL(error, QRT_INVALID,
                    "%s: the vocabulary lacks its unknown token, %s; spaces around a token count "
                    "as part of it",
                    path, span_quoted(unknown).text);
    *result = &w->model;
    return QRT_OK;
}

/* The switches that tokenizer_config.json shares with the normalizer of tokenizer.json. */
static qrt_status configure_normalizer(bert_normalizer *n, const tokenizer_settings *settings,
                                       qrt_error *error)
{
    const char *path = settings->file.path;
    const json_t *root = settings->file.root;
    TRY(member_switch(path, root, "do_lower_case", &n->lowercase, error));
    TRY(member_switch(path, root, "tokenize_chinese_chars", &n->separate_chinese, error));
    n->strip_accents = n->lowercase;
    return member_switch(path, root, "strip_accents", &n->strip_accents, error);
}

static qrt_status require_part(const config_file *file, const char *part, const char *wanted,
                               qrt_error *error)
{
    const char *type = "none";
    TRY(member_text(file->path, config_member(file->root, part), "type", &type, error));
    if (strcmp(type, wanted) != 0)
        return FAIL(error, QRT_UNSUPPORTED, "%s: the %s is %s; with WordPiece qrt has only %s",
                    file->path, part, type, wanted);
    return QRT_OK;
}

static qrt_status read_normalizer(bert_normalizer *n, const config_file *file,
                                  const tokenizer_settings *settings, qrt_error *error)
{
    TRY(require_part(file, "normalizer", "BertNormalizer", error));
    const json_t *part = config_member(file->root, "normalizer");
    *n = (bert_normalizer){.clean = true, .separate_chinese = true, .lowercase = true};
    TRY(member_switch(file->path, part, "clean_text", &n->clean, error));
    TRY(member_switch(file->path, part, "handle_chinese_chars", &n->separate_chinese, error));
    TRY(member_switch(file->path, part, "lowercase", &n->lowercase, error));
    n->strip_accents = n->lowercase;
    TRY(member_switch(file->path, part, "strip_accents", &n->strip_accents, error));
    if (!settings->family)
        return QRT_OK;

    /* BERT's classes replace these switches with their own, even with their defaults. */
    if (!n->lowercase && !config_member(settings->file.root, "do_lower_case"))
        log_warning("%s is cased, but text is put in lower case, as transformers does, unless %s "
                    "has \"do_lower_case\": false",
                    file->path, settings->file.path);
    n->lowercase = true;
    n->separate_chinese = true;
    return configure_normalizer(n, settings, error);
}

static qrt_status read_vocabulary(wordpiece *w, arena *a, const char *path, json_t *vocabulary,
                                  qrt_error *error)
{
    if (!json_is_object(vocabulary))
        return FAIL(error, QRT_INVALID, "%s: the model has no \"vocab\" object", path);
    const char *key;
    json_t *number;
    json_object_foreach (vocabulary, key, number) {
        span token = span_of(key);
        int64_t id;
        if (!json_whole_number(number, &id) || id < 0 || id > INT32_MAX)
            return FAIL(error, QRT_INVALID, "%s: the id of %s is not a whole number from 0 to %d",
                        path, span_quoted(token).text, INT32_MAX);
        token.data = arena_text(a, token.data, token.size);
        TRY(add_token(w, a, path, token, (int32_t)id, error));
    }
    return QRT_OK;
}

qrt_status wordpiece_from_json(arena *a, const config_file *file,
                               const tokenizer_settings *settings, const subword_model **result,
                               qrt_error *error)
{
    wordpiece *w = create(a);
    TRY(read_normalizer(&w->normalizer, file, settings, error));
    TRY(require_part(file, "pre_tokenizer", "BertPreTokenizer", error));

    const json_t *part = config_member(file->root, "model");
    const char *unknown = "[UNK]";
    const char *prefix = DEFAULT_PREFIX;
    TRY(member_text(file->path, part, "unk_token", &unknown, error));
    TRY(member_text(file->path, part, "continuing_subword_prefix", &prefix, error));
    TRY(member_count(file->path, part, "max_input_chars_per_word", &w->max_word_characters, error));
    w->prefix = span_of(arena_printf(a, "%s", prefix));
    TRY(read_vocabulary(w, a, file->path, config_member(part, "vocab"), error));
    return finish(w, file->path, span_of(unknown), result, error);
}

qrt_status wordpiece_from_lines(arena *a, const char *path, const tokenizer_settings *settings,
                                const subword_model **result, qrt_error *error)
{
    wordpiece *w = create(a);
    w->normalizer = (bert_normalizer){.clean = true, .separate_chinese = true, .lowercase = true};
    TRY(configure_normalizer(&w->normalizer, settings, error));

    char *text;
    size_t size;
    TRY(file_read_text(a, path, MAX_VOCABULARY_BYTES, &text, &size, error));
    span rest = {text, size};
    span line;
    bool warned = false;
    for (int32_t id = 0; span_line(&rest, &line); id++) {
        if (line.size == 0 && !warned && span_trim(rest).size > 0)
            log_warning("%s:%d: this empty line takes an id, which moves all the tokens after it",
                        path, id + 1);
        warned = warned || line.size == 0;
        TRY(add_token(w, a, path, line, id, error));
    }
    return finish(w, path, span_of(settings->special[SPECIAL_UNK].content), result, error);
}
