/* A beam's history starts with the start token, which counts in n-grams but not in lengths. Rows
 * are in the order of their samples, and a sample's from the best down.
 *
 * Scores are summed and divided in FP32, as transformers does, so that near ties fall the same way.
 * Greedy search is one beam that stops at its first finished sequence. */
#include "tasks/generate/search.h"

#include "core/base/order.h"

#include <math.h>
#include <string.h>

/* The rows of one step. */
typedef struct frontier {
    size_t rows;
    int32_t *histories; /* [rows, 1 + max_new_tokens] */
    int32_t *tokens, *origins, *offsets;
    float *scores;
} frontier;

typedef struct sample_state {
    float *finished; /* the scores of its best finished sequences, best first; at most `beams` */
    size_t finished_count;
    int32_t *best_tokens;
    search_output best;
} sample_state;

typedef struct candidate {
    size_t row;
    int32_t token;
    float score;
} candidate;

struct search_state {
    search_settings settings;
    decoding_limits limits;
    size_t sample_count;
    sample_state *samples;
    size_t length; /* the tokens that every row has generated */
    frontier now, next;
    size_t *taken; /* by row: how many of its choices have been considered */
    int32_t *banned;
    decoding_step step;
};

static int32_t *history_of(const search_state *s, const frontier *f, size_t row)
{
    return f->histories + row * (1 + s->settings.max_new_tokens);
}

static frontier frontier_create(arena *a, const search_state *s)
{
    size_t rows = s->limits.rows;
    return (frontier){.histories = ARENA_NEW(a, int32_t, rows * (1 + s->limits.steps)),
                      .tokens = ARENA_NEW(a, int32_t, rows),
                      .origins = ARENA_NEW(a, int32_t, rows),
                      .offsets = ARENA_NEW(a, int32_t, s->sample_count + 1),
                      .scores = ARENA_NEW(a, float, rows)};
}

static decoding_limits limits_of(const search_settings *settings, size_t samples)
{
    size_t ends = settings->end_token_count;
    return (decoding_limits){
        .rows = samples * settings->beams,
        .steps = settings->max_new_tokens,
        .bans = (settings->min_new_tokens ? ends : 0) +
                (settings->no_repeat_ngram_size ? settings->max_new_tokens : 0),
        /* One row may supply all the next beams, after each of its ways to end. */
        .choices = settings->beams == 1 ? 1 : settings->beams + ends};
}

search_state *search_create(arena *a, const search_settings *settings, size_t samples)
{
    search_state *s = ARENA_NEW(a, search_state, 1);
    *s = (search_state){.settings = *settings,
                        .limits = limits_of(settings, samples),
                        .sample_count = samples,
                        .samples = ARENA_NEW(a, sample_state, samples)};
    if (settings->beams == 1)
        s->settings.early_stopping = STOP_WHEN_FULL;
    s->now = frontier_create(a, s);
    s->next = frontier_create(a, s);
    s->taken = ARENA_NEW(a, size_t, s->limits.rows);
    s->banned = ARENA_NEW(a, int32_t, s->limits.rows * s->limits.bans);

    /* A sample's beams would all start alike, so one row stands for them. */
    s->now.rows = samples;
    for (size_t i = 0; i < samples; i++) {
        s->samples[i].finished = ARENA_NEW(a, float, settings->beams);
        s->samples[i].best_tokens = ARENA_NEW(a, int32_t, settings->max_new_tokens);
        s->samples[i].best.tokens = s->samples[i].best_tokens;
        s->now.tokens[i] = *history_of(s, &s->now, i) = settings->start_token;
        s->now.origins[i] = -1;
        s->now.offsets[i + 1] = (int32_t)i + 1;
    }
    return s;
}

decoding_limits search_limits(const search_state *s)
{
    return s->limits;
}

/* ---- Banned tokens ---- */

/* Counts the tokens that may not come next in `row` and, unless `banned` is NULL, lists them. */
static size_t list_bans(const search_state *s, size_t row, int32_t *banned)
{
    const search_settings *settings = &s->settings;
    size_t count = s->length < settings->min_new_tokens ? settings->end_token_count : 0;
    if (banned && count)
        memcpy(banned, settings->end_tokens, count * sizeof *banned);

    const int32_t *history = history_of(s, &s->now, row);
    size_t known = 1 + s->length;
    size_t n = settings->no_repeat_ngram_size;
    for (size_t start = 0; n && start + n <= known; start++) {
        if (memcmp(history + start, history + known - (n - 1), (n - 1) * sizeof *history) != 0)
            continue;
        if (banned)
            banned[count] = history[start + n - 1];
        count++;
    }
    return count;
}

const decoding_step *search_next(search_state *s)
{
    const frontier *f = &s->now;
    if (f->rows == 0)
        return NULL;
    size_t width = 0;
    for (size_t row = 0; row < f->rows; row++) {
        size_t count = list_bans(s, row, NULL);
        width = count > width ? count : width;
    }
    for (size_t row = 0; width && row < f->rows; row++) {
        int32_t *banned = s->banned + row * width;
        for (size_t i = list_bans(s, row, banned); i < width; i++)
            banned[i] = -1;
    }
    s->step = (decoding_step){f->rows, f->tokens, f->origins, f->offsets, width, s->banned};
    return &s->step;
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

static bool is_end_token(const search_settings *settings, int32_t token)
{
    for (size_t i = 0; i < settings->end_token_count; i++)
        if (settings->end_tokens[i] == token)
            return true;
    return false;
}

static float penalized(const search_state *s, float score, size_t length)
{
    return score / (float)pow((double)length, s->settings.length_penalty);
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
    memcpy(state->best_tokens, history_of(s, &s->now, e->row) + 1, s->length * sizeof(int32_t));
    state->best_tokens[s->length] = e->token;
    state->best.length = s->length + 1;
    state->best.cut = !is_end_token(&s->settings, e->token);
}

static void extend_beam(search_state *s, const candidate *e)
{
    size_t row = s->next.rows++;
    int32_t *history = history_of(s, &s->next, row);
    memcpy(history, history_of(s, &s->now, e->row), (1 + s->length) * sizeof *history);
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
    bool last_step = s->length + 1 == s->settings.max_new_tokens;
    candidate e = {0};
    for (size_t rank = 0; s->next.rows < first + beams && take_best(s, sample, choices, &e);
         rank++) {
        if (!last_step && !is_end_token(&s->settings, e.token))
            extend_beam(s, &e);
        else if (rank < beams) /* an end token counts only among the best `beams` */
            finish(s, state, &e);
    }
    if (s->next.rows > first && can_improve(s, state, s->next.scores[first]))
        return;
    s->next.rows = first;
    state->best.done = true;
}

qrt_status search_advance(search_state *s, const token_choices *choices, qrt_error *error)
{
    for (size_t row = 0; row < s->now.rows; row++) {
        size_t first = row * s->limits.choices;
        if (choices->ids[first] < 0 || !isfinite(choices->log_probabilities[first]))
            return FAIL(error, QRT_INVALID, "the model's scores for token %zu are not finite%s",
                        s->length + 1, s->step.bans ? ", or every token is banned" : "");
    }
    memset(s->taken, 0, s->now.rows * sizeof *s->taken);
    s->next.rows = 0;
    for (size_t i = 0; i < s->sample_count; i++) {
        if (!s->samples[i].best.done)
            advance_sample(s, i, choices);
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
    return (search_output){.tokens = history_of(s, &s->now, (size_t)s->now.offsets[sample]) + 1,
                           .length = s->settings.beams == 1 ? s->length : 0};
}
