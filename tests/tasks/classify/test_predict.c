#include "tests/tasks/fixture.h"

#define TOLERANCE 1e-6

static qrt_status try_predict(lookup_spec spec, const char *lines, prediction_sink sink, void *user)
{
    model m = lookup_model(spec);
    const dataset *data = dataset_from("d.txt", lines, (data_options){0});
    const task *t = task_for(&m, (task_options){0}, data);
    return task_predict(
        test_arena,
        (task_run){t, data, request_for(&m, t, "REFERENCE"), .sink = sink, .user = user},
        &test_error);
}

static prediction_list predict(lookup_spec spec, const char *lines)
{
    prediction_list list = {0};
    assert_ok(try_predict(spec, lines, keep_prediction, &list));
    return list;
}

static void assert_values(prediction_list list, size_t index, float first, float second)
{
    assert_in_range(index + 1, 1, list.count);
    assert_int_equal(list.items[index].count, 2);
    assert_float_equal(list.items[index].values[0], first, TOLERANCE);
    assert_float_equal(list.items[index].values[1], second, TOLERANCE);
}

/* The vector of "a" is (2, 0), and 1 / (1 + exp(-2)) is 0.880797. */
static void scores_become_probabilities_exactly_once(void **state)
{
    (void)state;
    assert_values(predict((lookup_spec){0}, "a"), 0, 0.8807971F, 0.1192029F);
    assert_values(predict((lookup_spec){.softmax = true}, "a"), 0, 0.8807971F, 0.1192029F);
    const lookup_spec multi_label = {.config =
                                         "{\"problem_type\": \"multi_label_classification\"}"};
    assert_values(predict(multi_label, "a"), 0, 0.8807971F, 0.5F);
    assert_values(predict((lookup_spec){.config = "{\"problem_type\": \"regression\"}"}, "a"), 0, 2,
                  0);
}

static void an_embedding_is_the_mean_of_the_real_tokens(void **state)
{
    (void)state;
    const lookup_spec spec = {.per_token = true, .output = "last_hidden_state"};
    prediction_list list = predict(spec, "a b\nb b b b b b\n");
    assert_values(list, 0, 2.0F / 4, 1.0F / 4);
    assert_values(list, 1, 0, 6.0F / 8);
}

static void answers_come_in_the_datas_order_for_any_shape(void **state)
{
    (void)state;
    enum { COUNT = 2100 };
    static const char *const lines[] = {"a\n", "b\n", "c\n", "a c\n", "b a\n", "c b b\n"};
    size_t expected[COUNT];
    char *text = ARENA_NEW(test_arena, char, COUNT * sizeof "c b b\n");
    char *end = text;
    for (size_t i = 0; i < COUNT; i++) {
        const char *line = lines[test_random(COUNT_OF(lines))];
        expected[i] = (size_t)(*line - 'a');
        end = stpcpy(end, line);
    }
    static const lookup_spec specs[] = {{.width = 3},
                                        {.width = 3, .batch = 11, .length = 6},
                                        {.width = 3, .batch = 16, .inputs = {"input_ids"}}};
    for (size_t s = 0; s < COUNT_OF(specs); s++) {
        prediction_list list = predict(specs[s], text);
        assert_int_equal(list.count, COUNT);
        for (size_t i = 0; i < list.count; i++)
            assert_int_equal(list.items[i].hash, expected[i]);
    }
}

static qrt_status refuse(void *calls, const prediction *p, qrt_error *error)
{
    ++*(int *)calls;
    return FAIL(error, QRT_IO, "no room for sample %zu", p->index);
}

static void a_failing_sink_ends_the_run(void **state)
{
    (void)state;
    int calls = 0;
    assert_fails(try_predict((lookup_spec){0}, "a\nb\n", refuse, &calls), QRT_IO, "sample 0");
    assert_int_equal(calls, 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(scores_become_probabilities_exactly_once),
        TEST(an_embedding_is_the_mean_of_the_real_tokens),
        TEST(answers_come_in_the_datas_order_for_any_shape),
        TEST(a_failing_sink_ends_the_run),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
