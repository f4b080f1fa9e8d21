#include "core/formats/numpy/npz.h"
#include "tasks/batching/batch.h"
#include "tests/tasks/fixture.h"

/* Lines of 1 to `most` words. */
static dataset *random_lines(size_t count, uint32_t most)
{
    char_list text = {0};
    for (size_t i = 0; i < count; i++)
        for (uint32_t words = 1 + test_random(most); words > 0; words--) {
            LIST_PUSH(test_arena, text, 'a');
            LIST_PUSH(test_arena, text, words > 1 ? ' ' : '\n');
        }
    LIST_PUSH(test_arena, text, '\0');
    return dataset_from("d.txt", text.items, (data_options){0});
}

static qrt_status try_open(lookup_spec spec, task_options options, const dataset *data,
                           batch_source **source)
{
    model m = lookup_model(spec);
    return batches_open(test_arena, task_for(&m, options, data), data, (pass_options){0}, source,
                        &test_error);
}

static batch_source *open_batches(lookup_spec spec, task_options options, const dataset *data)
{
    batch_source *source = NULL;
    assert_ok(try_open(spec, options, data, &source));
    return source;
}

static batch_source *open_calibration(const dataset *data, size_t samples)
{
    model m = lookup_model((lookup_spec){0});
    const task *t = task_for(&m, (task_options){0}, data);
    batch_source *source = NULL;
    assert_ok(
        calibration_open(test_arena, t, data, samples, (pass_options){0}, &source, &test_error));
    return source;
}

static bool next(batch_source *source, batch *b)
{
    assert_ok(batches_next(source, b, &test_error));
    return b->samples > 0;
}

static size_t real_count(const batch *b)
{
    size_t count = 0;
    for (size_t i = 0; i < b->rows * b->length; i++)
        count += b->real[i];
    return count;
}

#define assert_input(b, index, type, ...)                                                          \
    do {                                                                                           \
        const type expected[] = {__VA_ARGS__};                                                     \
        assert_int_equal(tensor_bytes(&(b).inputs[index].tensor), sizeof expected);                \
        assert_memory_equal((b).inputs[index].tensor.data, expected, sizeof expected);             \
    } while (0)

static void a_batch_is_padded_to_its_longest_sample(void **state)
{
    (void)state;
    const lookup_spec spec = {
        .inputs = {"input_ids", "attention_mask", "token_type_ids", "position_ids"},
        .type = QRT_I32};
    const dataset *data = dataset_from("d.csv", "text_a,text_b\na,b\nc,b b\n", (data_options){0});
    batch b;
    assert_true(next(open_batches(spec, (task_options){0}, data), &b));
    assert_int_equal(b.indices[0], 1);
    assert_input(b, 0, int32_t, 2, 7, 3, 6, 6, 3, 2, 5, 3, 6, 3, 0);
    assert_input(b, 1, int32_t, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0);
    assert_input(b, 2, int32_t, 0, 0, 0, 1, 1, 1, 0, 0, 0, 1, 1, 0);
    assert_input(b, 3, int32_t, 0, 1, 2, 3, 4, 5, 0, 1, 2, 3, 4, 5);
    assert_int_equal(real_count(&b), 11);
}

static void a_fixed_shape_is_filled_with_rows_that_are_not_real(void **state)
{
    (void)state;
    const dataset *data = dataset_from("d.txt", "a\nb b b\nc c\n", (data_options){0});
    batch_source *source =
        open_batches((lookup_spec){.batch = 2, .length = 4}, (task_options){0}, data);
    batch b;
    assert_true(next(source, &b));
    assert_input(b, 0, int64_t, 2, 6, 6, 3, 2, 7, 7, 3);
    assert_true(next(source, &b));
    assert_int_equal(b.samples, 1);
    assert_input(b, 0, int64_t, 2, 5, 3, 0, 2, 5, 3, 0);
    assert_int_equal(real_count(&b), 3);
    assert_false(next(source, &b));
}

static void a_graph_without_a_mask_is_never_padded(void **state)
{
    (void)state;
    const lookup_spec spec = {.inputs = {"input_ids"}};
    batch_source *source = open_batches(spec, (task_options){0}, random_lines(50, 4));
    size_t batches = 0;
    for (batch b; next(source, &b); batches++)
        assert_int_equal(real_count(&b), b.rows * b.length);
    assert_int_equal(batches, 4);
}

static void left_padding_is_refused_where_the_model_would_read_it(void **state)
{
    (void)state;
    const dataset *data = random_lines(3, 4);
    test_write_text("tokenizer_config.json", "{\"padding_side\": \"left\"}");
    open_batches((lookup_spec){.length = 8}, (task_options){0}, data);
    const model m = lookup_model((lookup_spec){.inputs = {"input_ids"}, .length = 8});
    batch_source *source;
    assert_fails(batches_open(test_arena, task_for(&m, (task_options){0}, data), data,
                              (pass_options){0}, &source, &test_error),
                 QRT_UNSUPPORTED, "\"padding_side\" is left");
}

static void every_sample_comes_once_with_little_padding(void **state)
{
    (void)state;
    const dataset *data = random_lines(2500, 60);
    batch_source *source = open_batches((lookup_spec){0}, (task_options){0}, data);
    int *seen = ARENA_NEW(test_arena, int, data->count);
    size_t real = 0;
    size_t positions = 0;
    for (batch b; next(source, &b);) {
        for (size_t i = 0; i < b.samples; i++)
            seen[b.indices[i]]++;
        real += real_count(&b);
        positions += b.rows * b.length;
    }
    for (size_t i = 0; i < data->count; i++)
        assert_int_equal(seen[i], 1);
    assert_in_range(positions, real, real * 115 / 100);
}

static void the_batch_option_sets_the_number_of_samples(void **state)
{
    (void)state;
    batch_source *source =
        open_batches((lookup_spec){0}, (task_options){.batch = 7}, random_lines(1400, 3));
    size_t batches = 0;
    for (batch b; next(source, &b); batches++)
        assert_int_equal(b.samples, 7);
    assert_int_equal(batches, 200);
}

static void calibration_draws_from_the_whole_file_and_repeats(void **state)
{
    (void)state;
    const dataset *data = random_lines(3000, 30);
    batch_source *source = open_calibration(data, 0);
    int *seen = ARENA_NEW(test_arena, int, data->count);
    for (int pass = 0; pass < 2; pass++, batches_rewind(source))
        for (batch b; next(source, &b);) {
            assert_in_range(b.rows * b.length, 1, 512);
            for (size_t i = 0; i < b.samples; i++)
                assert_int_equal(seen[b.indices[i]]++, pass);
        }
    int thirds[3] = {0};
    for (size_t i = 0; i < data->count; i++)
        thirds[i / 1000] += seen[i] == 2;
    assert_int_equal(thirds[0] + thirds[1] + thirds[2], DEFAULT_CALIBRATION_SAMPLES);
    for (size_t i = 0; i < COUNT_OF(thirds); i++)
        assert_in_range(thirds[i], 70, 130);
    assert_int_equal(batches_sample_count(open_calibration(data, 5000)), 3000);
}

static void truncation_gets_one_warning_with_a_count_and_a_place(void **state)
{
    (void)state;
    const dataset *data = dataset_from("d.txt", "a\na b c\nc c\n", (data_options){0});
    batch_source *source = open_batches((lookup_spec){0}, (task_options){.max_length = 3}, data);
    const char *warnings = watch_warnings();
    for (int pass = 0; pass < 2; pass++, batches_rewind(source))
        for (batch b; next(source, &b);)
            assert_int_equal(b.length, 3);
    assert_string_equal(
        warnings, arena_printf(test_arena,
                               "2 of 3 samples were truncated to 3 tokens; the first is at %s:2\n",
                               data->path));
    assert_fails(try_open((lookup_spec){0}, (task_options){.max_length = 2}, data, &source),
                 QRT_INVALID, "no room for text");
}

static void an_id_beyond_the_models_table_is_an_error_with_its_line(void **state)
{
    (void)state;
    test_write_text("added_tokens.json", "{\"new\": 8}");
    const dataset *data = dataset_from("d.txt", "a\nnew\n", (data_options){0});
    batch b;
    assert_fails(
        batches_next(open_batches((lookup_spec){0}, (task_options){0}, data), &b, &test_error),
        QRT_INVALID, "d.txt:2: the tokenizer gives \"input_ids\" the id 8");
}

static dataset *read_back(const named_tensor *arrays, size_t count)
{
    dataset *data = NULL;
    assert_ok(npz_write(test_path("d.npz"), arrays, count, &test_error));
    assert_ok(dataset_read(test_arena, test_path("d.npz"), &(data_options){0}, &data, &test_error));
    return data;
}

static void arrays_are_matched_by_role_and_converted(void **state)
{
    (void)state;
    int64_t ids[] = {2, 5, 3, 2, 3, 0};
    uint8_t mask[] = {1, 1, 1, 1, 1, 0};
    const named_tensor arrays[] = {{"attention_mask", {QRT_BOOL, 2, {2, 3}, mask}},
                                   {"input_ids", {QRT_I64, 2, {2, 3}, ids}}};
    const lookup_spec spec = {.inputs = {"input_ids:0", "input_mask:0"}, .type = QRT_I32};
    batch_source *source = open_batches(spec, (task_options){0}, read_back(arrays, 2));
    batch b;
    assert_true(next(source, &b));
    assert_input(b, 0, int32_t, 2, 5, 3, 2, 3, 0);
    assert_memory_equal(b.real, mask, sizeof mask);
    const model m = lookup_model(spec);
    task *t;
    assert_fails(
        task_open(test_arena, &m, &(task_options){0}, read_back(arrays, 1), &t, &test_error),
        QRT_INVALID, "no array for the input \"input_ids:0\"");
}

static void calibration_drops_the_padding_at_the_end_of_arrays(void **state)
{
    (void)state;
    int64_t ids[] = {0, 2, 0, 0, 2, 5, 3, 0};
    int64_t mask[] = {0, 1, 0, 0, 1, 1, 1, 0};
    const named_tensor arrays[] = {{"attention_mask", {QRT_I64, 2, {2, 4}, mask}},
                                   {"input_ids", {QRT_I64, 2, {2, 4}, ids}}};
    const dataset *data = read_back(arrays, 2);
    for (int64_t fixed = 0; fixed <= 4; fixed += 4) {
        const model m = lookup_model((lookup_spec){.length = fixed});
        batch_source *source;
        assert_ok(calibration_open(test_arena, task_for(&m, (task_options){0}, data), data, 0,
                                   (pass_options){0}, &source, &test_error));
        batch b;
        assert_true(next(source, &b));
        if (fixed) {
            assert_input(b, 0, int64_t, 0, 2, 0, 0, 2, 5, 3, 0);
        } else {
            assert_input(b, 0, int64_t, 2, 5, 3, 0, 2, 0);
            assert_memory_equal(b.real, ((uint8_t[]){1, 1, 1, 0, 1, 0}), 6);
        }
    }
}

static void a_subset_of_text_keeps_its_labels_and_lines(void **state)
{
    (void)state;
    const dataset *data = dataset_from("d.csv", "text_a,text_b,label\na,a,0\nb,c,1\nc,b,2\n",
                                       (data_options){.labelled = true});
    const dataset *two = dataset_subset(test_arena, data, (size_t[]){2, 1}, 2);
    const dataset *one = dataset_subset(test_arena, two, (size_t[]){0}, 1);
    batch b;
    assert_true(next(open_batches((lookup_spec){0}, (task_options){0}, two), &b));
    assert_input(b, 0, int64_t, 2, 7, 3, 6, 3, 2, 6, 3, 7, 3);
    assert_string_equal(dataset_label(test_arena, one, 0), "2");
    assert_non_null(strstr(dataset_place(test_arena, one, 0), "d.csv:4"));
}

static void a_subset_of_arrays_feeds_its_own_rows_and_masks(void **state)
{
    (void)state;
    int64_t ids[] = {2, 5, 2, 6, 7, 0};
    int64_t mask[] = {1, 1, 1, 1, 1, 0};
    const named_tensor arrays[] = {{"attention_mask", {QRT_I64, 2, {3, 2}, mask}},
                                   {"input_ids", {QRT_I64, 2, {3, 2}, ids}}};
    const dataset *whole = read_back(arrays, 2);
    open_batches((lookup_spec){0}, (task_options){0}, whole);
    const dataset *data = dataset_subset(test_arena, whole, (size_t[]){2, 0}, 2);
    batch b;
    assert_true(next(open_batches((lookup_spec){0}, (task_options){0}, data), &b));
    assert_input(b, 0, int64_t, 7, 0, 2, 5);
    assert_memory_equal(b.real, ((uint8_t[]){1, 0, 1, 1}), 4);
    assert_non_null(strstr(dataset_place(test_arena, data, 0), "d.npz: sample 2"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_batch_is_padded_to_its_longest_sample),
        TEST(a_fixed_shape_is_filled_with_rows_that_are_not_real),
        TEST(a_graph_without_a_mask_is_never_padded),
        TEST(left_padding_is_refused_where_the_model_would_read_it),
        TEST(every_sample_comes_once_with_little_padding),
        TEST(the_batch_option_sets_the_number_of_samples),
        TEST(calibration_draws_from_the_whole_file_and_repeats),
        TEST(truncation_gets_one_warning_with_a_count_and_a_place),
        TEST(an_id_beyond_the_models_table_is_an_error_with_its_line),
        TEST(arrays_are_matched_by_role_and_converted),
        TEST(calibration_drops_the_padding_at_the_end_of_arrays),
        TEST(a_subset_of_text_keeps_its_labels_and_lines),
        TEST(a_subset_of_arrays_feeds_its_own_rows_and_masks),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
