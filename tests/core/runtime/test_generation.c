/* Steps, with their caches and resident tensors, against the whole graph, which has neither. */
#include "core/formats/model.h"
#include "core/passes/passes.h"
#include "tests/core/runtime/mocks.h"
#include "tests/support/tiny_t5.h"

#include <math.h>

enum { SAMPLES = 3, WIDTH = 7, BEAMS = 3, ROWS = SAMPLES * BEAMS, STEPS = 6 };

/* Enough for the caches to grow twice. The limit is far more than memory could hold. */
enum { MANY_STEPS = 120, LIMIT = 1 << 27 };

static int64_t ids[SAMPLES][WIDTH], mask[SAMPLES][WIDTH];

/* A driver that reorders, copies and drops rows at random. Sample 1 ends early. */
typedef struct wanderer {
    decoding_driver driver;
    qrt_request *whole; /* checks each answer, unless NULL */
    bool starve;        /* makes the next allocation fail, from the first step on */
    bool wants_logits;
    size_t steps, length, starts;
    int64_t histories[2][ROWS][MANY_STEPS];
    int32_t tokens[ROWS], origins[ROWS], offsets[2][SAMPLES + 1];
    decoding_step step;
} wanderer;

static decoding_limits begin(void *user, const decoding_sources *sources)
{
    wanderer *w = user;
    w->length = 0;
    w->starts++;
    return (decoding_limits){.rows = sources->samples * BEAMS, .steps = LIMIT, .choices = 1};
}

static void check_row(const wanderer *w, size_t sample, size_t row, const token_choices *choices)
{
    int64_t *history = (int64_t *)w->histories[w->length % 2][row];
    const named_tensor inputs[] = {
        {"input_ids", {QRT_I64, 2, {1, WIDTH}, ids[sample]}},
        {"attention_mask", {QRT_I64, 2, {1, WIDTH}, mask[sample]}},
        {"decoder_input_ids", {QRT_I64, 2, {1, (int64_t)w->length}, history}}};
    assert_ok(request_run_with(w->whole, inputs, COUNT_OF(inputs), &test_error));
    const float *logits = output_at(w->whole, 0).data;
    logits += (w->length - 1) * TINY_T5_VOCABULARY;
    double sum = 0, greatest = -INFINITY;
    for (size_t i = 0; i < TINY_T5_VOCABULARY; i++) {
        sum += exp((double)logits[i]);
        greatest = fmax(greatest, logits[i]);
    }
    assert_true(fabs(logits[choices->ids[row]] - greatest) < 1e-3);
    assert_true(fabs(choices->log_probabilities[row] - (greatest - log(sum))) < 1e-3);
    assert_int_equal(choices->vocabulary, w->wants_logits ? TINY_T5_VOCABULARY : 0);
    for (size_t i = 0; i < choices->vocabulary; i++)
        assert_true(fabsf(choices->logits[row * TINY_T5_VOCABULARY + i] - logits[i]) < 1e-3);
}

static void wander(wanderer *w)
{
    const size_t past = w->length++;
    const int32_t *before = w->offsets[past % 2];
    int32_t *offsets = w->offsets[w->length % 2];
    int32_t row = 0;
    for (size_t sample = 0; sample < SAMPLES; offsets[++sample] = row) {
        uint32_t rows = sample == 1 && past >= 2 ? 0 : 1 + test_random(BEAMS);
        for (; rows > 0; rows--, row++) {
            uint32_t choices = (uint32_t)(before[sample + 1] - before[sample]);
            w->origins[row] = past ? before[sample] + (int32_t)test_random(choices) : -1;
            int64_t *history = w->histories[w->length % 2][row];
            if (past)
                memcpy(history, w->histories[past % 2][w->origins[row]], past * sizeof *history);
            history[past] = w->tokens[row] = (int32_t)test_random(TINY_T5_VOCABULARY);
        }
    }
    w->step =
        (decoding_step){(size_t)row, w->tokens, w->origins, offsets, 0, NULL, w->wants_logits};
}

static qrt_status next(void *user, const token_choices *choices, const decoding_step **step,
                       qrt_error *error)
{
    wanderer *w = user;
    const bool checks = choices && w->whole && (w->length <= STEPS || w->length == w->steps);
    for (size_t sample = 0; checks && sample < SAMPLES; sample++)
        for (int32_t row = w->step.offsets[sample]; row < w->step.offsets[sample + 1]; row++)
            check_row(w, sample, (size_t)row, choices);
    if (!choices && w->starve)
        memory_fail_nth(1);
    *step = w->length < w->steps ? &w->step : NULL;
    if (*step)
        wander(w);
    return QRT_OK;
}

static const graph *tiny_graph(void)
{
    model m = {0};
    assert_ok(model_read(test_arena, tiny_t5("model", TINY_T5), &m, &test_error));
    assert_ok(graph_optimize(m.graph, &test_error));
    return m.graph;
}

static wanderer *new_wanderer(const graph *checked_against)
{
    wanderer *w = ARENA_NEW(test_arena, wanderer, 1);
    w->driver = (decoding_driver){begin, next, w};
    w->steps = STEPS;
    if (checked_against)
        w->whole = open_request(checked_against, (session_options){.device = "CPU", .threads = 1});
    return w;
}

static void draw_sources(void)
{
    for (size_t sample = 0; sample < SAMPLES; sample++) {
        for (uint32_t at = 0, length = 1 + test_random(WIDTH); at < WIDTH; at++) {
            ids[sample][at] = test_random(TINY_T5_VOCABULARY);
            mask[sample][at] = at < length;
        }
    }
}

static qrt_status generate(qrt_request *request, wanderer *w)
{
    const named_tensor inputs[] = {{"input_ids", {QRT_I64, 2, {SAMPLES, WIDTH}, ids}},
                                   {"attention_mask", {QRT_I64, 2, {SAMPLES, WIDTH}, mask}}};
    request_set_driver(request, &w->driver);
    const qrt_status status = request_run_with(request, inputs, COUNT_OF(inputs), &test_error);
    assert_null(qrt_request_output(request, 0));
    return status;
}

static qrt_request *open_on(const graph *g, const char *device_name, const char *settings)
{
    use_plugins(arena_printf(test_arena, "[REMOTE]\n" REMOTE_FILE "%s\n", settings));
    return open_request(
        g,
        (session_options){.device = device_name, .threads = 1, .profile = true, .generates = true});
}

static size_t in_journal(char letter)
{
    size_t count = 0;
    for (const char *at = text_of("journal"); *at; at++)
        count += *at == letter;
    return count;
}

static void steps_agree_with_the_whole_graph_wherever_their_nodes_run(void **state)
{
    static const char *const placements[][2] = {{"CPU", ""},
                                                {"REFERENCE", ""},
                                                {"REMOTE", ""},
                                                {"REMOTE", "declines = Attention"},
                                                {"REMOTE", "declines = CachedAttention"},
                                                {"REMOTE", "declines = Linear"},
                                                {"REMOTE", "declines = /block.1"}};
    const graph *g = tiny_graph();
    wanderer *w = new_wanderer(g);
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        qrt_request *request = open_on(g, placements[i][0], placements[i][1]);
        for (int round = 0; round < 2; round++) {
            draw_sources();
            w->wants_logits = round == 1;
            assert_ok(generate(request, w));
            assert_int_equal(w->length, STEPS);
        }
    }
}

static void only_the_best_tokens_leave_a_device(void **state)
{
    qrt_request *request = open_on(tiny_graph(), "REMOTE", "journal = journal");
    draw_sources();
    assert_ok(generate(request, new_wanderer(NULL)));
    const char *journal = text_of("journal");
    const char *steps = strrchr(journal, 'a') + 1;
    const char *step = "uuuuurdd"; /* tokens, entries, bias and two offsets; scores and ids */
    assert_int_equal(strlen(steps), STEPS * strlen(step));
    for (size_t i = 0; i < STEPS; i++)
        assert_memory_equal(steps + i * strlen(step), step, strlen(step));

    const size_t binds = in_journal('b'), allocations = in_journal('a');
    assert_ok(generate(request, new_wanderer(NULL)));
    assert_int_equal(in_journal('b'), binds);
    assert_int_equal(in_journal('a'), allocations);
}

static void caches_keep_their_content_as_they_grow(void **state)
{
    static const char *const placements[][2] = {
        {"CPU", ""}, {"REMOTE", ""}, {"REMOTE", "declines = CachedAttention"}};
    const graph *g = tiny_graph();
    wanderer *w = new_wanderer(g);
    w->steps = MANY_STEPS;
    for (size_t i = 0; i < COUNT_OF(placements); i++) {
        draw_sources();
        w->wants_logits = i == 1;
        assert_ok(generate(open_on(g, placements[i][0], placements[i][1]), w));
        assert_int_equal(w->length, MANY_STEPS);
    }
}

static void a_device_allocates_only_as_outputs_grow_and_keeps_what_it_has(void **state)
{
    qrt_request *request = open_on(tiny_graph(), "REMOTE", "journal = journal");
    wanderer *w = new_wanderer(NULL);
    draw_sources();
    assert_ok(generate(request, w));
    const size_t at_first = in_journal('a');
    w->steps = MANY_STEPS;
    assert_ok(generate(request, w));
    const size_t grown = in_journal('a'), binds = in_journal('b');
    /* Two doublings of each cache, and a binding for each of those and of the length's two. */
    assert_in_range(grown - at_first, TINY_T5_DECODER_LAYERS, 2 * TINY_T5_DECODER_LAYERS + 4);
    w->steps = MANY_STEPS / 2;
    assert_ok(generate(request, w));
    assert_int_equal(in_journal('a'), grown);
    assert_int_equal(in_journal('b'), binds);
}

static void running_out_of_memory_while_growing_is_an_error_that_passes(void **state)
{
    const graph *g = tiny_graph();
    wanderer *w = new_wanderer(NULL);
    draw_sources();
    qrt_request *request = open_on(g, "CPU", "");
    w->steps = MANY_STEPS;
    w->starve = true;
    assert_fails(generate(request, w), QRT_NO_MEMORY, "memory");
    w = new_wanderer(g);
    w->steps = MANY_STEPS;
    assert_ok(generate(request, w));
}

static void steps_allocate_nothing(void **state)
{
    qrt_request *request = open_on(tiny_graph(), "CPU", "");
    wanderer *w = new_wanderer(NULL);
    w->starve = true;
    draw_sources();
    assert_ok(generate(request, w));
    assert_true(memory_fail_nth(0));
}

static void a_device_that_fails_in_a_step_hands_over_the_whole_generation(void **state)
{
    const graph *g = tiny_graph();
    wanderer *w = new_wanderer(g);
    draw_sources();
    assert_fails(generate(open_on(g, "REMOTE", "fail = 4"), w), QRT_DEVICE, "as asked");

    qrt_request *request = open_on(g, "AUTO:REMOTE,CPU", "fail = 4");
    w->starts = 0;
    assert_ok(generate(request, w));
    assert_true(has_logged("REMOTE failed, so CPU takes over"));
    assert_int_equal(w->starts, 2);
    assert_ok(generate(request, w));
    assert_int_equal(w->starts, 3);
}

static void a_profile_has_each_node_once_with_its_device(void **state)
{
    qrt_request *request = open_on(tiny_graph(), "REMOTE", "declines = CachedAttention");
    draw_sources();
    for (int round = 0; round < 2; round++) {
        assert_ok(generate(request, new_wanderer(NULL)));
        const profile_row *rows;
        size_t cached = 0, others = 0;
        for (size_t i = request_profile(request, &rows); i-- > 0;) {
            bool remote = strcmp(rows[i].device, "REMOTE") == 0;
            cached += strcmp(rows[i].op, "CachedAttention") == 0 && !remote;
            others += strcmp(rows[i].op, "Attention") == 0 && remote;
        }
        assert_int_equal(cached, TINY_T5_DECODER_LAYERS);
        assert_int_equal(others, TINY_T5_ENCODER_LAYERS + TINY_T5_DECODER_LAYERS);
    }
}

static void masks_with_holes_or_no_tokens_are_refused(void **state)
{
    static const int64_t wrong[][WIDTH] = {{0}, {0, 1}, {1, 0, 1}, {1, 2}};
    qrt_request *request = open_on(tiny_graph(), "CPU", "");
    draw_sources();
    for (size_t i = 0; i < COUNT_OF(wrong); i++) {
        memcpy(mask[2], wrong[i], sizeof wrong[i]);
        assert_fails(generate(request, new_wanderer(NULL)), QRT_INVALID, "row 2 of the attention");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(steps_agree_with_the_whole_graph_wherever_their_nodes_run),
        TEST(only_the_best_tokens_leave_a_device),
        TEST(caches_keep_their_content_as_they_grow),
        TEST(a_device_allocates_only_as_outputs_grow_and_keeps_what_it_has),
        TEST(running_out_of_memory_while_growing_is_an_error_that_passes),
        TEST(steps_allocate_nothing),
        TEST(a_device_that_fails_in_a_step_hands_over_the_whole_generation),
        TEST(a_profile_has_each_node_once_with_its_device),
        TEST(masks_with_holes_or_no_tokens_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
