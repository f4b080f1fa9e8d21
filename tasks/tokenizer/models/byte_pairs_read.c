#include "core/base/file.h"
#include "tasks/tokenizer/characters.h"
#include "tasks/tokenizer/models/byte_pairs.h"
#include "tasks/tokenizer/parts.h"

#include <utf8proc.h>

/* Byte-level BPE's alphabet: a byte that is a visible Latin-1 character stands for itself, and the
 * other bytes, in order, are written as the characters from U+0100 on. */
static bool is_visible(int32_t byte)
{
    return (byte >= '!' && byte <= '~') || (byte >= 0xA1 && byte != 0xAD);
}

static qrt_status read_tokens(byte_pairs *b, arena *a, const char *path, json_t *tokens,
                              qrt_error *error)
{
    TRY(vocabulary_read(&b->model.vocabulary, a, path, tokens, error));
    b->model.size = b->model.vocabulary.ids.count;
    int32_t stand_in = UINT8_MAX + 1;
    for (int32_t byte = 0; byte <= UINT8_MAX; byte++) {
        uint8_t token[MAX_UTF8_BYTES];
        size_t size = (size_t)utf8proc_encode_char(is_visible(byte) ? byte : stand_in++, token);
        b->byte_ids[byte] = vocabulary_find(&b->model.vocabulary, (span){(char *)token, size});
        if (b->byte_ids[byte] < 0)
            return FAIL(error, QRT_INVALID, "%s: the vocabulary has no token for the byte %d", path,
                        byte);
    }
    return QRT_OK;
}

/* transformers replaces tokenizer.json's switch with this one, even with its default. */
static qrt_status configure_prefix(byte_pairs *b, const tokenizer_settings *settings,
                                   qrt_error *error)
{
    return member_switch(settings->file.path, settings->file.root, "add_prefix_space",
                         &b->prefixes_space, error);
}

/* The caller adds the file and line to an error. */
static qrt_status add_merge(byte_pairs *b, arena *a, span left, span right, size_t rank,
                            qrt_error *error)
{
    const vocabulary *known = &b->model.vocabulary;
    merge m = {{vocabulary_find(known, left), vocabulary_find(known, right)}, -1, (uint32_t)rank};
    if (m.pair[0] >= 0 && m.pair[1] >= 0) {
        char joined[2 * MAX_TOKEN_BYTES];
        memcpy(joined, left.data, left.size);
        memcpy(joined + left.size, right.data, right.size);
        m.merged = vocabulary_find(known, (span){joined, left.size + right.size});
    }
    if (m.merged < 0)
        return FAIL(error, QRT_INVALID, "the vocabulary lacks %s, %s or the two joined",
                    span_quoted(left).text, span_quoted(right).text);
    merge *kept = arena_copy(a, &m, sizeof m);
    map_put(a, &b->merges, kept->pair, sizeof kept->pair, kept);
    return QRT_OK;
}

static qrt_status add_merge_line(byte_pairs *b, arena *a, span line, size_t rank, qrt_error *error)
{
    span left;
    if (!span_split(&line, " ", &left) || !line.data)
        return FAIL(error, QRT_INVALID, "expected two tokens with a space between them");
    return add_merge(b, a, left, line, rank, error);
}

/* "left right" or ["left", "right"] */
static qrt_status add_merge_item(byte_pairs *b, arena *a, const json_t *item, size_t rank,
                                 qrt_error *error)
{
    const char *line = json_string_value(item);
    if (line)
        return add_merge_line(b, a, span_of(line), rank, error);
    const char *left = json_string_value(json_array_get(item, 0));
    const char *right = json_string_value(json_array_get(item, 1));
    if (!left || !right)
        return FAIL(error, QRT_INVALID, "expected two tokens");
    return add_merge(b, a, span_of(left), span_of(right), rank, error);
}

static qrt_status check_parts(const config_file *file, qrt_error *error)
{
    static const char *const foreign[] = {"dropout", "continuing_subword_prefix",
                                          "end_of_word_suffix", "ignore_merges"};
    TRY(part_require(file, "pre_tokenizer", "ByteLevel", "BPE", error));
    const part_steps normalizers = normalizer_steps(file);
    TRY(refuse_more_normalizers(file, &normalizers, "BPE", "Lowercase", error));
    for (size_t i = 0; i < COUNT_OF(foreign); i++)
        TRY(part_refuse_setting(file, "model", foreign[i], error));
    if (json_is_false(config_member(config_member(file->root, "pre_tokenizer"), "use_regex")))
        return FAIL(error, QRT_UNSUPPORTED, "%s: qrt supports ByteLevel only with \"use_regex\"",
                    file->path);
    return QRT_OK;
}

qrt_status byte_pairs_from_json(arena *a, const config_file *file,
                                const tokenizer_settings *settings, const subword_model **result,
                                qrt_error *error)
{
    if (!settings->rebuilds)
        TRY(check_parts(file, error));
    byte_pairs *b = byte_pairs_create(a);
    /* Only version 5's generic class leaves the switch as it is. */
    if (settings->version_5 && !settings->family)
        TRY(member_switch(file->path, config_member(file->root, "pre_tokenizer"),
                          "add_prefix_space", &b->prefixes_space, error));
    else
        TRY(configure_prefix(b, settings, error));
    const json_t *part = config_member(file->root, "model");
    TRY(read_tokens(b, a, file->path, config_member(part, "vocab"), error));
    const json_t *merges = config_member(part, "merges");
    if (!json_is_array(merges))
        return FAIL(error, QRT_INVALID, "%s: the model has no list of \"merges\"", file->path);
    for (size_t i = 0; i < json_array_size(merges); i++) {
        qrt_status status = add_merge_item(b, a, json_array_get(merges, i), i, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s: item %zu of \"merges\"", file->path, i);
    }
    *result = &b->model;
    return QRT_OK;
}

qrt_status byte_pairs_from_files(arena *a, arena *scratch, const model_folder *folder,
                                 const tokenizer_settings *settings, const subword_model **result,
                                 qrt_error *error)
{
    static const char header[] = "#version";
    byte_pairs *b = byte_pairs_create(a);
    const char *path = model_folder_place(scratch, folder, "vocab.json");
    json_t *tokens;
    TRY(model_folder_json(scratch, folder, "vocab.json", &tokens, error));
    TRY(read_tokens(b, a, path, tokens, error));
    TRY(configure_prefix(b, settings, error));

    char *text;
    size_t size;
    path = model_folder_place(scratch, folder, "merges.txt");
    TRY(model_folder_text(scratch, folder, "merges.txt", MAX_VOCABULARY_BYTES, &text, &size,
                          error));
    span rest = {text, size};
    span line;
    for (size_t number = 1; span_line(&rest, &line); number++) {
        if (line.size == 0 || strncmp(line.data, header, sizeof header - 1) == 0)
            continue;
        qrt_status status = add_merge_line(b, a, line, number, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s:%zu", path, number);
    }
    *result = &b->model;
    return QRT_OK;
}
