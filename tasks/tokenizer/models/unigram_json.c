/* Reads the arrangements that transformers has written for T5 and XLM-RoBERTa over the years. */
#include "core/base/base64.h"
#include "tasks/tokenizer/models/unigram.h"
#include "tasks/tokenizer/parts.h"

#include <math.h>

static qrt_status read_character_map(spm_normalizer *n, arena *a, const char *path,
                                     const json_t *step, qrt_error *error)
{
    const char *text = "";
    TRY(member_text(path, step, "precompiled_charsmap", &text, error));
    arena *scratch = arena_create(a);
    bytes content;
    qrt_status status =
        base64_parse(scratch, text, &content)
            ? spm_normalizer_read_map(n, a, path, content, error)
            : FAIL(error, QRT_INVALID, "%s: \"precompiled_charsmap\" is not Base64", path);
    arena_destroy(scratch);
    return status;
}

static qrt_status read_replacement(spm_normalizer *n, arena *a, const char *path,
                                   const json_t *step, qrt_error *error)
{
    const char *pattern = "";
    const char *content = "";
    TRY(member_text(path, config_member(step, "pattern"), "Regex", &pattern, error));
    TRY(member_text(path, step, "content", &content, error));
    if (strcmp(pattern, " {2,}") != 0 ||
        (strcmp(content, " ") != 0 && strcmp(content, SPACE_MARK) != 0))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt supports the normalizer Replace only for joining runs of spaces",
                    path);
    n->spaces = span_of(arena_printf(a, "%s", content));
    return QRT_OK;
}

static qrt_status read_normalizer(spm_normalizer *n, arena *a, const config_file *file,
                                  qrt_error *error)
{
    part_steps s = normalizer_steps(file);
    TRY(read_character_map(n, a, file->path, take_step(&s, "Precompiled"), error));
    const json_t *strip = take_step(&s, "Strip");
    TRY(member_switch(file->path, strip, "strip_left", &n->strip_left, error));
    TRY(member_switch(file->path, strip, "strip_right", &n->strip_right, error));
    const json_t *replace = take_step(&s, "Replace");
    if (replace)
        TRY(read_replacement(n, a, file->path, replace, error));
    return refuse_more_normalizers(
        file, &s, "Unigram", "Lowercase, Precompiled, Strip and Replace, in this order", error);
}

static qrt_status read_metaspace(marking *marks, const char *path, const json_t *step,
                                 qrt_error *error)
{
    static const char *const schemes[] = {
        [MARK_ALWAYS] = "always", [MARK_FIRST] = "first", [MARK_NEVER] = "never"};
    const char *mark = "";
    bool prefixes = true;
    bool splits = true;
    TRY(member_text(path, step, "replacement", &mark, error));
    TRY(member_switch(path, step, "split", &splits, error));
    TRY(member_switch(path, step, "add_prefix_space", &prefixes, error));
    if (strcmp(mark, SPACE_MARK) != 0 || !splits)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: qrt supports Metaspace only where it splits words at \"" SPACE_MARK "\"",
                    path);
    const char *scheme = schemes[prefixes ? MARK_ALWAYS : MARK_NEVER];
    TRY(member_text(path, step, "prepend_scheme", &scheme, error));
    for (*marks = 0; *marks < COUNT_OF(schemes); (*marks)++)
        if (strcmp(scheme, schemes[*marks]) == 0)
            return QRT_OK;
    return FAIL(error, QRT_INVALID, "%s: \"prepend_scheme\" must be always, first or never", path);
}

static qrt_status read_pre_tokenizer(unigram *u, const config_file *file, qrt_error *error)
{
    part_steps s = pre_tokenizer_steps(file);
    u->drops_white_space = take_step(&s, "WhitespaceSplit") != NULL;
    const json_t *metaspace = take_step(&s, "Metaspace");
    if (!metaspace || s.taken < s.count)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the pre_tokenizer has the step %s; with Unigram, qrt supports only "
                    "Metaspace, alone or after WhitespaceSplit",
                    file->path, part_type(next_step(&s)));
    return read_metaspace(&u->marking, file->path, metaspace, error);
}

/* A file with no decoder is decoded by undoing its pre-tokenizer. */
static qrt_status read_decoder(unigram *u, const config_file *file, qrt_error *error)
{
    const json_t *decoder = config_member(file->root, "decoder");
    marking marks = u->marking;
    if (decoder) {
        TRY(part_require(file, "decoder", "Metaspace", "Unigram", error));
        TRY(read_metaspace(&marks, file->path, decoder, error));
    }
    u->decodes_first_mark = marks == MARK_NEVER;
    return QRT_OK;
}

static qrt_status read_parts(unigram *u, arena *a, const config_file *file, qrt_error *error)
{
    TRY(read_normalizer(&u->normalizer, a, file, error));
    TRY(read_pre_tokenizer(u, file, error));
    TRY(part_refuse_setting(file, "model", "byte_fallback", error));
    return read_decoder(u, file, error);
}

/* The classes of transformers 5 keep the first character map, wherever it is among the steps. */
static qrt_status rebuild_parts(unigram *u, arena *a, const config_file *file,
                                const tokenizer_settings *settings, qrt_error *error)
{
    part_steps s = normalizer_steps(file);
    while (next_step(&s) && strcmp(part_type(next_step(&s)), "Precompiled") != 0)
        s.taken++;
    TRY(read_character_map(&u->normalizer, a, file->path, next_step(&s), error));
    return unigram_rebuild(u, settings, error);
}

/* Those classes also fix the unknown token's id. CamemBERT's looks the token up. */
static int64_t rebuilt_unknown(const unigram *u, const tokenizer_settings *settings)
{
    if (has_style(settings, STYLE_CAMEMBERT))
        return vocabulary_find(&u->model.vocabulary,
                               span_of(settings->special[SPECIAL_UNK].content));
    return has_style(settings, STYLE_T5) ? T5_UNKNOWN : XLM_ROBERTA_UNKNOWN;
}

/* The tokenizers library rounds a number's digits to a double and then divides by a power of ten,
 * which may be off in the last bit. That bit decides between covers that have the same pieces in
 * another order, as in "-------". The digits are the fewest that give `score`; up to 15 are exact.
 */
static double as_the_library_reads(double score)
{
    const long double exact_digits = 1e14L;
    const long double exact_power = 1e22L;
    long double power = 1;
    while (fabsl(score * power) < exact_digits && power < exact_power)
        power *= 10;
    while (power <= exact_power) {
        long double digits = rintl(score * power);
        if ((double)(digits / power) == score)
            return (double)digits / (double)power;
        power *= 10;
    }
    return score;
}

/* [["piece", score], ...] */
static qrt_status read_pieces(unigram *u, arena *a, const char *path, const json_t *list,
                              qrt_error *error)
{
    for (size_t i = 0; i < json_array_size(list); i++) {
        const char *piece = json_string_value(json_array_get(json_array_get(list, i), 0));
        const json_t *score = json_array_get(json_array_get(list, i), 1);
        if (!piece || !json_is_number(score))
            return FAIL(error, QRT_INVALID, "%s: item %zu of \"vocab\" is not a piece and a score",
                        path, i);
        TRY(unigram_add(u, a, path, piece, as_the_library_reads(json_number_value(score)), error));
    }
    return QRT_OK;
}

qrt_status unigram_from_json(arena *a, const config_file *file, const tokenizer_settings *settings,
                             const subword_model **result, qrt_error *error)
{
    unigram *u = unigram_create(a);
    TRY(settings->rebuilds ? rebuild_parts(u, a, file, settings, error)
                           : read_parts(u, a, file, error));
    const json_t *part = config_member(file->root, "model");
    TRY(read_pieces(u, a, file->path, config_member(part, "vocab"), error));
    int64_t unknown;
    if (settings->rebuilds)
        unknown = rebuilt_unknown(u, settings);
    else if (!json_whole_number(config_member(part, "unk_id"), &unknown))
        unknown = -1;
    return unigram_finish(u, file->path, unknown, result, error);
}
