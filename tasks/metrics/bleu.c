#include "tasks/metrics/bleu.h"

#include "core/base/map.h"
#include "tasks/tokenizer/characters.h"

#include <ctype.h>
#include <math.h>

/* ---- Words, as mteval-v13a finds them ---- */

static const char *const replacements[][2] = {{"<skipped>", ""}, {"-\n", ""},   {"&quot;", "\""},
                                              {"&amp;", "&"},    {"&lt;", "<"}, {"&gt;", ">"}};

#define SYMBOLS "!\"#$%&()*+/:;<=>?@[\\]^_`{|}~"

/* Python's split() also splits at the four ASCII information separators. */
static bool is_separator(int32_t c)
{
    return character_is_space(c) || (c >= 0x1C && c <= 0x1F);
}

static span without_last_separators(span text)
{
    for (size_t at = text.size; at > 0 && is_separator(character_previous(text, &at));)
        text.size = at;
    return text;
}

static bool is_stop(uint8_t c)
{
    return c == '.' || c == ',';
}

static bool is_stop_after_no_digit(uint8_t first, uint8_t second)
{
    return !isdigit(first) && is_stop(second);
}

static bool is_stop_before_no_digit(uint8_t first, uint8_t second)
{
    return is_stop(first) && !isdigit(second);
}

static bool is_dash_after_digit(uint8_t first, uint8_t second)
{
    return isdigit(first) && second == '-';
}

/* Puts spaces around one byte, the first or the second, of each pair that matches. Pairs do not
 * overlap, as with a regular expression, which decides what becomes of "a..1". */
static char_list set_apart(arena *a, char_list text, bool (*matches)(uint8_t, uint8_t),
                           size_t which)
{
    char_list out = {0};
    LIST_RESERVE(a, out, 2 * text.count);
    for (size_t i = 0; i < text.count; i++) {
        const char *at = text.items + i;
        if (i + 1 == text.count || !matches(at[0], at[1])) {
            out.items[out.count++] = *at;
            continue;
        }
        const char spaced[2][4] = {{' ', at[0], ' ', at[1]}, {at[0], ' ', at[1], ' '}};
        chars_append(a, &out, (span){spaced[which], sizeof spaced[which]});
        i++;
    }
    return out;
}

static char_list spaced_out(arena *a, span line)
{
    char_list plain = {0};
    chars_append(a, &plain, without_last_separators(line));
    for (size_t i = 0; i < COUNT_OF(replacements); i++)
        chars_replace(&plain, 0, replacements[i][0], replacements[i][1]);

    char_list text = {0};
    LIST_PUSH(a, text, ' ');
    for (size_t i = 0; i < plain.count; i++) {
        const char spaced[] = {' ', plain.items[i], ' '};
        bool symbol = memchr(SYMBOLS, plain.items[i], sizeof SYMBOLS - 1);
        chars_append(a, &text, symbol ? (span){spaced, sizeof spaced} : (span){spaced + 1, 1});
    }
    LIST_PUSH(a, text, ' ');
    text = set_apart(a, text, is_stop_after_no_digit, 1);
    text = set_apart(a, text, is_stop_before_no_digit, 0);
    return set_apart(a, text, is_dash_after_digit, 1);
}

/* Each word is followed by one space, so that an n-gram is a stretch of the text. */
typedef struct sentence {
    char_list text;
    LIST(size_t) starts; /* of each word, and then the end */
    size_t words;
} sentence;

static sentence find_words(arena *a, span line)
{
    char_list spaced = spaced_out(a, line);
    span text = {spaced.items, spaced.count};
    sentence s = {0};
    LIST_PUSH(a, s.starts, 0);
    for (size_t start = 0, next = 0; next < text.size;) {
        size_t at = next;
        if (!is_separator(character_next(text, &next)))
            continue;
        if (at > start) {
            chars_append(a, &s.text, span_slice(text, start, at));
            LIST_PUSH(a, s.text, ' ');
            LIST_PUSH(a, s.starts, s.text.count);
            s.words++;
        }
        start = next;
    }
    return s;
}

/* ---- Counting ---- */

static span ngram(const sentence *s, size_t first, size_t n)
{
    const size_t *starts = s->starts.items + first;
    return (span){s->text.items + starts[0], starts[n] - starts[0]};
}

/* Each n-gram of the reference matches at most once. */
static size_t count_matches(arena *a, const sentence *hypothesis, const sentence *target, size_t n)
{
    map unmatched = {0};
    size_t *counts = ARENA_NEW(a, size_t, target->words);
    for (size_t i = 0; i + n <= target->words; i++) {
        span key = ngram(target, i, n);
        size_t *count = map_get(&unmatched, key.data, key.size);
        if (!count) {
            count = &counts[i];
            map_put(a, &unmatched, key.data, key.size, count);
        }
        ++*count;
    }
    size_t matches = 0;
    for (size_t i = 0; i + n <= hypothesis->words; i++) {
        span key = ngram(hypothesis, i, n);
        size_t *count = map_get(&unmatched, key.data, key.size);
        if (count && *count > 0) {
            --*count;
            matches++;
        }
    }
    return matches;
}

void bleu_add(bleu_totals *totals, arena *a, span translation, span reference)
{
    arena *scratch = arena_create(a);
    sentence hypothesis = find_words(scratch, translation);
    sentence target = find_words(scratch, reference);
    totals->reference_words += target.words;
    for (size_t n = 1; n <= BLEU_ORDERS && n <= hypothesis.words; n++) {
        totals->ngrams[n - 1] += hypothesis.words - n + 1;
        totals->matches[n - 1] += count_matches(scratch, &hypothesis, &target, n);
    }
    arena_destroy(scratch);
}

double bleu_score(const bleu_totals *totals)
{
    if (totals->matches[0] == 0 || totals->ngrams[BLEU_ORDERS - 1] == 0)
        return 0;
    double log_precision = 0;
    double credit = 1; /* for an order with no match: 1/2, then 1/4... */
    for (size_t i = 0; i < BLEU_ORDERS; i++) {
        double matches = (double)totals->matches[i];
        if (totals->matches[i] == 0) {
            credit /= 2;
            matches = credit;
        }
        log_precision += log(matches / (double)totals->ngrams[i]) / BLEU_ORDERS;
    }
    double log_brevity = fmin(0, 1 - (double)totals->reference_words / (double)totals->ngrams[0]);
    return 100 * exp(log_brevity + log_precision);
}
