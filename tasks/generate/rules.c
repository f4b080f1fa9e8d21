/* The rules have the effect that they have in transformers, whose order is: biases, penalties, most
 * bans, forced tokens, the decay, suppressed tokens, and renormalization. So a forced token
 * overrides all bans but suppression. */
#include "tasks/generate/rules.h"

#include <math.h>
#include <string.h>

bool token_list_has(token_list list, int32_t token)
{
    for (size_t i = 0; i < list.count; i++)
        if (list.ids[i] == token)
            return true;
    return false;
}

/* Whether `history` ends with all but the last of these `count` tokens. */
static bool leads_to_last(token_list history, const int32_t *tokens, size_t count)
{
    const size_t prefix = count - 1;
    return prefix <= history.count &&
           memcmp(history.ids + history.count - prefix, tokens, prefix * sizeof *tokens) == 0;
}

/* The only tokens that may follow `length` generated ones; none if the model may choose. */
static token_list forced_after(const search_settings *settings, size_t length)
{
    const token_rules *rules = &settings->rules;
    if (length + 1 == settings->max_new_tokens && rules->forced_last.count > 0)
        return rules->forced_last;
    return length == 0 ? rules->forced_first : (token_list){0};
}

/* ---- Bans ---- */

static void ban_all(arena *a, token_list tokens, token_buffer *bans)
{
    for (size_t i = 0; i < tokens.count; i++)
        LIST_PUSH(a, *bans, tokens.ids[i]);
}

/* Bans each token that would complete an n-gram of `text`. */
static void ban_ngrams(arena *a, token_list history, token_list text, size_t n, token_buffer *bans)
{
    for (size_t start = 0; n && start + n <= text.count; start++)
        if (leads_to_last(history, text.ids + start, n))
            LIST_PUSH(a, *bans, text.ids[start + n - 1]);
}

static void ban_bad_words(arena *a, const search_settings *settings, token_list history,
                          token_buffer *bans)
{
    for (size_t i = 0; i < settings->rules.bad_words.count; i++) {
        const token_list word = settings->rules.bad_words.items[i].tokens;
        /* transformers drops a bad word that is just an end token. */
        if (word.count > 1 || !token_list_has(settings->end_tokens, word.ids[0]))
            ban_ngrams(a, history, word, word.count, bans);
    }
}

void rules_list_bans(arena *a, const search_settings *settings, row_context row, token_buffer *bans)
{
    const token_rules *rules = &settings->rules;
    const size_t length = row.history.count - 1;
    ban_all(a, rules->suppressed, bans);
    if (length == (rules->forced_first.count > 0 ? 1 : 0))
        ban_all(a, rules->suppressed_first, bans);
    if (forced_after(settings, length).count > 0)
        return;
    if (length < settings->min_new_tokens)
        ban_all(a, settings->end_tokens, bans);
    ban_ngrams(a, row.history, row.history, rules->no_repeat_ngram_size, bans);
    ban_ngrams(a, row.history, row.source, rules->encoder_no_repeat_ngram_size, bans);
    ban_bad_words(a, settings, row.history, bans);
}

/* ---- Scores ---- */

static bool changes_scores(double factor)
{
    return factor != 0 && factor != 1;
}

static bool decays_after(const token_rules *rules, size_t length)
{
    return changes_scores(rules->decay_factor) && length > rules->decay_start;
}

/* Renormalizing shifts all of a row's scores alike, which matters only between beams. */
static bool renormalizes(const search_settings *settings)
{
    return settings->rules.renormalize && settings->beams > 1;
}

bool rules_need_logits(const search_settings *settings, size_t length, bool any_is_banned)
{
    const token_rules *rules = &settings->rules;
    return changes_scores(rules->repetition_penalty) ||
           changes_scores(rules->encoder_repetition_penalty) || rules->sequence_bias.count > 0 ||
           decays_after(rules, length) || forced_after(settings, length).count > 0 ||
           (any_is_banned && renormalizes(settings));
}

static bool has_score(score_row scores, int32_t token)
{
    return (size_t)token < scores.count;
}

static void set_scores(score_row scores, token_list tokens, float value)
{
    for (size_t i = 0; i < tokens.count; i++)
        if (has_score(scores, tokens.ids[i]))
            scores.values[tokens.ids[i]] = value;
}

static void force(score_row scores, token_list tokens)
{
    for (size_t id = 0; id < scores.count; id++)
        scores.values[id] = -INFINITY;
    set_scores(scores, tokens, 0);
}

static void add_biases(score_row scores, phrase_list phrases, token_list history)
{
    for (size_t i = 0; i < phrases.count; i++) {
        const token_list tokens = phrases.items[i].tokens;
        const int32_t last = tokens.ids[tokens.count - 1];
        if (has_score(scores, last) && leads_to_last(history, tokens.ids, tokens.count))
            scores.values[last] += phrases.items[i].bias;
    }
}

/* All scores are read before any is written, so a token that repeats is penalized once. */
static void penalize(arena *a, score_row scores, token_list tokens, float penalty,
                     score_buffer *scratch)
{
    float *before = LIST_RESERVE(a, *scratch, tokens.count);
    for (size_t i = 0; i < tokens.count; i++)
        before[i] = has_score(scores, tokens.ids[i]) ? scores.values[tokens.ids[i]] : 0;
    for (size_t i = 0; i < tokens.count; i++)
        if (has_score(scores, tokens.ids[i]))
            scores.values[tokens.ids[i]] =
                before[i] < 0 ? before[i] * penalty : before[i] / penalty;
}

static void favour_ending(score_row scores, const search_settings *settings, size_t length)
{
    const token_rules *rules = &settings->rules;
    const float gain = (float)(pow(rules->decay_factor, (double)(length - rules->decay_start)) - 1);
    const token_list ends = settings->end_tokens;
    for (size_t i = 0; i < ends.count; i++)
        if (has_score(scores, ends.ids[i]) &&
            !token_list_has((token_list){ends.ids, i}, ends.ids[i]))
            scores.values[ends.ids[i]] += fabsf(scores.values[ends.ids[i]]) * gain;
}

static void renormalize(score_row scores)
{
    float greatest = -INFINITY;
    for (size_t id = 0; id < scores.count; id++)
        greatest = scores.values[id] > greatest ? scores.values[id] : greatest;
    double sum = 0;
    for (size_t id = 0; id < scores.count; id++)
        sum += expf(scores.values[id] - greatest);
    const float log_sum = (float)log(sum);
    for (size_t id = 0; id < scores.count; id++)
        scores.values[id] = (scores.values[id] - greatest) - log_sum;
}

void rules_rescore(arena *a, const search_settings *settings, row_context row, token_list bans,
                   score_row scores, score_buffer *scratch)
{
    const token_rules *rules = &settings->rules;
    const size_t length = row.history.count - 1;
    add_biases(scores, rules->sequence_bias, row.history);
    if (changes_scores(rules->encoder_repetition_penalty))
        penalize(a, scores, row.source, (float)(1 / rules->encoder_repetition_penalty), scratch);
    if (changes_scores(rules->repetition_penalty))
        penalize(a, scores, row.history, (float)rules->repetition_penalty, scratch);
    if (decays_after(rules, length))
        favour_ending(scores, settings, length);
    const token_list forced = forced_after(settings, length);
    if (forced.count > 0)
        force(scores, forced);
    set_scores(scores, bans, -INFINITY);
    if (renormalizes(settings))
        renormalize(scores);
}
