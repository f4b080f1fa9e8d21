/* The check after quantizing, the repair, and data that would do harm. */
#include "core/formats/onnx/onnx.h"
#include "tasks/batching/batch.h"
#include "tests/cli/program.h"
#include "tests/support/running.h"

#include <sys/stat.h>

enum { WIDTH = 48, SAMPLES = 40, LAYERS = 7, OVER_BUDGET = 3 };

#define QUANTIZE(...) QRT("quantize", "m.onnx", "--json", __VA_ARGS__)
#define ON_DATA(...) QUANTIZE("--data", "d.npz", __VA_ARGS__)

/* Its weights are `diagonal` times the identity, plus random ones up to `spread`. */
static value *layer(builder *b, const char *name, value *x, float diagonal, float spread)
{
    const tensor weight = random_tensor(2, (int64_t[]){WIDTH, WIDTH});
    float *weights = weight.data;
    for (int i = 0; i < WIDTH * WIDTH; i++)
        weights[i] = spread * weights[i] + (i % (WIDTH + 1) == 0 ? diagonal : 0);
    b->name = name;
    value *y = BUILD(b, OP_LINEAR, x, graph_constant(b->graph, "w", &weight), NULL, NULL);
    b->name = "other";
    return y;
}

static value *times(builder *b, value *x, float factor)
{
    return BUILD(
        b, OP_MUL, x,
        graph_constant(b->graph, "k",
                       &(tensor){QRT_F32, .data = arena_copy(test_arena, &factor, sizeof factor)}));
}

/* The layer "subtle" changes its input by a thousandth. If `magnified`, only that change goes on,
 * so the layer's error is the smallest of all where it arises, and ruinous at the output. */
static void write_model(bool magnified)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_constant(g->dims, WIDTH)};
    value *x = graph_add_input(g, "x", QRT_F32, 2, shape);
    for (int i = 1; i < LAYERS; i++) {
        x = BUILD(&b, OP_TANH, layer(&b, arena_printf(test_arena, "plain%d", i), x, 0, 0.25F));
        if (i != LAYERS / 2)
            continue;
        value *changed = layer(&b, "subtle", x, 1, 2e-4F);
        x = magnified ? times(&b, BUILD(&b, OP_SUB, changed, x), 1000) : changed;
        x = BUILD(&b, OP_TANH, x);
    }
    graph_add_output(g, "y", x);
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
}

/* `count` samples, which repeat after `distinct`. */
static void write_samples(int64_t count, int64_t distinct)
{
    const named_tensor x = {"x", random_tensor(2, (int64_t[]){count, WIDTH})};
    float *numbers = x.tensor.data;
    for (int64_t i = distinct * WIDTH; i < count * WIDTH; i++)
        numbers[i] = numbers[i - distinct * WIDTH];
    write_arrays("d.npz", &x, 1);
}

static json_t *ended_with(outcome o, int status, const char *message)
{
    assert_contains(o.err, message);
    assert_int_equal(o.status, status);
    return parse_json(o.out);
}

static json_t *report_of(outcome o)
{
    return ended_with(o, 0, "");
}

static double compared_error(const char *name)
{
    write_samples(SAMPLES, SAMPLES);
    return number_at(report_of(QRT("compare", "m.onnx", name, "--data", "d.npz", "--json")),
                     "relative_error");
}

/* ---- The samples ---- */

static void samples_are_held_back_and_duplicates_count_once(void **state)
{
    (void)state;
    static const struct {
        int64_t count, distinct;
        const char *wanted;
        size_t calibrated, held_back, sets;
    } cases[] = {{40, 40, "300", 32, 8, 2},
                 {120, 40, "300", 32, 8, 2},
                 {2, 2, "300", 1, 1, 2},
                 {500, 500, "100", 100, 64, 1},
                 {140, 140, "100", 100, 40, 1}};
    const json_t *r;
    write_model(false);
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        write_samples(cases[i].count, cases[i].distinct);
        r = report_of(ON_DATA("-o", "a.onnx", "--calibrate=on", "--samples", cases[i].wanted));
        assert_int_equal(number_at(r, "samples"), cases[i].calibrated);
        assert_int_equal(number_at(r, "checked_samples"), cases[i].held_back);
        assert_string_equal(text_at(r, "checks.0.source"), "held-back");
        assert_int_equal(json_array_size(item_at(r, "checks")), cases[i].sets);
    }
    write_samples(SAMPLES, SAMPLES);
    r = report_of(ON_DATA("-o", "a.onnx", "--calibrate=all"));
    assert_int_equal(number_at(r, "samples"), SAMPLES);
    assert_string_equal(text_at(r, "checks.0.source"), "calibration");
}

static void calibrating_on_all_takes_the_plain_draw_with_its_duplicates(void **state)
{
    (void)state;
    enum { TOTAL = 200, WANTED = 30 };
    write_model(false);
    write_samples(SAMPLES, 5);
    const json_t *r =
        report_of(ON_DATA("-o", "a", "--calibrate=all", "--samples=30", "--allow-over-budget"));
    assert_int_equal(number_at(r, "samples"), WANTED);
    assert_string_equal(text_at(r, "checks.0.source"), "calibration");

    named_tensor x = {"x", random_tensor(2, (int64_t[]){TOTAL, WIDTH})};
    write_arrays("d.npz", &x, 1);
    r = report_of(ON_DATA("-o", "a", "--calibrate=all", "--samples=30", "--no-repair",
                          "--allow-over-budget"));
    assert_int_equal(number_at(r, "checked_samples"), 64);
    const size_t *drawn = draw_samples(test_arena, WANTED, TOTAL);
    float *rows = x.tensor.data;
    for (size_t i = 0; i < WANTED; i++)
        memmove(rows + i * WIDTH, rows + drawn[i] * WIDTH, WIDTH * sizeof *rows);
    x.tensor.shape[0] = WANTED;
    write_arrays("d.npz", &x, 1);
    report_of(ON_DATA("-o", "b", "--calibrate=all", "--samples=30", "--no-repair",
                      "--allow-over-budget"));
    assert_true(same_content("a/model.onnx", "b/model.onnx"));
}

/* Each has a large number in a channel of its own, which only calibrating on it would show. */
static void write_peaked_samples(int64_t count)
{
    const named_tensor x = {"x", random_tensor(2, (int64_t[]){count, WIDTH})};
    float *numbers = x.tensor.data;
    for (int64_t i = 0; i < count * WIDTH; i++)
        numbers[i] = i % (WIDTH + 1) == 0 ? 1 : 0.001F * numbers[i];
    write_arrays("d.npz", &x, 1);
}

static void what_only_unseen_samples_show_is_found(void **state)
{
    (void)state;
    write_model(false);
    write_peaked_samples(SAMPLES);
    const json_t *r = ended_with(
        ON_DATA("-o", "a.onnx", "--approach=static", "--calibrator=minmax", "--smoothing=1"),
        OVER_BUDGET, "on 8 held-back samples");
    assert_true(number_at(r, "relative_error") > 0.5);
    assert_true(number_at(r, "relative_error") > 3 * number_at(r, "checks.1.relative_error"));
}

static void a_whole_feed_is_neither_calibrated_nor_checked_on_its_padding(void **state)
{
    (void)state;
    enum { ROWS = 3, LENGTH = 4 };
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "sequence"),
                          dim_constant(g->dims, WIDTH)};
    value *y = layer(&b, "plain", graph_add_input(g, "x", QRT_F32, 3, shape), 0, 0.25F);
    graph_add_input(g, "attention_mask", QRT_I64, 2, shape);
    graph_add_output(g, "y", BUILD(&b, OP_CUM_SUM, y, graph_scalar(g, QRT_I64, 0)));
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));

    int64_t mask[ROWS * LENGTH] = {1, 1, 1, 1, 1, 1, 0, 0, 1, 0, 0, 0};
    const named_tensor feed[] = {{"x", random_tensor(3, (int64_t[]){ROWS, LENGTH, WIDTH})},
                                 {"attention_mask", {QRT_I64, 2, {ROWS, LENGTH}, mask}}};
    for (const char *const *output = WORDS("a", "b"); *output; output++) {
        write_arrays("d.npz", feed, COUNT_OF(feed));
        report_of(ON_DATA("-o", *output, "--approach=static", "--calibrate=on", "--no-repair"));
        float *numbers = feed->tensor.data;
        for (size_t i = 0; i < COUNT_OF(mask) * WIDTH; i++)
            numbers[i] *= mask[i / WIDTH] ? 1 : 100;
    }
    assert_true(same_content("a/model.onnx", "b/model.onnx"));
}

/* Picks the rows whose first number is greatest, as a detector does with its boxes. */
static void write_detector(bool magnified)
{
    enum { ROWS = 200, PICKED = 40 };
    builder b = new_builder();
    graph *g = b.graph;
    value *x =
        graph_add_input(g, "x", QRT_F32, 3,
                        (const dim *[]){dim_constant(g->dims, 1), dim_constant(g->dims, ROWS),
                                        dim_constant(g->dims, WIDTH)});
    value *y = layer(&b, "subtle", x, 1, 2e-4F), *zero = graph_scalar(g, QRT_I64, 0);
    y = magnified ? times(&b, BUILD(&b, OP_SUB, y, x), 1000) : y;
    value *scores = BUILD_WITH(&b, OP_GATHER, ATTRS(ATTR_INT("axis", 2)), y, zero);
    const node *top = build_node(&b, OP_TOP_K, NULL,
                                 VALUES(scores, graph_int64s(g, (int64_t[]){PICKED}, 1)), NULL, 2);
    value *places = BUILD(&b, OP_GATHER, top->outputs[1], zero);
    graph_add_output(g, "boxes", BUILD_WITH(&b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), y, places));
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
    write_arrays("d.npz", &(named_tensor){"x", random_tensor(3, (int64_t[]){SAMPLES, ROWS, WIDTH})},
                 1);
}

static void detections_may_change_places_but_not_their_numbers(void **state)
{
    (void)state;
    write_detector(false);
    assert_true(number_at(report_of(ON_DATA("-o", "a.onnx", "--no-repair")), "relative_error") <
                0.02);
    write_detector(true);
    ended_with(ON_DATA("-o", "a.onnx", "--no-repair"), OVER_BUDGET, "boxes");
}

/* ---- The repair ---- */

static void a_model_within_the_budget_is_not_touched(void **state)
{
    (void)state;
    write_model(false);
    write_samples(5 * SAMPLES, 5 * SAMPLES);
    const json_t *r = report_of(ON_DATA("-o", "a.onnx"));
    assert_true(json_is_true(item_at(r, "within_budget")) && !json_object_get(r, "repair"));
    assert_int_equal(number_at(r, "quantized"), LAYERS);
    assert_float_equal(number_at(r, "relative_error") / compared_error("a.onnx"), 1, 0.3);
}

static void a_magnified_layer_is_repaired_alone_and_the_recipe_repeats_it(void **state)
{
    (void)state;
    write_model(true);
    write_samples(5 * SAMPLES, 5 * SAMPLES);
    const json_t *r = report_of(ON_DATA("-o", "a"));
    assert_true(number_at(r, "repair.scores.0") > 5 && json_is_true(item_at(r, "within_budget")));
    assert_int_equal(json_array_size(item_at(r, "repair.changes")), 1);
    assert_string_equal(text_at(r, "repair.changes.0.node"), "subtle");
    assert_string_equal(kept_in_float(r, 0), "subtle");
    assert_contains(QRT("quantize", "m.onnx", "--data", "d.npz", "-o", "b", "--threads=1").out,
                    "Repaired: subtle (float)\n");
    assert_true(same_content("a/model.onnx", "b/model.onnx"));

    test_write_text("again.ini", read_text("a/recipe.ini"));
    r = report_of(QRT("quantize", "--config", "again.ini", "-o", "again", "--json"));
    assert_null(json_object_get(r, "repair"));
    assert_true(same_content("a/model.onnx", "again/model.onnx"));
    assert_true(compared_error("a") < 0.04);
}

static void settings_are_never_overridden_and_a_ruined_model_is_not_written(void **state)
{
    (void)state;
    write_model(true);
    write_samples(5 * SAMPLES, 5 * SAMPLES);
    test_write_text("pin.ini", "[layer subtle]\napproach = weights\n");
    report_of(ON_DATA("-o", "a.onnx", "--approach=auto", "--layer=plain*:approach=static"));
    const bytes earlier = test_content("a.onnx");
    test_write("earlier", earlier.data, earlier.size);
    const size_t entries = count_entries(test_path(""));
    for (const char *const *flag = WORDS("--approach=static", "--layer=sub*:approach=dynamic",
                                         "--config=pin.ini", "--no-repair");
         *flag; flag++) {
        const outcome o = ON_DATA("-o", "a.onnx", *flag);
        const json_t *r = ended_with(o, OVER_BUDGET, "The worst layers: subtle");
        assert_contains(o.err, "a.onnx was not written");
        assert_true(json_is_false(item_at(r, "saved")) &&
                    json_is_false(item_at(r, "within_budget")));
        assert_string_equal(text_at(r, "repair.worst_layers.0"), "subtle");
        assert_int_equal(count_entries(test_path("")), entries);
        assert_true(same_content("a.onnx", "earlier"));
    }
}

static void a_flag_saves_a_model_that_is_over_the_budget(void **state)
{
    (void)state;
    write_model(true);
    write_samples(5 * SAMPLES, 5 * SAMPLES);
    const json_t *r = ended_with(ON_DATA("-o", "a", "--approach=static", "--allow-over-budget"), 0,
                                 "warning: a is over the budget");
    assert_true(json_is_true(item_at(r, "saved")) && json_is_false(item_at(r, "within_budget")));
    test_write_text("again.ini", read_text("a/recipe.ini"));
    ended_with(QRT("quantize", "--config", "again.ini", "-o", "again", "--json"), 0, "over");
    assert_true(same_content("a/model.onnx", "again/model.onnx"));
    assert_true(compared_error("a") > 0.2);
}

static void a_tuning_goal_replaces_the_budget(void **state)
{
    (void)state;
    write_model(true);
    write_samples(SAMPLES, SAMPLES);
    const json_t *r = ended_with(ON_DATA("-o", "a", "--metric=relative_error", "--max-drop=900%"),
                                 0, "over the budget");
    assert_true(json_is_false(item_at(r, "within_budget")) && number_at(r, "trials") == 1);
    write_model(false);
    r = report_of(ON_DATA("-o", "a", "--metric=worst_error", "--max-drop=1%"));
    assert_float_equal(number_at(r, "tuning.needed"), 0.01, 1e-9);
    const json_t *c = report_of(QRT("compare", "m.onnx", "a", "--data", "d.npz", "--json"));
    assert_true(number_at(r, "trials") > 1 && number_at(c, "worst_error") <= 0.01);
    assert_float_equal(number_at(c, "worst_error"), number_at(r, "tuning.score"), 1e-6);
}

static void noise_may_cause_a_repair_but_no_refusal(void **state)
{
    (void)state;
    write_model(true);
    const json_t *r = report_of(QUANTIZE("-o", "a.onnx"));
    assert_string_equal(text_at(r, "checks.0.source"), "noise");
    assert_true(compared_error("a.onnx") < 0.04);
    ended_with(QUANTIZE("-o", "b.onnx", "--approach=dynamic"), 0, "Check it on real input");
}

/* The root of 1 plus the magnified change, which the error of "subtle" takes below zero. */
static void write_rooted_model(void)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_constant(g->dims, WIDTH)};
    value *x = graph_add_input(g, "x", QRT_F32, 2, shape);
    x = BUILD(&b, OP_TANH, layer(&b, "plain", x, 0, 0.25F));
    value *change = times(&b, BUILD(&b, OP_SUB, layer(&b, "subtle", x, 1, 2e-6F), x), 1000);
    graph_add_output(g, "y",
                     BUILD(&b, OP_SQRT, BUILD(&b, OP_ADD, change, graph_scalar(g, QRT_F32, 1))));
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
}

static void outputs_that_are_not_finite_are_repaired_tuned_or_refused(void **state)
{
    (void)state;
    write_rooted_model();
    write_samples(5 * SAMPLES, 5 * SAMPLES);
    const json_t *r = report_of(ON_DATA("-o", "a.onnx"));
    assert_true(json_is_null(item_at(r, "repair.scores.0")) &&
                json_is_true(item_at(r, "within_budget")));
    assert_string_equal(text_at(r, "repair.changes.0.node"), "subtle");
    assert_contains(QRT("quantize", "m.onnx", "--data=d.npz", "-o", "a.onnx").out,
                    "were not finite");
    r = report_of(ON_DATA("-o", "a.onnx", "--max-drop=1%", "--metric=cosine"));
    assert_true(json_is_null(item_at(r, "tuning.scores.0")) &&
                json_is_true(item_at(r, "tuning.met")));

    r = ended_with(ON_DATA("-o", "b.onnx", "--approach=static"), OVER_BUDGET,
                   "the NaN or infinite share of \"y\" is");
    assert_true(json_is_false(item_at(r, "saved")) && json_is_null(item_at(r, "relative_error")));
    ended_with(QUANTIZE("-o", "b.onnx", "--approach=dynamic"), 0, "NaN or infinite");

    const named_tensor zeros = {
        "x", {QRT_F32, 2, {2, WIDTH}, ARENA_NEW(test_arena, float, (size_t)2 * WIDTH)}};
    write_arrays("zeros.npz", &zeros, 1);
    r = ended_with(
        ON_DATA("-o", "c.onnx", "--eval-data=zeros.npz", "--metric=cosine", "--approach=dynamic"),
        OVER_BUDGET, "c.onnx was not written");
    assert_true(json_is_true(item_at(r, "tuning.met")));
}

/* ---- Poor data ---- */

static void one_sample_however_often_is_not_calibrated_on(void **state)
{
    (void)state;
    write_model(false);
    write_samples(SAMPLES, 1);
    const json_t *r = ended_with(ON_DATA("-o", "a.onnx"), 0, "only one distinct sample");
    assert_true(number_at(r, "samples") == 0 && number_at(r, "checked_samples") == 1);
    assert_refused(ON_DATA("-o", "b.onnx", "--approach=static"), FAILED, "--calibrate on");
    r = report_of(ON_DATA("-o", "b.onnx", "--approach=static", "--calibrate=on"));
    assert_string_equal(text_at(r, "checks.0.source"), "calibration");
    assert_true(compared_error("a.onnx") < 0.04);
    assert_true(compared_error("b.onnx") > 2 * compared_error("a.onnx"));
}

static void too_few_arrays_give_a_model_as_good_as_no_data_does(void **state)
{
    (void)state;
    write_model(false);
    write_peaked_samples(4);
    ended_with(ON_DATA("-o", "a.onnx"), 0, "too narrow: on 1 held-back sample");
    report_of(QUANTIZE("-o", "none.onnx"));
    assert_float_equal(compared_error("a.onnx") / compared_error("none.onnx"), 1, 0.3);
}

static void settings_that_need_data_are_never_dropped_with_it(void **state)
{
    (void)state;
    write_model(false);
    for (const char *const *flag =
             WORDS("--approach=static", "--calibrator=kl", "--smoothing=0.5", "--conv-sums=int8",
                   "--rounding=compensated", "--layer=subtle:rounding=compensated");
         *flag; flag++) {
        write_samples(SAMPLES, 1);
        assert_refused(ON_DATA("-o", "a.onnx", *flag), FAILED, "only one distinct sample");
        assert_refused(QUANTIZE("-o", "a.onnx", *flag), BAD_USAGE, "needs --data");
        assert_refused(ON_DATA("-o", "a.onnx", "--calibrate=off", *flag), BAD_USAGE,
                       "needs calibration, which --calibrate off rules out");
    }
    write_peaked_samples(4);
    const json_t *r =
        report_of(ON_DATA("-o", "a.onnx", "--rounding=compensated", "--allow-over-budget"));
    assert_true(json_is_null(item_at(r, "data_unused")));
    report_of(QUANTIZE("-o", "a.onnx", "--layer=subtle:approach=static", "--ignore=subtle"));
}

static void stray_files_are_named_once_however_often_the_folder_is_read(void **state)
{
    (void)state;
    write_model(false);
    write_samples(SAMPLES, SAMPLES);
    assert_int_equal(mkdir(test_path("feeds"), 0700), 0);
    assert_int_equal(rename(test_path("d.npz"), test_path("feeds/d.npz")), 0);
    test_write_text("feeds/README", "no arrays");
    const outcome o = QUANTIZE("--data=feeds", "--max-drop=50%", "-o", "a.onnx");
    ended_with(o, 0, "are left out");
    assert_null(strstr(strstr(o.err, "are left out") + 1, "are left out"));
}

static double error_on_sentences(const char *name)
{
    return number_at(QRT_JSON("compare", "m", name, "--data", "good.tsv"), "rms_error");
}

static void narrow_text_gives_the_model_of_no_data_and_good_text_does_not(void **state)
{
    (void)state;
    tiny_model("m", TINY_ENCODER);
    write_sentences("good.tsv", 5 * SAMPLES);
    test_write_text("narrow.txt", "good\nbad\n");
    QRT_TEXT("quantize", "m", "-o", "none");
    const json_t *r = ended_with(QRT("quantize", "m", "--data", "narrow.txt", "-o", "a", "--json"),
                                 0, "narrow.txt was not calibrated on, since it is too narrow");
    assert_true(number_at(r, "samples") == 0 && json_is_string(item_at(r, "data_unused")));
    assert_true(error_on_sentences("a") == error_on_sentences("none"));
    test_write_text("again.ini", read_text("a/recipe.ini"));
    QRT_TEXT("quantize", "--config", "again.ini", "-o", "again");
    assert_true(same_content("a/model.onnx", "again/model.onnx"));

    QRT_TEXT("quantize", "m", "--data", "narrow.txt", "--calibrate=on", "-o", "forced");
    assert_true(error_on_sentences("forced") > 1.5 * error_on_sentences("none"));
    r = QRT_JSON("quantize", "m", "--data", "good.tsv", "-o", "good");
    assert_true(number_at(r, "samples") > 0 && json_is_null(item_at(r, "data_unused")));
}

/* Takes the ids below 7. If `hidden`, only running it shows that. */
static void write_short_table(bool hidden)
{
    builder b = new_builder();
    graph *g = b.graph;
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "sequence")};
    value *ids = graph_add_input(g, "input_ids", QRT_I64, 2, shape);
    const tensor table = random_tensor(2, (int64_t[]){7, WIDTH});
    value *x = BUILD(&b, OP_GATHER, graph_constant(g, "table", &table),
                     hidden ? BUILD(&b, OP_ABS, ids) : ids);
    graph_add_output(g, "last_hidden_state", layer(&b, "plain", x, 0, 0.25F));
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
}

static void made_up_text_that_the_original_cannot_run_fails_nothing(void **state)
{
    (void)state;
    tiny_model("words", TINY_ENCODER);
    test_write_text("words/vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\nab\ncd\nef\ngh\nij\n");
    test_write_text("d.txt", "ab cd\ncd ab ab\nab\ncd\ncd cd\n");
    write_short_table(false);
    const json_t *r = report_of(QUANTIZE("--tokenizer=words", "--data=d.txt", "-o", "a.onnx"));
    const size_t sets = json_array_size(item_at(r, "checks"));
    assert_string_equal(text_at(json_array_get(item_at(r, "checks"), sets - 1), "source"),
                        "made-up-text");
    write_short_table(true);
    ended_with(QUANTIZE("--tokenizer=words", "--data=d.txt", "-o", "a.onnx"), 0,
               "not checked on made-up text");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(samples_are_held_back_and_duplicates_count_once),
        TEST(what_only_unseen_samples_show_is_found),
        TEST(detections_may_change_places_but_not_their_numbers),
        TEST(a_model_within_the_budget_is_not_touched),
        TEST(a_magnified_layer_is_repaired_alone_and_the_recipe_repeats_it),
        TEST(settings_are_never_overridden_and_a_ruined_model_is_not_written),
        TEST(a_flag_saves_a_model_that_is_over_the_budget),
        TEST(a_tuning_goal_replaces_the_budget),
        TEST(noise_may_cause_a_repair_but_no_refusal),
        TEST(one_sample_however_often_is_not_calibrated_on),
        TEST(too_few_arrays_give_a_model_as_good_as_no_data_does),
        TEST(narrow_text_gives_the_model_of_no_data_and_good_text_does_not),
        TEST(made_up_text_that_the_original_cannot_run_fails_nothing),
        TEST(settings_that_need_data_are_never_dropped_with_it),
        TEST(calibrating_on_all_takes_the_plain_draw_with_its_duplicates),
        TEST(outputs_that_are_not_finite_are_repaired_tuned_or_refused),
        TEST(stray_files_are_named_once_however_often_the_folder_is_read),
        TEST(a_whole_feed_is_neither_calibrated_nor_checked_on_its_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
