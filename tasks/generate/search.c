/* A beam's history starts with the start token, which counts in n-grams but not in lengths. Rows
 * are in the order of their samples, and a sample's from the best down.
 *
 * Scores are summed and divided in FP32, as transformers does, so that near ties fall the same way.
 * Greedy search is one beam that stops at its first finished sequence. */
#include "tasks/generate/search.h"

#include "core/base/order.h"
#include "tasks/generate/rules.h"

#include <math.h>
#include <string.h>

/* A device searches a row's list of bans for each token that it considers. Longer lists are
 * quicker to apply to the logits here. */
enum { MOST_DEVICE_BANS = 256 };

/* For `cuts_loops`: the length of the passage, in tokens. */
enum { LOOP_LENGTH = 24 };

/* The rows of one step. */
typedef struct frontier {
    size_t rows, known;
    token_buffer histories; /* [rows, known] */
    int32_t *tokens, *origins, *offsets;
    float *scores;
} frontier;

typedef struct sample_state {
    float *finished; /* the scores of its best finished sequences, best first; at most `beams` */
    size_t finished_count;
    token_buffer best_tokens;
    search_output best;
} sample_state;

typedef struct candidate {
    size_t row;
    int32_t token;
    float score;
} candidate;

struct search_state {
    arena *arena;
    search_settings settings;
    decoding_limits limits;
    decoding_sources sources;
    sample_state *samples;
    size_t length; /* the tokens that every row has generated */
    frontier now, next;
    size_t *taken;      /* by row: how many of its choices have been considered */
    token_buffer bans;  /* of all rows, one after another */
    size_t *first_bans; /* [rows + 1]: where each row's are in `bans` */
    token_buffer padded_bans;
    decoding_step step;
    float *own_scores; /* with `own_ids`: the choices of a step that wants logits */
    int32_t *own_ids;
    score_buffer scratch;
};

static int32_t *history_of(const frontier *f, size_t row)
{
    return f->histories.items + row * f->known;
}

static frontier frontier_create(arena *a, const search_state *s)
{
    size_t rows = s->limits.rows;
    return (frontier){.tokens = ARENA_NEW(a, int32_t, rows),
                      .origins = ARENA_NEW(a, int32_t, rows),
                      .offsets = ARENA_NEW(a, int32_t, s->sources.samples + 1),
                      .scores = ARENA_NEW(a, float, rows)};
}

static decoding_limits limits_of(const search_settings *settings, size_t samples)
{
    return (decoding_limits){
        .rows = samples * settings->beams,
        .steps = settings->max_new_tokens,
        .bans = MOST_DEVICE_BANS,
        /* One row may supply all the next beams, after each of its ways to end. */
        .choices = settings->beams == 1 ? 1 : settings->beams + settings->end_tokens.count};
}

search_state *search_create(arena *a, const search_settings *settings,
                            const decoding_sources *sources)
{
    const size_t samples = sources->samples;
    search_state *s = ARENA_NEW(a, search_state, 1);
    *s = (search_state){.arena = a,
                        .settings = *settings,
                        .limits = limits_of(settings, samples),
                        .sources = *sources,
                        .samples = ARENA_NEW(a, sample_state, samples)};
    if (settings->beams == 1)
        s->settings.early_stopping = STOP_WHEN_FULL;
    s->now = frontier_create(a, s);
    s->next = frontier_create(a, s);
    s->taken = ARENA_NEW(a, size_t, s->limits.rows);
    s->first_bans = ARENA_NEW(a, size_t, s->limits.rows + 1);
    s->own_scores = ARENA_NEW(a, float, s->limits.rows * s->limits.choices);
    s->own_ids = ARENA_NEW(a, int32_t, s->limits.rows * s->limits.choices);

    /* A sample's beams would all start alike, so one row stands for them. */
    s->now.rows = samples;
    s->now.known = 1;
    LIST_RESERVE(a, s->now.histories, samples);
    for (size_t i = 0; i < samples; i++) {
        s->samples[i].finished = ARENA_NEW(a, float, settings->beams);
        s->now.tokens[i] = *history_of(&s->now, i) = settings->start_token;
        s->now.origins[i] = -1;
        s->now.offsets[i + 1] = (int32_t)i + 1;
    }
    return s;
}

decoding_limits search_limits(const search_state *s)
{
    return s->limits;
}

/* ---- Applying the rules ---- */

static row_context context_of(const search_state *s, size_t sample, size_t row)
{
    const int32_t *offsets = s->sources.offsets + sample;
    return (row_context){
        .history = {history_of(&s->now, row), s->now.known},
        .source = {s->sources.tokens + offsets[0], (size_t)(offsets[1] - offsets[0])}};
}

static token_list bans_of(const search_state *s, size_t row)
{
    return (token_list){s->bans.items + s->first_bans[row],
                        s->first_bans[row + 1] - s->first_bans[row]};
}

/* Lists every row's bans, and returns the most that one row has. */
static size_t list_bans(search_state *s)
{
    size_t most = 0;
    s->bans.count = 0;
    LIST_RESERVE(s->arena, s->bans, 1);
    for (size_t i = 0, row = 0; i < s->sources.samples; i++) {
        for (; row < (size_t)s->now.offsets[i + 1]; row++) {
            rules_list_bans(s->arena, &s->settings, context_of(s, i, row), &s->bans);
            s->first_bans[row + 1] = s->bans.count;
            most = greatest_size(most, bans_of(s, row).count);
        }
    }
    return most;
}

const decoding_step *search_next(search_state *s)
{
    const frontier *f = &s->now;
    if (f->rows == 0)
        return NULL;
    s->step = (decoding_step){f->rows, f->tokens, f->origins, f->offsets, .bans = 0};
    const size_t width = list_bans(s);
    s->step.wants_logits =
        width > MOST_DEVICE_BANS || rules_need_logits(&s->settings, s->length, width > 0);
    if (s->step.wants_logits)
        return &s->step;
    int32_t *padded = LIST_RESERVE(s->arena, s->padded_bans, f->rows * width);
    s->step.banned = padded;
    s->step.bans = width;
    for (size_t row = 0; row < f->rows; row++) {
        const token_list bans = bans_of(s, row);
        for (size_t i = 0; i < width; i++)
            *padded++ = i < bans.count ? bans.ids[i] : -1;
    }
    return &s->step;
}

/* Gives a row the choices that TopTokens would find in `scores`. */
static void choose_best(const search_state *s, size_t row, score_row scores)
{
    const size_t count = s->limits.choices;
    float *best = s->own_scores + row * count;
    int32_t *ids = s->own_ids + row * count;
    for (size_t i = 0; i < count; i++) {
        best[i] = -INFINITY;
        ids[i] = -1;
    }
    float least = -INFINITY;
    for (size_t id = 0; id < scores.count; id++) {
        const float score = scores.values[id];
        if (!(score > least))
            continue;
        size_t place = count - 1;
        for (; place > 0 && score > best[place - 1]; place--) {
            best[place] = best[place - 1];
            ids[place] = ids[place - 1];
        }
        best[place] = score;
        ids[place] = (int32_t)id;
        least = best[count - 1];
    }
}

/* One token's log-probability, which the device has found, gives those of all the others. */
static void to_log_probabilities(score_row logits, int32_t token, float log_probability)
{
    const float logit = logits.values[token];
    for (size_t id = 0; id < logits.count; id++)
        logits.values[id] = (logits.values[id] - logit) + log_probability;
}

/* Chooses again from the logits. As in transformers, the rules change the logits themselves in
 * greedy search, and the log-probabilities in beam search. */
static token_choices rescore(search_state *s, const token_choices *given)
{
    for (size_t i = 0, row = 0; i < s->sources.samples; i++) {
        for (; row < (size_t)s->now.offsets[i + 1]; row++) {
            const score_row scores = {given->logits + row * given->vocabulary, given->vocabulary};
            const size_t first = row * s->limits.choices;
            if (s->settings.beams > 1)
                to_log_probabilities(scores, given->ids[first], given->log_probabilities[first]);
            rules_rescore(s->arena, &s->settings, context_of(s, i, row), bans_of(s, row), scores,
                          &s->scratch);
            choose_best(s, row, scores);
        }
    }
    return (token_choices){.log_probabilities = s->own_scores, .ids = s->own_ids};
}

/* ---- One sample's step ---- */

/* The best candidate of the sample's rows that has not been taken yet; false if there is none. */
static bool take_best(search_state *s, size_t sample, const token_choices *choices, candidate *best)
{
    bool found = false;
    for (int32_t row = s->now.offsets[sample]; row < s->now.offsets[sample + 1]; row++) {
        size_t at = (size_t)row * s->limits.choices + s->taken[row];
        if (s->taken[row] == s->limits.choices || choices->ids[at] < 0)
            continue;
        float score = s->now.scores[row] + choices->log_probabilities[at];
        if (!found || score > best->score)
            *best = (candidate){(size_t)row, choices->ids[at], score};
        found = true;
    }
    if (found)
        s->taken[best->row]++;
    return found;
}

static float penalized(const search_state *s, float score, size_t length)
{
    return score / (float)pow((double)length, s->settings.length_penalty);
}

static bool is_at_limit(const search_state *s)
{
    return s->length + 1 == s->settings.max_new_tokens;
}

/* Whether the row's latest LOOP_LENGTH tokens have come before. */
static bool is_looping(const frontier *f, size_t row)
{
    const int32_t *history = history_of(f, row);
    for (size_t start = 0; start + LOOP_LENGTH < f->known; start++)
        if (memcmp(history + start, history + f->known - LOOP_LENGTH,
                   LOOP_LENGTH * sizeof *history) == 0)
            return true;
    return false;
}

static void finish(const search_state *s, sample_state *state, const candidate *e)
{
    float score = penalized(s, e->score, s->length + 1);
    size_t place = state->finished_count;
    while (place > 0 && score > state->finished[place - 1])
        place--;
    if (place == s->settings.beams)
        return;
    state->finished_count = least_size(state->finished_count + 1, s->settings.beams);
    memmove(state->finished + place + 1, state->finished + place,
            (state->finished_count - 1 - place) * sizeof *state->finished);
    state->finished[place] = score;
    if (place > 0)
        return;
    int32_t *tokens = LIST_RESERVE(s->arena, state->best_tokens, s->length + 1);
    memcpy(tokens, history_of(&s->now, e->row) + 1, s->length * sizeof *tokens);
    tokens[s->length] = e->token;
    const bool forced_to_end = is_at_limit(s) && s->settings.rules.forced_last.count > 0;
    state->best =
        (search_output){tokens, s->length + 1,
                        .cut = forced_to_end || !token_list_has(s->settings.end_tokens, e->token)};
}

static void extend_beam(search_state *s, const candidate *e)
{
    size_t row = s->next.rows++;
    int32_t *history = history_of(&s->next, row);
    memcpy(history, history_of(&s->now, e->row), (1 + s->length) * sizeof *history);
    s->next.tokens[row] = history[1 + s->length] = e->token;
    s->next.origins[row] = (int32_t)e->row;
    s->next.scores[row] = e->score;
}

static bool can_improve(const search_state *s, const sample_state *state, float best_beam)
{
    const search_settings *settings = &s->settings;
    if (state->finished_count < settings->beams)
        return true;
    if (settings->early_stopping == STOP_WHEN_FULL)
        return false;
    bool longest_is_best =
        settings->early_stopping == STOP_WHEN_CERTAIN && settings->length_penalty > 0;
    return penalized(s, best_beam, longest_is_best ? settings->max_new_tokens : s->length + 1) >
           state->finished[settings->beams - 1];
}

static void advance_sample(search_state *s, size_t sample, const token_choices *choices)
{
    sample_state *state = &s->samples[sample];
    size_t beams = s->settings.beams;
    size_t first = s->next.rows;
    bool last_step = is_at_limit(s) || (s->settings.cuts_loops &&
                                        is_looping(&s->now, (size_t)s->now.offsets[sample]));
    candidate e = {0};
    for (size_t rank = 0; s->next.rows < first + beams && take_best(s, sample, choices, &e);
         rank++) {
        if (!last_step && !token_list_has(s->settings.end_tokens, e.token))
            extend_beam(s, &e);
        else if (rank < beams) /* an end token counts only among the best `beams` */
            finish(s, state, &e);
    }
    if (s->next.rows > first && can_improve(s, state, s->next.scores[first]))
        return;
    s->next.rows = first;
    state->best.done = true;
}

static qrt_status check_choices(const search_state *s, const token_choices *choices, bool ruled,
                                qrt_error *error)
{
    for (size_t row = 0; row < s->now.rows; row++) {
        size_t first = row * s->limits.choices;
        if (choices->ids[first] < 0 || !isfinite(choices->log_probabilities[first]))
            return FAIL(error, QRT_INVALID, "the model's scores for token %zu are not finite%s",
                        s->length + 1, ruled ? ", or every token is banned" : "");
    }
    return QRT_OK;
}

qrt_status search_advance(search_state *s, const token_choices *choices, qrt_error *error)
{
    TRY(check_choices(s, choices, s->step.bans > 0, error));
    const token_choices ruled = s->step.wants_logits ? rescore(s, choices) : *choices;
    if (s->step.wants_logits)
        TRY(check_choices(s, &ruled, true, error));
    memset(s->taken, 0, s->now.rows * sizeof *s->taken);
    s->next.rows = 0;
    s->next.known = s->now.known + 1;
    LIST_RESERVE(s->arena, s->next.histories,
                 least_size(s->now.rows * s->settings.beams, s->limits.rows) * s->next.known);
    for (size_t i = 0; i < s->sources.samples; i++) {
        if (!s->samples[i].best.done)
            advance_sample(s, i, &ruled);
        s->next.offsets[i + 1] = (int32_t)s->next.rows;
    }
    frontier before = s->now;
    s->now = s->next;
    s->next = before;
    s->length++;
    return QRT_OK;
}

search_output search_result(const search_state *s, size_t sample)
{
    if (s->samples[sample].best.done)
        return s->samples[sample].best;
    return (search_output){.tokens = history_of(&s->now, (size_t)s->now.offsets[sample]) + 1,
                           .length = s->settings.beams == 1 ? s->length : 0};
}
