/* Reads sentencepiece_model.proto. Like transformers' fast tokenizers, it takes only the pieces and
 * the character map from the file, and the treatment of spaces from the tokenizer's settings. */
#include "core/base/protobuf.h"
#include "tasks/tokenizer/models/unigram.h"

enum { MODEL_PIECE = 1, MODEL_TRAINER = 2, MODEL_NORMALIZER = 3 };
enum { PIECE_TEXT = 1, PIECE_SCORE = 2, PIECE_TYPE = 3 };
enum { TYPE_CONTROL = 3, TYPE_USER_DEFINED = 4 };
enum { TRAINER_ALGORITHM = 3, TRAINER_UNKNOWN = 40 };
enum { ALGORITHM_UNIGRAM = 1 };
enum { NORMALIZER_MAP = 2 };

/* In XLM-RoBERTa these four replace the file's first three pieces, so other ids rise by one. */
static const char *const xlm_roberta_start[] = {"<s>", "<pad>", "</s>", "<unk>"};
enum { XLM_ROBERTA_REPLACED = 3 };

typedef struct saved_piece {
    const char *text;
    float score;
    int64_t type;
} saved_piece;

typedef struct saved_model {
    LIST(saved_piece) pieces;
    int64_t algorithm, unknown;
    bytes character_map;
    bool has_trainer, has_normalizer;
} saved_model;

static saved_piece parse_piece(arena *a, message m)
{
    saved_piece piece = {.text = ""};
    while (wire_next(&m)) {
        if (m.field == PIECE_TEXT)
            piece.text = wire_text(a, &m);
        else if (m.field == PIECE_SCORE)
            piece.score = wire_float(&m);
        else if (m.field == PIECE_TYPE)
            piece.type = wire_integer(&m);
    }
    return piece;
}

static void parse_trainer(message m, saved_model *saved)
{
    saved->has_trainer = true;
    while (wire_next(&m)) {
        if (m.field == TRAINER_ALGORITHM)
            saved->algorithm = wire_integer(&m);
        else if (m.field == TRAINER_UNKNOWN)
            saved->unknown = wire_integer(&m);
    }
}

static void parse_normalizer(message m, saved_model *saved)
{
    saved->has_normalizer = true;
    while (wire_next(&m))
        if (m.field == NORMALIZER_MAP)
            saved->character_map = wire_bytes(&m);
}

static qrt_status parse(arena *a, const char *path, bytes content, saved_model *saved,
                        qrt_error *error)
{
    if (content.size > MAX_VOCABULARY_BYTES)
        return FAIL(error, QRT_UNSUPPORTED, "%s: is over %zu MiB", path,
                    MAX_VOCABULARY_BYTES >> 20);
    bool damaged = false;
    for (message m = wire_open(content, &damaged); wire_next(&m);) {
        if (m.field == MODEL_PIECE)
            LIST_PUSH(a, saved->pieces, parse_piece(a, wire_child(&m)));
        else if (m.field == MODEL_TRAINER)
            parse_trainer(wire_child(&m), saved);
        else if (m.field == MODEL_NORMALIZER)
            parse_normalizer(wire_child(&m), saved);
    }
    /* These two fields come last, so a file that is truncated between pieces lacks them. */
    if (damaged || !saved->has_trainer || !saved->has_normalizer || saved->pieces.count == 0)
        return FAIL(error, QRT_INVALID,
                    "%s: is cut short or damaged, or is not a SentencePiece model", path);
    if (saved->algorithm != ALGORITHM_UNIGRAM)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: of SentencePiece's algorithms, qrt supports only Unigram", path);
    return QRT_OK;
}

static qrt_status read_marking(unigram *u, const config_file *file, qrt_error *error)
{
    /* transformers only tests the switch for truth, so null is false. */
    bool prefixes = !json_is_null(json_object_get(file->root, "add_prefix_space"));
    bool legacy = true;
    TRY(member_switch(file->path, file->root, "add_prefix_space", &prefixes, error));
    TRY(member_switch(file->path, file->root, "legacy", &legacy, error));
    u->marking = legacy ? MARK_ALWAYS : MARK_FIRST;
    if (!prefixes)
        u->marking = MARK_NEVER;
    u->decodes_first_mark = !prefixes;
    return QRT_OK;
}

static qrt_status add_pieces(unigram *u, arena *a, const char *path, const saved_model *saved,
                             size_t first, qrt_error *error)
{
    for (size_t i = first; i < saved->pieces.count; i++) {
        const saved_piece *piece = &saved->pieces.items[i];
        TRY(unigram_add(u, a, path, piece->text, piece->score, error));
    }
    return QRT_OK;
}

static qrt_status build_t5(unigram *u, arena *a, const char *path, const saved_model *saved,
                           const tokenizer_settings *settings, qrt_error *error)
{
    if (!settings->rebuilds)
        TRY(read_marking(u, &settings->file, error));
    TRY(add_pieces(u, a, path, saved, 0, error));
    for (size_t i = settings->extra_ids; i > 0; i--)
        TRY(unigram_add(u, a, path, extra_id_token(a, i - 1), 0, error));
    return QRT_OK;
}

static qrt_status build_xlm_roberta(unigram *u, arena *a, const char *path,
                                    const saved_model *saved, qrt_error *error)
{
    for (size_t i = 0; i < COUNT_OF(xlm_roberta_start); i++)
        TRY(unigram_add(u, a, path, xlm_roberta_start[i], 0, error));
    TRY(add_pieces(u, a, path, saved, XLM_ROBERTA_REPLACED, error));
    return unigram_add(u, a, path, "<mask>", 0, error);
}

qrt_status unigram_from_proto(arena *a, arena *scratch, const model_folder *folder,
                              const char *name, tokenizer_settings *settings,
                              const subword_model **result, qrt_error *error)
{
    saved_model saved = {.algorithm = ALGORITHM_UNIGRAM};
    const char *path = model_folder_place(scratch, folder, name);
    bytes content;
    TRY(model_folder_bytes(scratch, folder, name, &content, error));
    TRY(parse(scratch, path, content, &saved, error));
    for (size_t i = 0; i < saved.pieces.count; i++) {
        const saved_piece *piece = &saved.pieces.items[i];
        if (piece->type == TYPE_CONTROL || piece->type == TYPE_USER_DEFINED)
            LIST_PUSH(
                scratch, settings->of_model,
                (added_token){.content = piece->text, .special = piece->type == TYPE_CONTROL});
    }

    unigram *u = unigram_create(a);
    if (settings->rebuilds)
        TRY(unigram_rebuild(u, settings, error));
    else
        u->normalizer = (spm_normalizer){.strip_right = true, .spaces = span_of(SPACE_MARK)};
    TRY(spm_normalizer_read_map(&u->normalizer, a, path, saved.character_map, error));
    bool t5 = has_style(settings, STYLE_T5);
    TRY(t5 ? build_t5(u, a, path, &saved, settings, error)
           : build_xlm_roberta(u, a, path, &saved, error));
    return unigram_finish(u, path, t5 ? saved.unknown : XLM_ROBERTA_UNKNOWN, result, error);
}
