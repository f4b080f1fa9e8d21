#include "tasks/tokenizer/models/wordpiece.h"

#include "core/base/file.h"
#include "tasks/tokenizer/characters.h"
#include "tasks/tokenizer/models/letter_case.h"
#include "tasks/tokenizer/normalizers.h"
#include "tasks/tokenizer/parts.h"

#define DEFAULT_PREFIX "##"
#define DEFAULT_MAX_WORD_CHARACTERS 100

typedef struct wordpiece {
    subword_model model;
    bert_normalizer normalizer;
    int32_t unknown;
    size_t max_word_characters; /* a longer word is unknown */
} wordpiece;

/* ---- Splitting ---- */

static void normalize(const subword_model *self, workspace *work, span text)
{
    bert_normalize(&((const wordpiece *)self)->normalizer, work, text);
}

/* The size of the longest prefix of `rest` that, after `prefix`, is a token; 0 if none is. */
static size_t longest_piece(const wordpiece *w, span prefix, span rest, int32_t *id)
{
    size_t longest = w->model.vocabulary.longest;
    if (prefix.size >= longest)
        return 0;
    size_t room = longest - prefix.size;
    size_t size = rest.size < room ? rest.size : room;
    char key[MAX_TOKEN_BYTES];
    memcpy(key, prefix.data, prefix.size);
    memcpy(key + prefix.size, rest.data, size);
    /* Tokens are whole characters, so a cut inside a character finds none. */
    for (; size > 0; size--) {
        *id = vocabulary_find(&w->model.vocabulary, (span){key, prefix.size + size});
        if (*id >= 0)
            break;
    }
    return size;
}

static void split_word(const wordpiece *w, workspace *work, span word, size_t characters)
{
    size_t first = work->ids->count;
    size_t at = 0;
    while (at < word.size && characters <= w->max_word_characters) {
        int32_t id;
        span prefix = at ? w->model.vocabulary.inner_prefix : span_of("");
        size_t size = longest_piece(w, prefix, span_slice(word, at, word.size), &id);
        if (size == 0)
            break;
        workspace_add(work, id, span_slice(word, at, at + size));
        at += size;
    }
    if (at < word.size) {
        workspace_keep(work, first);
        workspace_add(work, w->unknown, word);
    }
    workspace_end_word(work, first);
}

static void split(const subword_model *self, workspace *work, span text)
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
        split_word(w, work, span_slice(text, start, at), characters);
        if (punctuation)
            split_word(w, work, span_slice(text, at, next), 1);
        start = next;
        characters = 0;
    }
    split_word(w, work, span_slice(text, start, text.size), characters);
}

static span word_of(const subword_model *self, arena *a, span token)
{
    (void)a;
    const int32_t id = vocabulary_find(&self->vocabulary, token);
    return map_get(&self->vocabulary.inner_ids, &id, sizeof id) ? (span){0} : token;
}

/* ---- Loading ---- */

static wordpiece *create(arena *a)
{
    wordpiece *w = ARENA_NEW(a, wordpiece, 1);
    w->model = (subword_model){.normalize = normalize, .split = split, .word_of = word_of};
    w->model.vocabulary.inner_prefix = span_of(DEFAULT_PREFIX);
    w->normalizer = (bert_normalizer){.clean = true, .separate_chinese = true, .lowercase = true};
    w->max_word_characters = DEFAULT_MAX_WORD_CHARACTERS;
    return w;
}

static qrt_status finish(wordpiece *w, const char *path, span unknown, const subword_model **result,
                         qrt_error *error)
{
    w->model.size = w->model.vocabulary.ids.count;
    w->unknown = vocabulary_find(&w->model.vocabulary, unknown);
    if (w->unknown < 0)
        return FAIL(error, QRT_INVALID,
                    "%s: the vocabulary lacks its unknown token, %s; spaces around a token count "
                    "as part of it",
                    path, span_quoted(unknown).text);
    *result = &w->model;
    return QRT_OK;
}

/* With no "do_lower_case", transformers lowers text and strips its accents, which ruins a cased
 * model. So that is done only if the vocabulary agrees, or if tokenizer.json asks for it. `saved`
 * is that file's normalizer, or NULL. */
static void infer_case(wordpiece *w, const char *path, const json_t *saved)
{
    if (json_is_true(config_member(saved, "lowercase")))
        return;
    const letter_case shown = letter_case_of(&w->model.vocabulary);
    w->normalizer.lowercase = !shown.has_capitals;
    w->normalizer.strip_accents = shown.has_capitals
                                      ? json_is_true(config_member(saved, "strip_accents"))
                                      : !shown.has_accents;
    if (shown.has_capitals || shown.has_accents)
        log_choice("%s has %s and \"do_lower_case\" is not set, so text keeps them", path,
                   shown.has_capitals ? "capitals" : "accents");
}

/* BERT's classes replace three switches of tokenizer.json with their own, even with their defaults.
 * In transformers 4, MPNet's leaves the one for Chinese. */
static qrt_status configure_normalizer(wordpiece *w, const char *vocabulary_path,
                                       const json_t *saved, const tokenizer_settings *settings,
                                       qrt_error *error)
{
    bert_normalizer *n = &w->normalizer;
    const char *path = settings->file.path;
    const json_t *root = settings->file.root;
    n->lowercase = true;
    TRY(member_switch(path, root, "do_lower_case", &n->lowercase, error));
    n->strip_accents = n->lowercase;
    if (!config_member(root, "do_lower_case"))
        infer_case(w, vocabulary_path, saved);
    TRY(member_switch(path, root, "strip_accents", &n->strip_accents, error));
    if (saved && has_style(settings, STYLE_MPNET) && !settings->rebuilds)
        return QRT_OK;
    n->separate_chinese = true;
    return member_switch(path, root, "tokenize_chinese_chars", &n->separate_chinese, error);
}

static qrt_status read_normalizer(bert_normalizer *n, const config_file *file, qrt_error *error)
{
    part_steps steps = normalizer_steps(file);
    const json_t *part = take_step(&steps, "BertNormalizer");
    TRY(refuse_more_normalizers(file, &steps, "WordPiece",
                                "Lowercase and BertNormalizer, in this order", error));
    if (!part)
        *n = (bert_normalizer){0};
    TRY(member_switch(file->path, part, "clean_text", &n->clean, error));
    TRY(member_switch(file->path, part, "handle_chinese_chars", &n->separate_chinese, error));
    TRY(member_switch(file->path, part, "lowercase", &n->lowercase, error));
    n->strip_accents = n->lowercase;
    return member_switch(file->path, part, "strip_accents", &n->strip_accents, error);
}

/* Reads all but the vocabulary. */
static qrt_status read_parts(wordpiece *w, arena *a, const config_file *file, const char **unknown,
                             qrt_error *error)
{
    TRY(read_normalizer(&w->normalizer, file, error));
    TRY(part_require(file, "pre_tokenizer", "BertPreTokenizer", "WordPiece", error));
    const json_t *part = config_member(file->root, "model");
    const char *prefix = DEFAULT_PREFIX;
    TRY(member_text(file->path, part, "unk_token", unknown, error));
    TRY(member_text(file->path, part, "continuing_subword_prefix", &prefix, error));
    w->model.vocabulary.inner_prefix = span_of(arena_printf(a, "%s", prefix));
    return member_count(file->path, part, "max_input_chars_per_word", &w->max_word_characters,
                        error);
}

qrt_status wordpiece_from_json(arena *a, const config_file *file,
                               const tokenizer_settings *settings, const subword_model **result,
                               qrt_error *error)
{
    wordpiece *w = create(a);
    const char *unknown = "[UNK]";
    if (settings->rebuilds)
        unknown = settings->special[SPECIAL_UNK].content;
    else
        TRY(read_parts(w, a, file, &unknown, error));
    json_t *tokens = config_member(config_member(file->root, "model"), "vocab");
    TRY(vocabulary_read(&w->model.vocabulary, a, file->path, tokens, error));
    const json_t *saved = config_member(file->root, "normalizer");
    /* The classes of transformers 4 do not look for their switches inside a Sequence. */
    const bool has_switches = settings->rebuilds || strcmp(part_type(saved), "BertNormalizer") == 0;
    if (has_switches && (has_style(settings, STYLE_BERT) || has_style(settings, STYLE_MPNET)))
        TRY(configure_normalizer(w, file->path, saved, settings, error));
    return finish(w, file->path, span_of(unknown), result, error);
}

qrt_status wordpiece_from_lines(arena *a, const model_folder *folder, const char *name,
                                const tokenizer_settings *settings, const subword_model **result,
                                qrt_error *error)
{
    wordpiece *w = create(a);
    char *text;
    size_t size;
    const char *path = model_folder_place(a, folder, name);
    TRY(model_folder_text(a, folder, name, MAX_VOCABULARY_BYTES, &text, &size, error));
    span rest = {text, size};
    span line;
    bool warned = false;
    for (int32_t id = 0; span_line(&rest, &line); id++) {
        if (line.size == 0 && !warned && span_trim(rest).size > 0)
            log_warning("%s:%d: this empty line takes an id, which moves all the tokens after it",
                        path, id + 1);
        warned = warned || line.size == 0;
        TRY(vocabulary_add(&w->model.vocabulary, a, path, line, id, error));
    }
    TRY(configure_normalizer(w, path, NULL, settings, error));
    return finish(w, path, span_of(settings->special[SPECIAL_UNK].content), result, error);
}
