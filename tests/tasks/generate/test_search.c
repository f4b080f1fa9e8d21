/* The search alone, on a scorer whose logits are a hash of the sample and of its tokens so far. */
#include "tasks/generate/search.h"
#include "tests/support/test.h"

#include <math.h>

enum { VOCABULARY = 8, SAMPLES = 6, LONGEST = 12, MAX_ROWS = 512, MAX_CHOICES = 400 };

static const int32_t end_tokens[] = {1, 2};

static uint32_t mix(uint32_t state, int32_t token)
{
    state = (state * 31 + (uint32_t)token + 1) * 2654435761U;
    return state ^ (state >> 15);
}

static void score(uint32_t state, float log_probabilities[VOCABULARY])
{
    double logits[VOCABULARY], sum = 0;
    for (int32_t token = 0; token < VOCABULARY; token++) {
        logits[token] = 4 * (double)(mix(state, token + VOCABULARY) >> 8) / (1 << 24);
        sum += exp(logits[token]);
    }
    for (int32_t token = 0; token < VOCABULARY; token++)
        log_probabilities[token] = (float)(logits[token] - log(sum));
}

static void choose(const decoding_step *step, size_t row, uint32_t state, size_t count,
                   float *scores, int32_t *ids)
{
    float left[VOCABULARY];
    score(state, left);
    for (size_t i = row * step->bans; i < (row + 1) * step->bans; i++)
        if (step->banned[i] >= 0)
            left[step->banned[i]] = -INFINITY;
    for (size_t i = 0; i < count; i++) {
        int32_t best = 0;
        for (int32_t token = 1; token < VOCABULARY; token++)
            best = left[token] > left[best] ? token : best;
        scores[i] = left[best];
        ids[i] = isinf(left[best]) ? -1 : best;
        left[best] = -INFINITY;
    }
}

static search_state *new_search(const search_settings *settings, size_t samples)
{
    const decoding_sources empty = {samples, end_tokens,
                                    ARENA_NEW(test_arena, int32_t, samples + 1)};
    return search_create(test_arena, settings, &empty);
}

/* Like a decoder, it knows a row's past only through `origins`. Returns the rows scored in all. */
static size_t run(search_state *s, size_t first_sample, size_t samples)
{
    static float scores[MAX_ROWS * MAX_CHOICES];
    static float logits[MAX_ROWS * VOCABULARY];
    static int32_t ids[MAX_ROWS * MAX_CHOICES];
    uint32_t states[2][MAX_ROWS];
    const decoding_limits limits = search_limits(s);
    size_t total = 0, steps = 0;
    for (const decoding_step *step; (step = search_next(s)); steps++) {
        assert_true(step->rows <= limits.rows && step->bans <= limits.bans && steps < limits.steps);
        assert_int_equal(step->offsets[samples], step->rows);
        uint32_t *now = states[steps % 2];
        for (size_t row = 0, sample = 0; row < step->rows; row++) {
            while ((size_t)step->offsets[sample + 1] <= row)
                sample++;
            now[row] = mix(steps ? states[1 - steps % 2][step->origins[row]]
                                 : (uint32_t)(first_sample + sample),
                           step->tokens[row]);
            score(now[row], logits + row * VOCABULARY);
            choose(step, row, now[row], limits.choices, scores + row * limits.choices,
                   ids + row * limits.choices);
        }
        total += step->rows;
        assert_ok(
            search_advance(s, &(token_choices){scores, ids, logits, VOCABULARY}, &test_error));
    }
    return total;
}

/* The samples' outputs as words of digits. */
static const char *spelled(const search_settings *settings, size_t first_sample, size_t samples)
{
    search_state *s = new_search(settings, samples);
    run(s, first_sample, samples);
    const char *text = "";
    for (size_t i = 0; i < samples; i++) {
        const search_output result = search_result(s, i);
        assert_true(result.done);
        for (size_t at = 0; at < result.length; at++)
            text = arena_printf(test_arena, "%s%s%d", text, i && !at ? " " : "", result.tokens[at]);
    }
    return text;
}

/* What generate() of transformers 4.57 gives with this scorer as its model. */
static const struct {
    size_t beams, min_new_tokens, no_repeat_ngram_size, end_token_count;
    double length_penalty;
    early_stopping early_stopping;
    const char *outputs;
} cases[] = {
    {1, 0, 0, 1, 1, STOP_WHEN_UNLIKELY, "555241 60663031 62674301 637067550761 463541 3706541"},
    {1, 5, 2, 1, 1, STOP_WHEN_UNLIKELY, "5506201 60425071 62674301 637041 463541 3706541"},
    {1, 0, 1, 2, 1, STOP_WHEN_UNLIKELY, "534761 6341 62 6371 463572 3762"},
    {3, 0, 0, 1, -1, STOP_WHEN_UNLIKELY, "555241 1 1 1 41 1"},
    {3, 0, 0, 1, 0, STOP_WHEN_UNLIKELY, "555241 1 1 1 41 1"},
    {3, 0, 0, 1, 1, STOP_WHEN_UNLIKELY, "555241 60663031 62674301 637067550761 463541 3706541"},
    {3, 0, 0, 1, 1, STOP_WHEN_FULL, "555241 601 6570731 6321 463541 370601"},
    {3, 0, 0, 1, 1, STOP_WHEN_CERTAIN, "555241 60663031 62674301 637067550761 463541 3706541"},
    {3, 0, 0, 1, 2, STOP_WHEN_UNLIKELY,
     "504366626453 634640346444 626743043070 637067550761 466056505224 324736446446"},
    {3, 0, 0, 1, 2, STOP_WHEN_FULL, "504366626453 601 6570731 6321 46300271 370601"},
    {3, 0, 0, 1, 2, STOP_WHEN_CERTAIN,
     "504366626453 634640346444 626743043070 637067550761 466056505224 324736446446"},
    {2, 0, 0, 1, 1, STOP_WHEN_UNLIKELY, "555241 60663031 62674301 637067550761 463541 3706541"},
    {4, 6, 0, 1, 1, STOP_WHEN_UNLIKELY,
     "504366626453 60663031 62674301 637067550761 46300271 3706541"},
    {4, 0, 2, 1, 2, STOP_WHEN_UNLIKELY,
     "046027756636 634640374267 626743342046 637300474434 463002745037 370654453523"},
    {3, 8, 3, 1, 0.5, STOP_WHEN_FULL,
     "504366626453 606630341 626743342043 637067550761 466056505224 3706572731"},
    {2, 0, 0, 2, 1.5, STOP_WHEN_UNLIKELY,
     "04602 634640346444 606454677702 637067550761 463541 370654453075"},
    {2, 4, 0, 2, 2, STOP_WHEN_FULL, "555577651 634640346444 6570731 637062 463541 3706541"},
    {2, 0, 0, 2, 1.25, STOP_WHEN_UNLIKELY,
     "04602 634640346444 6570731 637067550761 463541 37065445352"},
    {2, 0, 0, 2, 1.25, STOP_WHEN_CERTAIN,
     "04605066471 634640346444 606454677702 637067550761 463544450754 37065445352"},
    {2, 0, 0, 2, 2, STOP_WHEN_UNLIKELY,
     "555577651 634640346444 606454677702 637067550761 463541 370654453075"},
    {2, 0, 0, 2, 2, STOP_WHEN_CERTAIN,
     "046050664747 634640346444 606454677702 637067550761 463544450754 370654453075"},
};

static search_settings settings_of(size_t i)
{
    return (search_settings){.beams = cases[i].beams,
                             .min_new_tokens = cases[i].min_new_tokens,
                             .max_new_tokens = LONGEST,
                             .rules.no_repeat_ngram_size = cases[i].no_repeat_ngram_size,
                             .length_penalty = cases[i].length_penalty,
                             .early_stopping = cases[i].early_stopping,
                             .end_tokens = {end_tokens, cases[i].end_token_count}};
}

static void settings_mean_what_they_mean_in_transformers(void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const search_settings settings = settings_of(i);
        assert_string_equal(spelled(&settings, 0, SAMPLES), cases[i].outputs);
    }
}

static void a_sample_gives_the_same_alone_as_in_a_batch(void **state)
{
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        const search_settings settings = settings_of(i);
        const char *alone = spelled(&settings, 100, 1);
        for (size_t sample = 101; sample < 120; sample++)
            alone = arena_printf(test_arena, "%s %s", alone, spelled(&settings, sample, 1));
        assert_string_equal(spelled(&settings, 100, 20), alone);
    }
}

static double best_by_brute_force(const search_settings *settings, uint32_t state, size_t length,
                                  double so_far)
{
    float next[VOCABULARY];
    score(state, next);
    double best = -INFINITY;
    for (int32_t token = 0; token < VOCABULARY; token++) {
        double sum = so_far + next[token];
        bool ends = token == end_tokens[0] || length + 1 == settings->max_new_tokens;
        best = fmax(best, ends ? sum / pow((double)length + 1, settings->length_penalty)
                               : best_by_brute_force(settings, mix(state, token), length + 1, sum));
    }
    return best;
}

static void enough_beams_find_the_best_of_all_sequences(void **state)
{
    for (uint32_t sample = 0; sample < 20; sample++) {
        const search_settings settings = {.beams = (size_t)7 * 7 * VOCABULARY,
                                          .max_new_tokens = 4,
                                          .length_penalty = test_uniform(-1, 2),
                                          .early_stopping = STOP_WHEN_CERTAIN,
                                          .end_tokens = {end_tokens, 1}};
        search_state *s = new_search(&settings, 1);
        run(s, sample, 1);
        const search_output found = search_result(s, 0);
        double sum = 0;
        uint32_t at = mix(sample, 0);
        for (size_t i = 0; i < found.length; at = mix(at, found.tokens[i++])) {
            float next[VOCABULARY];
            score(at, next);
            sum += next[found.tokens[i]];
        }
        assert_float_equal(sum / pow((double)found.length, settings.length_penalty),
                           best_by_brute_force(&settings, mix(sample, 0), 0, 0), 1e-5);
        assert_int_equal(found.cut, found.tokens[found.length - 1] != end_tokens[0]);
    }
}

static void finished_samples_leave_the_batch(void **state)
{
    const search_settings settings = settings_of(0);
    search_state *s = new_search(&settings, SAMPLES);
    assert_int_equal(run(s, 0, SAMPLES), strlen(cases[0].outputs) - (SAMPLES - 1));
}

static void only_greedy_tokens_are_certain_before_the_end(void **state)
{
    const token_choices choices = {(float[]){-1, -2, -3}, (int32_t[]){5, 6, 7}, NULL, 0};
    search_settings settings = settings_of(0);
    for (; settings.beams <= 2; settings.beams++) {
        search_state *s = new_search(&settings, 1);
        search_next(s);
        assert_ok(search_advance(s, &choices, &test_error));
        const search_output so_far = search_result(s, 0);
        assert_false(so_far.done);
        assert_int_equal(so_far.length, settings.beams == 1);
        assert_true(so_far.length == 0 || so_far.tokens[0] == 5);
    }
}

/* Ids outside the vocabulary ban nothing, but make the list too long to give to a device. */
static void long_lists_of_bans_act_as_short_ones_do(void **state)
{
    int32_t ids[300] = {6};
    for (size_t i = 1; i < COUNT_OF(ids); i++)
        ids[i] = VOCABULARY + (int32_t)i;
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        search_settings settings = settings_of(i);
        settings.rules.suppressed = (token_list){ids, 1};
        const char *expected = spelled(&settings, 0, SAMPLES);
        assert_null(strchr(expected, '6'));
        settings.rules.suppressed.count = COUNT_OF(ids);
        assert_string_equal(spelled(&settings, 0, SAMPLES), expected);
    }
}

static void a_loop_is_cut_only_on_request(void **state)
{
    enum { PERIOD = 3, LIMIT = 100 };
    for (int cuts = 0; cuts < 2; cuts++) {
        const search_settings settings = {
            .beams = 1, .max_new_tokens = LIMIT, .cuts_loops = cuts, .start_token = 7};
        search_state *s = new_search(&settings, 1);
        for (int32_t i = 0; search_next(s); i++) {
            const token_choices next = {(float[]){-1}, (int32_t[]){i % PERIOD}, NULL, 0};
            assert_ok(search_advance(s, &next, &test_error));
        }
        /* The first period, the 24 tokens that repeat, and the token of the step that notices. */
        assert_int_equal(search_result(s, 0).length, cuts ? PERIOD + 24 + 1 : LIMIT);
        assert_true(search_result(s, 0).cut);
    }
}

static void scores_that_are_not_finite_are_an_error(void **state)
{
    const token_choices broken[] = {{(float[]){NAN}, (int32_t[]){3}, NULL, 0},
                                    {(float[]){-INFINITY}, (int32_t[]){-1}, NULL, 0}};
    const search_settings settings = settings_of(0);
    for (size_t i = 0; i < COUNT_OF(broken); i++) {
        search_state *s = new_search(&settings, 1);
        search_next(s);
        assert_fails(search_advance(s, &broken[i], &test_error), QRT_INVALID, "not finite");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(settings_mean_what_they_mean_in_transformers),
        TEST(a_sample_gives_the_same_alone_as_in_a_batch),
        TEST(enough_beams_find_the_best_of_all_sequences),
        TEST(finished_samples_leave_the_batch),
        TEST(only_greedy_tokens_are_certain_before_the_end),
        TEST(long_lists_of_bans_act_as_short_ones_do),
        TEST(a_loop_is_cut_only_on_request),
        TEST(scores_that_are_not_finite_are_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
