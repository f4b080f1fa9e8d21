/* qrt_quantize, through libqrt.so. */
#include "tests/api/calls.h"
#include "tests/cli/program.h"

#include <math.h>

enum { SAMPLES = 12, CALIBRATED = 9, MAX_CALLS = 32 };

/* What the hooks of one call share. */
typedef struct caller {
    const char *texts[SAMPLES];
    size_t pulled, available; /* none available stands for no end */
    const char *pair;
    qrt_model *tokenizer;
    qrt_status (*give)(struct caller *c, qrt_sample *sample);

    size_t scored, give_up_at;
    const char *paths[MAX_CALLS];
    float reference[SAMPLES];
    const char *cancelled_stage;
    size_t scored_first; /* how many models are scored before that stage cancels */
    bool cancelled;
} caller;

static qrt_status give_text(caller *c, qrt_sample *sample)
{
    return qrt_sample_set_text(sample, c->texts[c->pulled % SAMPLES], c->pair, NULL);
}

/* With no batch axis, each of its own length, and with something that is no input. */
static qrt_status give_tokens(caller *c, qrt_sample *sample)
{
    qrt_result *tokens;
    assert_ok(qrt_tokenize(c->tokenizer, &c->texts[c->pulled], NULL, 1, NULL, NULL, &tokens,
                           &test_error));
    qrt_status status = QRT_OK;
    for (const char *const *name =
             WORDS("input_ids", "attention_mask", "token_type_ids", "input_truncated");
         *name; name++) {
        const qrt_tensor *t = qrt_result_tensor(tokens, 0, *name);
        status = qrt_sample_set_input(sample, t->name, t->type, t->rank, t->shape, t->data, NULL);
    }
    qrt_result_release(tokens);
    return status;
}

static qrt_status give_batch(caller *c, qrt_sample *sample)
{
    named_tensor inputs[TINY_INPUTS];
    make_inputs(inputs, 5, 3 + (int64_t)c->pulled);
    for (const named_tensor *in = inputs; in < inputs + TINY_INPUTS - (c->pair != NULL); in++)
        TRY(qrt_sample_set_input(sample, in->name, QRT_I64, 2, in->tensor.shape, in->tensor.data,
                                 NULL));
    return QRT_OK;
}

static int next_sample(void *user, qrt_sample *sample)
{
    caller *c = user;
    if (c->available && c->pulled == c->available)
        return 0;
    const qrt_status status = c->give(c, sample);
    c->pulled++;
    return status != QRT_OK;
}

/* One less the greatest change in a probability, from what the first model gave. */
static int score(void *user, const char *path, double *result)
{
    caller *c = user;
    qrt_model *model;
    qrt_result *r;
    assert_ok(qrt_model_open(path, WORDS(ONE_THREAD), &model, &test_error));
    assert_ok(qrt_classify(model, c->texts, NULL, SAMPLES, NULL, NULL, &r, &test_error));
    *result = 1;
    for (size_t i = 0; i < SAMPLES; i++) {
        const float p = *(const float *)qrt_result_tensor(r, i, "scores")->data;
        c->reference[i] = c->scored ? c->reference[i] : p;
        *result = fmin(*result, 1 - fabs((double)p - c->reference[i]));
    }
    qrt_result_release(r);
    qrt_model_close(model);
    c->paths[c->scored++] = arena_printf(test_arena, "%s", path);
    return c->scored == c->give_up_at;
}

static int progress(void *user, const char *stage, size_t done, size_t total)
{
    caller *c = user;
    assert_true(done <= total || total == 0);
    assert_false(c->cancelled);
    c->cancelled = c->cancelled_stage && strcmp(stage, c->cancelled_stage) == 0 &&
                   c->scored >= c->scored_first;
    return c->cancelled;
}

/* Also writes the model "m", and the texts as "d.txt". */
static caller new_caller(void)
{
    caller c = {.available = SAMPLES, .give = give_text};
    const char *lines = "";
    tiny_model("m", TINY_CLASSIFIER);
    for (size_t i = 0; i < SAMPLES; i++) {
        c.texts[i] = tiny_sentence();
        lines = arena_printf(test_arena, "%s%s\n", lines, c.texts[i]);
    }
    test_write_text("d.txt", lines);
    return c;
}

#define FEEDING(c) (&(qrt_hooks){sizeof(qrt_hooks), c, progress, .next_sample = next_sample})
#define SCORING(c) (&(qrt_hooks){sizeof(qrt_hooks), c, progress, NULL, next_sample, score})

/* Into "int8". Gives the report, or NULL if there is none. */
static json_t *quantized(qrt_status expected, const char *message, const qrt_hooks *hooks,
                         const char *const *options)
{
    qrt_result *report;
    assert_fails(
        qrt_quantize(test_path("m"), test_path("int8"), options, hooks, &report, &test_error),
        expected, message);
    return report ? parse_json(qrt_result_json(kept_result(report), 0)) : NULL;
}

static const char *thresholds(const char *name)
{
    return strstr(QRT_TEXT("inspect", name, "--thresholds", "--json"), "\"inputs\"");
}

static void options_give_the_bytes_and_the_report_that_flags_give(void **state)
{
    new_caller();
    json_t *own =
        quantized(QRT_OK, NULL, NULL,
                  WORDS(ONE_THREAD, "data", test_path("d.txt"), "approach", "static", "ignore",
                        "classifier", "ignore", "*pooler*", "max_length", "20"));
    json_t *printed =
        QRT_JSON("quantize", "m", "-o", "flags", "-d", "CPU", "--data", "d.txt", "--approach",
                 "static", "--ignore", "classifier", "--ignore", "*pooler*", "--max-length", "20");
    assert_true(same_content("int8/model.onnx", "flags/model.onnx"));
    assert_int_equal(number_at(own, "kept_float"), 2);
    for (const char *const *time = WORDS("ms_before", "ms_after"); *time; time++)
        assert_true(json_object_del(own, *time) == 0 && json_object_del(printed, *time) == 0);
    assert_true(json_equal(own, printed));
}

static void texts_and_their_tensors_calibrate_as_their_file_does(void **state)
{
    caller c = new_caller();
    const char *const *options = WORDS(ONE_THREAD, "approach", "static", "calibrator", "minmax");
    QRT_TEXT("quantize", "m", "-o", "file", "-d", "CPU", "--data", "d.txt", "--approach", "static",
             "--calibrator", "minmax");
    const char *expected = thresholds("file");
    assert_int_equal(number_at(quantized(QRT_OK, NULL, FEEDING(&c), options), "samples"),
                     CALIBRATED);
    assert_string_equal(thresholds("int8"), expected);
    assert_contains(read_text("int8/recipe.ini"), "; A program gave the samples.\n");

    c.pulled = 0;
    c.give = give_tokens;
    c.tokenizer = opened_model("m", WORDS(ONE_THREAD));
    assert_int_equal(number_at(quantized(QRT_OK, NULL, FEEDING(&c), options), "samples"),
                     CALIBRATED);
    assert_string_equal(thresholds("int8"), expected);

    c.pulled = 0;
    c.give = give_text;
    c.pair = "but the plot is awful";
    quantized(QRT_OK, NULL, FEEDING(&c), options);
    assert_string_not_equal(thresholds("int8"), expected);
}

static void an_endless_source_is_asked_only_for_what_is_wanted(void **state)
{
    caller c = new_caller();
    c.available = 0;
    const char *const *options = WORDS(ONE_THREAD, "samples", "7", "calibrate", "on");
    assert_int_equal(number_at(quantized(QRT_OK, NULL, FEEDING(&c), options), "samples"), 5);
    assert_int_equal(c.pulled, 7);
    c = (caller){.give = give_batch};
    const json_t *r =
        quantized(QRT_OK, NULL, FEEDING(&c), WORDS(ONE_THREAD, "samples", "7", "max_drop", "50%"));
    assert_true(c.pulled == 2 && number_at(r, "tuning.samples") == 7);
    assert_string_equal(text_at(r, "tuning.metric"), "agreement");
}

static qrt_status give_in_turn(caller *c, qrt_sample *sample)
{
    return (c->pulled % 2 ? give_batch : give_text)(c, sample);
}

static void wrong_samples_and_options_are_named_and_nothing_is_written(void **state)
{
    const caller usual = new_caller();
    const size_t entries = count_entries(test_path(""));
    caller c = usual;
    c.texts[3] = "\xff";
    assert_null(quantized(QRT_INVALID, "samples[3]: the text is NULL or not valid UTF-8",
                          FEEDING(&c), NULL));
    c = usual;
    c.give = give_in_turn;
    quantized(QRT_INVALID, "samples[1] is tensors, but the first is a text", FEEDING(&c), NULL);
    c = (caller){.give = give_batch, .pair = "so one input is left out"};
    quantized(QRT_INVALID, "samples[0] lacks the input \"token_type_ids\"", FEEDING(&c), NULL);
    c = (caller){.pulled = 1, .available = 1};
    quantized(QRT_INVALID, "no samples", FEEDING(&c), NULL);
    quantized(QRT_INVALID, "either samples or option \"data\"", FEEDING(&c),
              WORDS("data", "d.txt"));
    quantized(QRT_INVALID, "option \"metric\" cannot be used", SCORING(&c), WORDS("metric", "f1"));
    quantized(QRT_INVALID, "needs option \"data\"", NULL, WORDS("approach", "static"));
    quantized(QRT_INVALID, "option \"smoothing\" has no effect", NULL,
              WORDS("approach", "weights", "smoothing", "0.5"));
    assert_int_equal(count_entries(test_path("")), entries);
}

static void the_callers_score_finds_a_planted_outlier(void **state)
{
    caller c = new_caller();
    plant_outlier("m");
    const json_t *r = quantized(QRT_OK, NULL, SCORING(&c),
                                WORDS(ONE_THREAD, "calibrator", "minmax", "max_drop", "0.05"));
    assert_true(number_at(r, "tuning.baseline") == 1 && number_at(r, "tuning.scores.0") < 0.95);
    assert_string_equal(text_at(r, "tuning.changes.0.node"), PLANTED_LAYER);
    assert_int_equal(c.scored, number_at(r, "trials") + 1);
    assert_string_equal(c.paths[0], test_path("m"));
    assert_false(folder_exists(c.paths[1]));
    double saved;
    score(&c, test_path("int8"), &saved);
    assert_float_equal(saved, number_at(r, "tuning.score"), 1e-7);
}

static void a_missed_goal_has_its_own_status_and_keeps_the_best(void **state)
{
    caller c = new_caller();
    const qrt_hooks no_data = {sizeof no_data, &c, .score = score};
    const json_t *r = quantized(QRT_GOAL_MISSED, "not met within option \"max_trials\"", &no_data,
                                WORDS(ONE_THREAD, "max_drop", "-1", "max_trials", "2"));
    assert_true(number_at(r, "trials") == 2 && json_is_false(item_at(r, "tuning.met")));
    opened_model("int8", WORDS(ONE_THREAD));
}

static void cancelling_saves_nothing_unless_it_only_ends_the_search(void **state)
{
    const caller usual = new_caller();
    const size_t entries = count_entries(test_path(""));
    for (const char *const *stage =
             WORDS("Starting", "Calibrating", "Quantizing", "Checking", "Saving");
         *stage; stage++) {
        caller c = usual;
        c.cancelled_stage = *stage;
        assert_null(quantized(QRT_CANCELLED, NULL, FEEDING(&c), WORDS(ONE_THREAD)));
    }
    caller c = usual;
    c.give_up_at = 3;
    assert_null(
        quantized(QRT_CANCELLED, "cancelled", SCORING(&c), WORDS(ONE_THREAD, "max_drop", "-1")));
    assert_int_equal(count_entries(test_path("")), entries);

    c = usual;
    c.cancelled_stage = "Ranking layers";
    const json_t *r =
        quantized(QRT_CANCELLED, "interrupted", SCORING(&c), WORDS(ONE_THREAD, "max_drop", "-1"));
    assert_string_equal(text_at(r, "tuning.end"), "interrupted");
    opened_model("int8", WORDS(ONE_THREAD));
}

static void the_making_of_any_trial_can_be_cancelled(void **state)
{
    const caller usual = new_caller();
    for (size_t trials = 0; trials < 3; trials += 2) {
        caller c = usual;
        c.cancelled_stage = "Quantizing";
        c.scored_first = trials ? trials + 1 : 0;
        const json_t *r = quantized(QRT_CANCELLED, "interrupted", SCORING(&c),
                                    WORDS(ONE_THREAD, "max_drop", "-1"));
        assert_int_equal(number_at(r, "trials"), trials);
        opened_model("int8", WORDS(ONE_THREAD));
    }
}

static void the_check_before_the_search_can_be_cancelled(void **state)
{
    (void)state;
    const caller usual = new_caller();
    for (const char *const *stage = WORDS("Running the original", "Checking"); *stage; stage++) {
        caller c = usual;
        c.cancelled_stage = *stage;
        const json_t *r = quantized(QRT_CANCELLED, "interrupted", SCORING(&c),
                                    WORDS(ONE_THREAD, "max_drop", "-1"));
        assert_true(c.scored == 0 && number_at(r, "checked_samples") > 0);
        opened_model("int8", WORDS(ONE_THREAD));
    }
}

static void the_example_quantizes_and_then_runs(void **state)
{
    new_caller();
    const char *printed = example_output("quantize", "m d.txt int8 'a good film' 2>report.json");
    assert_string_equal(printed, QRT_TEXT("run", "int8", "--text", "a good film", "--json"));
    assert_int_equal(number_at(parse_json(read_text("report.json")), "samples"), CALIBRATED);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(options_give_the_bytes_and_the_report_that_flags_give),
        TEST(texts_and_their_tensors_calibrate_as_their_file_does),
        TEST(an_endless_source_is_asked_only_for_what_is_wanted),
        TEST(wrong_samples_and_options_are_named_and_nothing_is_written),
        TEST(the_callers_score_finds_a_planted_outlier),
        TEST(a_missed_goal_has_its_own_status_and_keeps_the_best),
        TEST(cancelling_saves_nothing_unless_it_only_ends_the_search),
        TEST(the_making_of_any_trial_can_be_cancelled),
        TEST(the_check_before_the_search_can_be_cancelled),
        TEST(the_example_quantizes_and_then_runs),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
