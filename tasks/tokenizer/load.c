/* Puts a tokenizer together from a folder, as transformers' AutoTokenizer does. The padding and the
 * truncation length that tokenizer.json may hold are left over from its last use: transformers
 * replaces them at each call, so they are not read. */
#include "tasks/tokenizer/keys.h"
#include "tasks/tokenizer/models/byte_pairs.h"
#include "tasks/tokenizer/models/unigram.h"
#include "tasks/tokenizer/models/wordpiece.h"
#include "tasks/tokenizer/parts.h"
#include "tasks/tokenizer/pipeline.h"

#include <malloc.h>
#include <strings.h>

const char *const tokenizer_files[] = {
    "tokenizer.json",    "vocab.txt",  "spiece.model",          "sentencepiece.bpe.model",
    "vocab.json",        "merges.txt", "tokenizer_config.json", "special_tokens_map.json",
    "added_tokens.json", NULL};

typedef struct loader {
    arena *arena;   /* the tokenizer's */
    arena *scratch; /* for the files' content */
    model_folder *folder;
    tokenizer_changes changes;
    config_file json;
    tokenizer_settings settings;
    tokenizer *tokenizer;
    LIST(added_token *) added;
    map added_by_content;
    int64_t next_id;
} loader;

/* Older files do not name the model's type, so it is inferred from the model's keys. */
static qrt_status read_kind(const config_file *file, const char **kind, qrt_error *error)
{
    const json_t *part = config_member(file->root, "model");
    if (!json_is_object(part))
        return FAIL(error, QRT_INVALID, "%s: there is no \"model\" object", file->path);
    if (config_member(part, "merges"))
        *kind = "BPE";
    else if (json_is_array(config_member(part, "vocab")))
        *kind = "Unigram";
    else
        *kind = config_member(part, "continuing_subword_prefix") ? "WordPiece" : "WordLevel";
    return member_text(file->path, part, "type", kind, error);
}

static qrt_status load_json_model(loader *l, qrt_error *error)
{
    const subword_model **result = &l->tokenizer->model;
    const char *kind;
    TRY(read_kind(&l->json, &kind, error));
    if (l->settings.rebuilds && strcmp(kind, tokenizer_styles[l->settings.family->style].kind) != 0)
        return FAIL(
            error, QRT_UNSUPPORTED,
            "%s: the tokenizer is %s, but its class is that of %s; to use the file as it is, set "
            "\"tokenizer_class\" to TokenizersBackend in %s",
            l->json.path, kind, l->settings.family->name, l->settings.file.path);
    if (strcmp(kind, "WordPiece") == 0)
        return wordpiece_from_json(l->arena, &l->json, &l->settings, result, error);
    if (strcmp(kind, "Unigram") == 0)
        return unigram_from_json(l->arena, &l->json, &l->settings, result, error);
    if (strcmp(kind, "BPE") == 0)
        return byte_pairs_from_json(l->arena, &l->json, &l->settings, result, error);
    return FAIL(error, QRT_UNSUPPORTED,
                "%s: the tokenizer is %s, and qrt has only WordPiece, Unigram and byte-level BPE",
                l->json.path, kind);
}

static qrt_status load_family_model(loader *l, qrt_error *error)
{
    const subword_model **result = &l->tokenizer->model;
    tokenizer_style style = l->settings.family ? l->settings.family->style : STYLE_BERT;
    const char *name = tokenizer_styles[style].file;
    if (!l->settings.family || !model_folder_has(l->folder, name))
        return FAIL(error, QRT_NOT_FOUND,
                    "%s has no tokenizer.json or %s; name the tokenizer's folder with {tokenizer}",
                    model_folder_path(l->folder), name);
    if (style == STYLE_T5 || style == STYLE_XLM_ROBERTA)
        return unigram_from_proto(l->arena, l->scratch, l->folder, name, &l->settings, result,
                                  error);
    if (style == STYLE_ROBERTA)
        return byte_pairs_from_files(l->arena, l->scratch, l->folder, &l->settings, result, error);
    return wordpiece_from_lines(l->arena, l->folder, name, &l->settings, result, error);
}

static bool uses_json_model(const loader *l)
{
    return l->json.root && !l->settings.prefers_slow;
}

static qrt_status load_model(loader *l, qrt_error *error)
{
    if (l->settings.foreign_class)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the tokenizer is that of %s, and qrt has only those of BERT, RoBERTa, "
                    "XLM-RoBERTa and T5; give this model token ids, in .npz files",
                    model_folder_path(l->folder), l->settings.foreign_class);
    if (!uses_json_model(l))
        return load_family_model(l, error);
    TRY(load_json_model(l, error));
    l->tokenizer->lowers_first = !l->settings.rebuilds && normalizer_lowers_first(&l->json);
    return tokenizer_check_fields(&l->json, error);
}

/* As in the tokenizers library, a saved id only orders the tokens: each has the vocabulary's id for
 * its content, or else the next free one. */
static void add_token(loader *l, added_token token, bool replace)
{
    if (!token.content || !*token.content)
        return;
    span content = span_of(token.content);
    added_token *kept = map_get(&l->added_by_content, content.data, content.size);
    if (kept && !replace)
        return;
    if (!kept) {
        int32_t known = vocabulary_find(&l->tokenizer->model->vocabulary, content);
        kept = ARENA_NEW(l->arena, added_token, 1);
        kept->content = arena_text(l->arena, content.data, content.size);
        kept->id = known >= 0 ? known : (int32_t)l->next_id;
        if (kept->id >= l->next_id)
            l->next_id = (int64_t)kept->id + 1;
        LIST_PUSH(l->scratch, l->added, kept);
        map_put(l->scratch, &l->added_by_content, content.data, content.size, kept);
    }
    token.id = kept->id;
    token.content = kept->content;
    *kept = token;
}

static qrt_status collect_added_tokens(loader *l, qrt_error *error)
{
    l->next_id = (int64_t)l->tokenizer->model->size;
    const json_t *saved = config_member(l->json.root, "added_tokens");
    for (size_t i = 0; i < json_array_size(saved); i++) {
        added_token token;
        TRY(added_token_read(l->json.path, json_array_get(saved, i), false, &token, error));
        add_token(l, token, true);
    }
    const tokenizer_settings *s = &l->settings;
    for (size_t i = 0; i < s->of_model.count; i++)
        add_token(l, s->of_model.items[i], true);
    for (size_t i = 0; i < s->added.count; i++)
        add_token(l, s->added.items[i], s->added_replace);
    for (size_t i = 0; i < SPECIAL_COUNT; i++)
        add_token(l, s->special[i], s->special[i].lstrip && !s->added_replace && !s->version_5);
    for (size_t i = 0; i < s->more_special.count; i++)
        add_token(l, s->more_special.items[i], false);
    return QRT_OK;
}

static void index_added_tokens(loader *l)
{
    tokenizer *t = l->tokenizer;
    workspace w = {.arena = l->scratch};
    for (size_t i = 0; i < l->added.count; i++) {
        added_token *token = l->added.items[i];
        map_put(l->arena, &t->added_by_id, &token->id, sizeof token->id, token);
        if (token->special && l->settings.split_special_tokens)
            continue;
        if (!token->normalized) {
            matcher_add(&t->raw_tokens, l->arena, span_of(token->content), token);
            continue;
        }
        tokenizer_normalize(t, &w, span_of(token->content));
        matcher_add(&t->normalized_tokens, l->arena, (span){w.normalized.items, w.normalized.count},
                    token);
    }
}

/* Returns `absent` if the tokenizer lacks the token. */
static int32_t special_id(const loader *l, special_token which, int32_t absent)
{
    const char *content = l->settings.special[which].content;
    const added_token *token =
        content ? map_get(&l->added_by_content, content, strlen(content)) : NULL;
    return token ? token->id : absent;
}

/* `configured` is the side in tokenizer_config.json, or NULL for that of tokenizer.json's part. */
static qrt_status read_side(const loader *l, const char *part, const char *configured,
                            bool *is_left, qrt_error *error)
{
    const char *side = "right";
    TRY(member_text(l->json.path, config_member(l->json.root, part), "direction", &side, error));
    *is_left = strcasecmp(configured ? configured : side, "left") == 0;
    return QRT_OK;
}

static token_templates family_templates(const loader *l)
{
    const tokenizer_style style = l->settings.family->style;
    if (style == STYLE_T5)
        return templates_ending(l->arena, special_id(l, SPECIAL_EOS, 0));
    const bool by_ends =
        l->settings.rebuilds && (style == STYLE_XLM_ROBERTA || style == STYLE_CAMEMBERT);
    return templates_standard(l->arena, special_id(l, by_ends ? SPECIAL_BOS : SPECIAL_CLS, 0),
                              special_id(l, by_ends ? SPECIAL_EOS : SPECIAL_SEP, 0),
                              style != STYLE_BERT);
}

static qrt_status load_templates(loader *l, qrt_error *error)
{
    tokenizer *t = l->tokenizer;
    if (uses_json_model(l) && !l->settings.rebuilds) {
        const json_t *processor = config_member(l->json.root, "post_processor");
        TRY(member_switch(l->json.path, processor, "trim_offsets", &t->trims_places, error));
        TRY(templates_read(l->arena, &l->json, &t->templates, error));
    } else {
        t->templates = family_templates(l);
    }
    if (!has_style(&l->settings, STYLE_ROBERTA))
        return QRT_OK;
    /* RoBERTa's class replaces tokenizer.json's switch with its own, even with its default. */
    const config_file *file = &l->settings.file;
    t->trims_places = true;
    return member_switch(file->path, file->root, "trim_offsets", &t->trims_places, error);
}

static void drop_special_pieces(piece_list *pieces)
{
    size_t kept = 0;
    for (size_t i = 0; i < pieces->count; i++)
        if (pieces->items[i].kind != PIECE_TOKEN)
            pieces->items[kept++] = pieces->items[i];
    pieces->count = kept;
}

static qrt_status load(loader *l, qrt_error *error)
{
    TRY(model_folder_settings(l->scratch, l->folder, "tokenizer.json", &l->json, error));
    TRY(tokenizer_settings_read(l->scratch, l->folder, l->json.root, l->changes.keys, &l->settings,
                                error));
    TRY(load_model(l, error));
    TRY(collect_added_tokens(l, error));
    index_added_tokens(l);
    TRY(load_templates(l, error));

    tokenizer *t = l->tokenizer;
    if (l->changes.omits_special_tokens) {
        drop_special_pieces(&t->templates.single);
        drop_special_pieces(&t->templates.pair);
    }
    t->truncated_text = l->changes.truncated_text;
    t->pad_id = special_id(l, SPECIAL_PAD, 0);
    t->unknown_id = special_id(l, SPECIAL_UNK, -1);
    t->max_length = l->settings.max_length;
    t->gives_types = l->settings.gives_types;
    t->cleans_up = l->settings.cleans_up;
    t->settings_path = arena_printf(l->arena, "%s", l->settings.file.path);
    TRY(read_side(l, "padding", l->settings.padding_side, &t->pads_left, error));
    return read_side(l, "truncation", l->settings.truncation_side, &t->truncates_left, error);
}

qrt_status tokenizer_load(arena *a, model_folder *folder, tokenizer **result, qrt_error *error)
{
    return tokenizer_load_changed(a, folder, (tokenizer_changes){0}, result, error);
}

qrt_status tokenizer_load_changed(arena *a, model_folder *folder, tokenizer_changes changes,
                                  tokenizer **result, qrt_error *error)
{
    *result = ARENA_NEW(a, tokenizer, 1);
    loader l = {.arena = a,
                .scratch = arena_create(a),
                .folder = folder,
                .changes = changes,
                .tokenizer = *result};
    qrt_status status = load(&l, error);
    arena_destroy(l.scratch);
    /* The parsed JSON was many small blocks, which free() alone keeps from the system. */
    malloc_trim(0);
    return status;
}
