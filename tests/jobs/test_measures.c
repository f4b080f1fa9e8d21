/* The measures and the budget, on outputs that are written out here. */
#include "jobs/check/budget.h"
#include "tests/support/running.h"

#include <math.h>

static const task_input ids = {.name = "input_ids", .role = ROLE_IDS};

static task text_task(const task_type *type)
{
    return (task){.type = type, .inputs = &ids, .input_count = 1, .output_name = "y"};
}

/* Samples of `positions` vectors of `width` numbers. */
typedef struct layout {
    size_t samples, positions, width;
    const char *name;
} layout;

static output_difference measured(const task *t, layout l, const float *before, const float *after)
{
    difference_meter *meter = difference_open(test_arena, t);
    const size_t count = l.positions * l.width;
    for (size_t i = 0; i < l.samples; i++) {
        sample_outputs both[2] = {{.task_outputs = 1}, {.task_outputs = 1}};
        for (size_t side = 0; side < 2; side++) {
            const sample_output y = {
                l.name, (side ? after : before) + i * count, count, l.width, 1, .is_float = true};
            LIST_PUSH(test_arena, both[side].outputs, y);
            if (t->type == task_type_named("embedding"))
                both[side].embedding = y;
        }
        assert_ok(difference_add(meter, &both[0], &both[1], &test_error));
    }
    return difference_finish(test_arena, meter, l.samples);
}

static double budget_used(const task *t, layout l, const float *before, const float *after)
{
    const output_difference d = measured(t, l, before, after);
    return budget_judge(t, &d, 1).used;
}

static float *random_numbers(size_t count)
{
    return random_tensor(1, (int64_t[]){(int64_t)count}).data;
}

static void a_near_tie_may_flip_but_a_sure_answer_may_not_waver(void **state)
{
    (void)state;
    const task t = text_task(task_type_named("classification"));
    const layout l = {2, 1, 2, "logits"};
    const float before[] = {0.01F, 0, 3, -3};
    const float flipped[] = {0, 0.01F, 3, -3}, doubtful[] = {0.01F, 0, 3, 2};
    assert_true(measured(&t, l, before, flipped).measures[MEASURE_AGREEMENT] == 0.5);
    assert_true(budget_used(&t, l, before, flipped) < 0.1);

    const output_difference d = measured(&t, l, before, doubtful);
    const double p = 1 / (1 + exp(-6)), q = 1 / (1 + exp(-1));
    assert_true(d.measures[MEASURE_AGREEMENT] == 1);
    assert_float_equal(d.measures[MEASURE_DIVERGENCE],
                       (p * log(p / q) + (1 - p) * log((1 - p) / (1 - q))) / 2, 1e-6);
    assert_string_equal(budget_judge(&t, &d, 1).figure, "divergence");
    assert_true(budget_judge(&t, &d, 1).used > 1);
}

static void tokens_and_labels_count_one_by_one(void **state)
{
    (void)state;
    const float before[] = {1, -1, 1, -1, -1, 1, -1, 1}, after[] = {1, -1, 1, -1, -1, 1, 2, 1};
    const task generator = text_task(task_type_named("generation")),
               labeller = text_task(task_type_named("multi-label"));
    const output_difference d = measured(&generator, (layout){2, 2, 2, "y"}, before, after);
    assert_true(d.measures[MEASURE_AGREEMENT] == 0.5 &&
                d.measures[MEASURE_TOKEN_AGREEMENT] == 0.75);
    const float stronger[] = {1, -1, 2, -1, -1, 1, -1, 1};
    const layout l = {2, 1, 4, "y"};
    assert_true(measured(&labeller, l, before, stronger).measures[MEASURE_AGREEMENT] == 1);
    assert_true(measured(&labeller, l, before, after).measures[MEASURE_AGREEMENT] == 0.5);
}

static void order_and_neighbours_ignore_scale(void **state)
{
    (void)state;
    const task ranker = text_task(task_type_named("regression")),
               embedder = text_task(task_type_named("embedding"));
    assert_float_equal(
        measured(&ranker, (layout){4, 1, 1, "y"}, (float[]){1, 2, 3, 4}, (float[]){10, 30, 20, 40})
            .measures[MEASURE_ORDER],
        5.0 / 6, 1e-9);
    /* Three close pairs. Two samples change places, which breaks up two of them. */
    const float before[] = {1, 0, 1, 0.1F, 0, 1, 0.1F, 1, -1, 0, -1, 0.1F};
    const float after[] = {1, 0, 0, 1, 1, 0.1F, 0.1F, 1, -9, 0, -1, 0.1F};
    assert_float_equal(
        measured(&embedder, (layout){6, 1, 2, "y"}, before, after).measures[MEASURE_NEIGHBOURS],
        2.0 / 6, 1e-9);
}

static void one_ruined_sample_fails_but_one_near_zero_does_not(void **state)
{
    (void)state;
    enum { SAMPLES = 200, WIDTH = 4, COUNT = SAMPLES * WIDTH };
    const task t = {.type = &unknown_task, .output_name = "y"};
    const layout l = {SAMPLES, 1, WIDTH, "y"};
    float *before = random_numbers(COUNT), *after = random_numbers(COUNT);
    memset(before, 0, WIDTH * sizeof *before);
    for (size_t i = 0; i < COUNT; i++)
        after[i] = before[i] + 0.01F * after[i];
    assert_true(budget_used(&t, l, before, after) < 0.5);
    after[WIDTH] += 0.4F;
    const output_difference d = measured(&t, l, before, after);
    assert_true(d.measures[MEASURE_RELATIVE_ERROR] < 0.04 && d.measures[MEASURE_WORST_ERROR] > 0.2);
    assert_true(budget_judge(&t, &d, 1).used > 1);
}

static void a_huge_channel_hides_nothing(void **state)
{
    (void)state;
    enum { POSITIONS = 50, WIDTH = 16, COUNT = 2 * POSITIONS * WIDTH };
    const task t = {.type = &unknown_task, .output_name = "hidden"};
    const layout l = {2, POSITIONS, WIDTH, "hidden"};
    float *before = random_numbers(COUNT), *after = random_numbers(COUNT);
    for (size_t i = 0; i < COUNT; i += WIDTH)
        before[i] = after[i] = 1000 + 300 * before[i];
    const output_difference d = measured(&t, l, before, after);
    assert_true(d.outputs.items->relative < 0.01 && d.outputs.items->balanced > 1);
    assert_string_equal(budget_judge(&t, &d, 1).figure, "balanced error");
    assert_true(budget_judge(&t, &d, 1).used > 1);
}

static void small_numbers_are_scores_only_if_something_says_so(void **state)
{
    (void)state;
    task t = {.type = task_type_named("classification"), .output_name = "y"};
    const float before[] = {0.10F, 0.02F, -0.05F}, after[] = {0.11F, 0.02F, -0.04F};
    assert_true(budget_used(&t, (layout){1, 1, 3, "y"}, before, after) > 1);
    assert_true(budget_used(&t, (layout){1, 1, 3, "logits"}, before, after) < 1);
    const task text = text_task(task_type_named("classification"));
    assert_true(budget_used(&text, (layout){1, 1, 3, "y"}, before, after) < 1);
    t.type_is_stated = true;
    assert_true(budget_used(&t, (layout){1, 1, 3, "y"}, before, after) < 1);
}

enum { ROWS = 64, COLUMNS = 16, NUMBERS = ROWS * COLUMNS };

/* `numbers` plus random ones up to `size`. */
static float *disturbed(const float *numbers, float size)
{
    float *result = random_numbers(NUMBERS);
    for (size_t i = 0; i < NUMBERS; i++)
        result[i] = numbers[i] + size * result[i];
    return result;
}

static void a_guess_at_scores_neither_passes_ruin_nor_fails_a_small_error(void **state)
{
    (void)state;
    const task t = {.type = task_type_named("classification")},
               text = text_task(task_type_named("classification"));
    const layout l = {ROWS, 1, COLUMNS, "y"};
    float *values = random_numbers(NUMBERS);
    assert_true(budget_used(&text, l, values, disturbed(values, 0.3F)) > 1);
    for (size_t i = 0; i < NUMBERS; i++)
        values[i] *= 300;
    assert_true(budget_used(&t, l, values, disturbed(values, 5)) < 1);
    for (size_t i = 0; i < NUMBERS; i += COLUMNS)
        values[i] = 3000; /* so that the same one always wins */
    assert_true(budget_used(&t, l, values, disturbed(values, 300)) > 1);
}

static void neither_a_mask_nor_an_offset_hides_ruin(void **state)
{
    (void)state;
    const task t = {.type = task_type_named("regression")};
    float *before = random_numbers(NUMBERS), *after = random_numbers(NUMBERS);
    for (size_t i = 0; i < NUMBERS; i += 3)
        before[i] = after[i] = -1e9F;
    assert_true(budget_used(&t, (layout){1, 1, NUMBERS, "y"}, before, after) > 1);
    float *kelvins = random_numbers(NUMBERS);
    for (size_t i = 0; i < NUMBERS; i++)
        kelvins[i] = 290 + 4 * kelvins[i];
    assert_true(budget_used(&t, (layout){NUMBERS, 1, 1, "y"}, kelvins, disturbed(kelvins, 6)) > 1);
    assert_true(budget_used(&t, (layout){NUMBERS, 1, 1, "y"}, kelvins, disturbed(kelvins, 0.1F)) <
                1);
}

static void many_undecided_labels_may_each_move_a_little(void **state)
{
    (void)state;
    const task t = {.type = task_type_named("multi-label"), .type_is_stated = true};
    const layout l = {8, 1, NUMBERS / 8, "y"};
    const float *scores = random_numbers(NUMBERS);
    assert_true(budget_used(&t, l, scores, disturbed(scores, 0.1F)) < 1);
    const output_difference d = measured(&t, l, scores, disturbed(scores, 0.48F));
    assert_string_equal(budget_judge(&t, &d, 1).figure, "divergence");
    assert_true(budget_judge(&t, &d, 1).used > 1);
}

/* With `beside` as the only output, or as the second after perfect scores. */
static double used_by(output_error beside, bool alone)
{
    const task t = {.type = alone ? &unknown_task : task_type_named("classification")};
    output_difference d = difference_unknown(NULL);
    d.samples = ROWS;
    d.task_outputs = 1;
    if (!alone) {
        d.measures[MEASURE_DIVERGENCE] = d.information = 0;
        LIST_PUSH(test_arena, d.outputs, (output_error){"logits", .is_float = true});
    }
    LIST_PUSH(test_arena, d.outputs, beside);
    return budget_judge(&t, &d, 1).used;
}

static void integers_count_as_choices_and_boxes_as_numbers(void **state)
{
    (void)state;
    output_error tags = {"tags", false, true, 0.1, 0.3, 0.2, NUMBERS, NUMBERS / 100};
    assert_true(used_by(tags, true) < 1);
    tags.unequal = NUMBERS / 10;
    assert_true(used_by(tags, true) > 1);
    const output_error pixels = {"y", false, true, 0.01, 0.01, 0.02, NUMBERS, NUMBERS / 2};
    assert_true(used_by(pixels, true) < 1);
    assert_true(used_by((output_error){"label", false, false, 0.7, 1, 1, ROWS, ROWS / 2}, false) >
                1);

    output_error other = {"boxes", true, false, 0.1, 0.1, 0.1, NUMBERS, NUMBERS};
    assert_true(used_by(other, false) > 1);
    other.name = "hidden_states";
    assert_true(used_by(other, false) < 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_near_tie_may_flip_but_a_sure_answer_may_not_waver),
        TEST(tokens_and_labels_count_one_by_one),
        TEST(order_and_neighbours_ignore_scale),
        TEST(one_ruined_sample_fails_but_one_near_zero_does_not),
        TEST(a_huge_channel_hides_nothing),
        TEST(small_numbers_are_scores_only_if_something_says_so),
        TEST(a_guess_at_scores_neither_passes_ruin_nor_fails_a_small_error),
        TEST(neither_a_mask_nor_an_offset_hides_ruin),
        TEST(many_undecided_labels_may_each_move_a_little),
        TEST(integers_count_as_choices_and_boxes_as_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
