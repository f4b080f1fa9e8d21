#include "tasks/tokenizer/normalizers.h"

#include "tasks/tokenizer/characters.h"

/* ---- The character map ---- */

/* The size of the trie in 32 bits, the trie, and strings that each end in a NUL. */
qrt_status spm_normalizer_read_map(spm_normalizer *n, arena *a, const char *path, bytes content,
                                   qrt_error *error)
{
    if (content.size == 0)
        return QRT_OK;
    uint32_t trie_bytes = 0;
    if (content.size > sizeof trie_bytes)
        memcpy(&trie_bytes, content.data, sizeof trie_bytes);
    if (trie_bytes == 0 || trie_bytes % sizeof *n->units != 0 ||
        trie_bytes >= content.size - sizeof trie_bytes || content.data[content.size - 1] != 0)
        return FAIL(error, QRT_INVALID, "%s: the precompiled character map is damaged", path);
    size_t size = content.size - sizeof trie_bytes;
    n->units = arena_copy(a, content.data + sizeof trie_bytes, size);
    n->unit_count = trie_bytes / sizeof *n->units;
    n->replacements = (span){(const char *)n->units + trie_bytes, size - trie_bytes};
    return QRT_OK;
}

/* The fields of a unit, in the layout of the darts-clone library. */
#define IS_LEAF 0x80000000U
#define LABEL 0xFFU
#define HAS_LEAF 0x100U
#define FAR_CHILDREN 0x200U

static size_t children_of(const spm_normalizer *n, size_t at)
{
    uint32_t unit = n->units[at];
    return at ^ (unit >> 10 << (unit & FAR_CHILDREN ? 8 : 0));
}

/* The replacement for the shortest prefix of `key` that is in the map; or NULL. */
static const char *replacement_of(const spm_normalizer *n, span key)
{
    size_t children = children_of(n, 0);
    for (size_t i = 0; i < key.size; i++) {
        uint8_t byte = (uint8_t)key.data[i];
        size_t at = children ^ byte;
        if (at >= n->unit_count || (n->units[at] & (IS_LEAF | LABEL)) != byte)
            return NULL;
        children = children_of(n, at);
        if (n->units[at] & HAS_LEAF) {
            size_t offset = children < n->unit_count ? n->units[children] & ~IS_LEAF : SIZE_MAX;
            return offset < n->replacements.size ? n->replacements.data + offset : NULL;
        }
    }
    return NULL;
}

/* ---- Text ---- */

/* The tokenizers library looks up a grapheme cluster of up to this size as a whole, and replaces
 * all of it by the shortest match. That can drop an accent, which SentencePiece itself keeps. */
#define MAX_MAPPED_CLUSTER_BYTES 5

typedef struct writer {
    const spm_normalizer *normalizer;
    workspace *workspace;
    size_t filled;    /* the size up to the last character that is not white space */
    size_t spaces;    /* the length of the current run of spaces */
    size_t run_start; /* the size before that run */
} writer;

static void put_character(writer *out, int32_t c, span character, span source)
{
    const spm_normalizer *n = out->normalizer;
    workspace *w = out->workspace;
    bool blank = character_is_space(c);
    if (blank && n->strip_left && out->filled == 0)
        return;
    out->spaces = c == ' ' ? out->spaces + 1 : 0;
    if (out->spaces == 1)
        out->run_start = w->normalized.count;
    if (out->spaces > 1 && n->spaces.data) {
        workspace_cut(w, out->run_start);
        character = n->spaces;
    }
    workspace_write(w, character, source);
    if (!blank)
        out->filled = w->normalized.count;
}

/* Each character's origin is the character at its position in `source`, or else the last one. */
static void put_text(writer *out, span text, span source)
{
    span origin = source;
    for (size_t at = 0, from = 0; at < text.size;) {
        size_t start = from;
        if (from < source.size) {
            character_next(source, &from);
            origin = span_slice(source, start, from);
        }
        start = at;
        int32_t c = character_next(text, &at);
        put_character(out, c, span_slice(text, start, at), origin);
    }
}

static void put_cluster(writer *out, span cluster)
{
    const spm_normalizer *n = out->normalizer;
    const char *whole =
        cluster.size <= MAX_MAPPED_CLUSTER_BYTES ? replacement_of(n, cluster) : NULL;
    if (whole) {
        put_text(out, span_of(whole), cluster);
        return;
    }
    for (size_t start = 0, end = 0; start < cluster.size; start = end) {
        character_next(cluster, &end);
        span character = span_slice(cluster, start, end);
        const char *replacement = replacement_of(n, character);
        put_text(out, replacement ? span_of(replacement) : character, character);
    }
}

void spm_normalize(const spm_normalizer *n, workspace *w, span text)
{
    writer out = {.normalizer = n, .workspace = w};
    if (!n->units)
        put_text(&out, text, text);
    for (size_t start = 0, end; n->units && start < text.size; start = end) {
        end = character_cluster_end(text, start);
        put_cluster(&out, span_slice(text, start, end));
    }
    if (n->strip_right)
        workspace_cut(w, out.filled);
}
