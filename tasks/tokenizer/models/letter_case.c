#include "tasks/tokenizer/models/letter_case.h"

#include "tasks/tokenizer/characters.h"

#include <utf8proc.h>

/* An uncased vocabulary may have a few such tokens, added by hand. Capitals are counted among the
 * tokens whose letters have a case, so that they show in a vocabulary that is mostly Korean. */
#define LEAST_SHARE_OF_CAPITALS 0.02
#define LEAST_SHARE_OF_ACCENTS 0.05
#define FEWEST_ACCENTS 32

typedef struct token_traits {
    bool capital, small, accent;
} token_traits;

/* Hangul's syllables count as accented, since stripping accents takes them apart. */
static token_traits traits_of(span token)
{
    token_traits traits = {0};
    for (size_t at = 0; at < token.size;) {
        const int32_t c = character_next(token, &at);
        if (c < FIRST_NON_ASCII) {
            traits.capital |= c >= 'A' && c <= 'Z';
            traits.small |= c >= 'a' && c <= 'z';
            continue;
        }
        int32_t parts[MAX_DECOMPOSITION];
        traits.capital |= character_lower(c) != c;
        traits.small |= utf8proc_islower(c) != 0;
        traits.accent |= character_is_accent(c) || character_decompose(c, parts) > 1;
    }
    return traits;
}

/* Such as "[CLS]" and "<S>". */
static bool is_marker(span token)
{
    return token.size > 0 && (token.data[0] == '[' || token.data[0] == '<');
}

letter_case letter_case_of(const vocabulary *v)
{
    size_t capitals = 0, cased = 0, accents = 0;
    const void *key;
    for (size_t cursor = 0, size; map_next(&v->ids, &cursor, &key, &size);) {
        const span token = {key, size};
        if (is_marker(token))
            continue;
        const token_traits traits = traits_of(token);
        capitals += traits.capital;
        cased += traits.capital || traits.small;
        accents += traits.accent;
    }
    return (letter_case){.has_capitals = (double)capitals > LEAST_SHARE_OF_CAPITALS * (double)cased,
                         .has_accents =
                             accents >= FEWEST_ACCENTS &&
                             (double)accents > LEAST_SHARE_OF_ACCENTS * (double)v->ids.count};
}
