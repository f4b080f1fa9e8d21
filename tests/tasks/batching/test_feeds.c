#include "core/formats/numpy/npz.h"
#include "tasks/batching/batch.h"
#include "tasks/evaluate.h"
#include "tests/support/by_hand.h"
#include "tests/tasks/fixture.h"

#include <sys/stat.h>

#define ARRAYS(...) (named_tensor[]){__VA_ARGS__}, COUNT_OF(((named_tensor[]){__VA_ARGS__}))

static double numbers[] = {1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12};
static int64_t classes[] = {0, 1, 0, 1};

static named_tensor rows_of(const char *name, int64_t first, int64_t rows)
{
    return (named_tensor){name, {QRT_F64, 2, {rows, 2}, numbers + 2 * first}};
}

static const char *save(const char *name, const named_tensor *arrays, size_t count)
{
    mkdir(test_path("d"), 0700);
    assert_ok(npz_write(test_path(name), arrays, count, &test_error));
    return test_path(name);
}

/* Takes "x", and "z" unless its shape is NULL. Gives x itself, or the sum of its rows. */
static model make_model(const char *x_shape, const char *z_shape, bool sums)
{
    builder b = {.graph = graph_create(test_arena, "g"), .name = "sum", .error = &test_error};
    value *x = hand_input(&b, QRT_F32, x_shape);
    x->name = "x";
    if (z_shape)
        hand_input(&b, QRT_F32, z_shape)->name = "z";
    value *y = sums ? BUILD(&b, OP_REDUCE_SUM, x, hand_constant(&b, QRT_I64, "[1] 0"))
                    : BUILD(&b, OP_ABS, x);
    assert_ok(b.status);
    graph_add_output(b.graph, "y", y);
    return (model){.graph = b.graph};
}

static dataset *data;
static task *opened;

static qrt_status try_open(const model *m, const char *name, data_options options)
{
    TRY(dataset_read(test_arena, test_path(name), &options, &data, &test_error));
    return task_open(test_arena, m, &(task_options){.task = "regression"}, data, &opened,
                     &test_error);
}

/* The first of each sample's values. */
static const char *answers(const model *m, const dataset *samples)
{
    prediction_list list = {0};
    assert_ok(task_predict(
        test_arena,
        (task_run){opened, samples, reference_request(m), .sink = keep_prediction, .user = &list},
        &test_error));
    const char *text = "";
    for (size_t i = 0; i < list.count; i++)
        text = arena_printf(test_arena, "%s%g ", text, (double)list.items[i].values[0]);
    return text;
}

static void a_file_is_cut_into_rows_only_if_they_are_independent(void **state)
{
    (void)state;
    save("d.npz", ARRAYS(rows_of("x", 0, 3), {"rate", {QRT_F64, 0, {0}, numbers}}));
    const char *warnings = watch_warnings();
    model m = make_model("[n,2]", NULL, false);
    assert_ok(try_open(&m, "d.npz", (data_options){0}));
    assert_string_equal(answers(&m, data), "1 3 5 ");
    m = make_model("[1,2]", NULL, true);
    assert_ok(try_open(&m, "d.npz", (data_options){0}));
    assert_string_equal(answers(&m, data), "1 3 5 ");
    assert_string_equal(warnings, "");

    m = make_model("[n,2]", NULL, true);
    assert_ok(try_open(&m, "d.npz", (data_options){0}));
    assert_string_equal(answers(&m, data), "9 ");
    assert_non_null(strstr(warnings, "d.npz is fed whole"));
    m = make_model("[2,2]", NULL, true);
    assert_fails(try_open(&m, "d.npz", (data_options){0}), QRT_INVALID,
                 "since node \"sum\" (ReduceSum) may combine its rows; save each set");
}

static void a_folder_is_read_in_order_without_its_stray_files(void **state)
{
    (void)state;
    save("d/10.npz", ARRAYS(rows_of("x", 3, 3)));
    save("d/9.npz", ARRAYS(rows_of("x", 1, 2)));
    save("d/1.NPZ", ARRAYS({"arr_0", {QRT_F64, 1, {2}, numbers}}));
    for (const char *const *name = WORDS("d/._9.npz", "d/.DS_Store", "d/README", "d/plot.png");
         *name; name++)
        test_write_text(*name, "no arrays");
    const char *warnings = watch_warnings();
    model m = make_model("[n,2]", NULL, true);
    assert_ok(try_open(&m, "d", (data_options){0}));
    assert_string_equal(answers(&m, data), "1 8 27 ");
    assert_non_null(strstr(warnings, "left out (2, such as"));
    assert_non_null(strstr(warnings, "1.NPZ lacks the first axis"));

    m = make_model("[n,2]", NULL, false);
    assert_ok(try_open(&m, "d", (data_options){.limit = 5}));
    assert_string_equal(answers(&m, data), "1 3 5 7 9 ");
    const dataset *some = dataset_subset(test_arena, data, (size_t[]){4, 0, 3}, 3);
    assert_string_equal(answers(&m, some), "9 1 7 ");
    assert_non_null(strstr(dataset_place(test_arena, some, 0), "10.npz: sample 1"));
    assert_string_equal(dataset_file(some, 1), test_path("d/1.NPZ"));
}

static void a_whole_feed_keeps_its_shapes_and_is_one_row(void **state)
{
    (void)state;
    static const struct {
        const char *declared, *fed;
        tensor z;
    } cases[] = {{"[]", "[] 1", {QRT_F64, 0, {0}, numbers}},
                 {"[]", "[] 1", {QRT_F64, 1, {1}, numbers}},
                 {"[3,n,1]", "[3,2,1] 1 2 3 4 5 6", {QRT_F64, 3, {3, 2, 1}, numbers}},
                 {"[past,n]", "[0,2]", {QRT_F64, 2, {0, 2}, numbers}}};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        save("d/0.npz", ARRAYS(rows_of("x", 0, 2), {"z", cases[i].z}));
        const model m = make_model("[n,2]", cases[i].declared, false);
        batch_source *source;
        batch b;
        assert_ok(try_open(&m, "d", (data_options){0}));
        assert_ok(
            calibration_open(test_arena, opened, data, 0, (pass_options){0}, &source, &test_error));
        assert_ok(batches_next(source, &b, &test_error));
        assert_true(data->count == 1 && b.samples == 1 && b.rows == 1);
        assert_tensor(&b.inputs[0].tensor, "[2,2] 1 2 3 4");
        assert_tensor(&b.inputs[1].tensor, cases[i].fed);
    }
}

static void each_file_has_the_labels_of_its_samples(void **state)
{
    (void)state;
    const model m = make_model("[n,2]", NULL, false);
    save("d/0.npz", ARRAYS(rows_of("x", 0, 1), {"label", {QRT_I64, 0, {0}, classes + 1}}));
    save("d/1.npz", ARRAYS(rows_of("x", 0, 2), {"label", {QRT_I64, 1, {2}, classes}}));
    assert_ok(try_open(&m, "d", (data_options){.labelled = true}));
    for (size_t i = 0; i < 3; i++)
        assert_string_equal(dataset_label(test_arena, data, i), i == 1 ? "0" : "1");
    save("d/2.npz", ARRAYS(rows_of("x", 0, 2), {"label", {QRT_I64, 1, {3}, classes}}));
    assert_fails(try_open(&m, "d", (data_options){.labelled = true}), QRT_INVALID,
                 "2.npz: the inputs have 2 samples, but \"label\" has shape [3]");
}

static void labels_for_rows_that_cannot_be_split_are_refused_with_the_cause(void **state)
{
    (void)state;
    const model m = make_model("[n,1]", NULL, true);
    save("d.npz",
         ARRAYS({"x", {QRT_F64, 2, {3, 1}, numbers}}, {"label", {QRT_I64, 1, {3}, classes}}));
    assert_ok(try_open(&m, "d.npz", (data_options){.labelled = true}));
    assert_fails(evaluate_check(test_arena, opened, data, &test_error), QRT_INVALID,
                 "has 3 labels, but cannot be cut into samples, since node \"sum\" (ReduceSum)");
}

static void a_bad_file_is_named_with_its_input(void **state)
{
    (void)state;
    const model m = make_model("[n,2]", "[n,2]", false);
    save("d/0.npz", ARRAYS(rows_of("x", 0, 1), rows_of("z", 0, 1)));
    save("d/1.npz", ARRAYS(rows_of("x", 0, 1)));
    assert_fails(try_open(&m, "d", (data_options){0}), QRT_INVALID,
                 "1.npz: no array for the input \"z\"");
    save("d/1.npz", ARRAYS(rows_of("x", 0, 1), rows_of("z", 0, 2)));
    assert_fails(try_open(&m, "d", (data_options){0}), QRT_INVALID,
                 "1.npz: input \"z\" has shape [2,2], but \"x\" set \"n\" to 1");
    save("d/1.npz", ARRAYS(rows_of("x", 0, 0), rows_of("z", 0, 0)));
    assert_fails(try_open(&m, "d", (data_options){0}), QRT_INVALID, "1.npz: every input is empty");
    test_write_text("d/1.npz", "cut short");
    assert_fails(try_open(&m, "d", (data_options){0}), QRT_INVALID, "1.npz: not an .npz file");
}

static void a_file_that_changes_during_the_job_is_refused(void **state)
{
    (void)state;
    const model m = make_model("[n,2]", NULL, false);
    save("d/0.npz", ARRAYS(rows_of("x", 0, 3)));
    assert_ok(try_open(&m, "d", (data_options){0}));
    save("d/0.npz", ARRAYS(rows_of("x", 0, 2)));
    batch_source *source;
    assert_ok(batches_open(test_arena, opened, data, (pass_options){0}, &source, &test_error));
    assert_fails(batches_next(source, &(batch){0}, &test_error), QRT_INVALID,
                 "0.npz no longer has 3 samples");
}

static void text_is_not_batched_for_a_graph_that_mixes_rows(void **state)
{
    (void)state;
    const model m = lookup_model((lookup_spec){0});
    builder b = {.graph = m.graph, .name = "sum", .error = &test_error};
    graph_set_output(
        m.graph, 0,
        BUILD(&b, OP_CUM_SUM, m.graph->outputs.items->value, graph_scalar(m.graph, QRT_I64, 0)));
    test_write_text("d.txt", "a\na\n");
    assert_ok(try_open(&m, "d.txt", (data_options){0}));
    assert_string_equal(answers(&m, data), "2 2 ");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_file_is_cut_into_rows_only_if_they_are_independent),
        TEST(a_folder_is_read_in_order_without_its_stray_files),
        TEST(a_whole_feed_keeps_its_shapes_and_is_one_row),
        TEST(each_file_has_the_labels_of_its_samples),
        TEST(labels_for_rows_that_cannot_be_split_are_refused_with_the_cause),
        TEST(a_bad_file_is_named_with_its_input),
        TEST(a_file_that_changes_during_the_job_is_refused),
        TEST(text_is_not_batched_for_a_graph_that_mixes_rows),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
