/* run, eval and bench on a model that generates. */
#include "tests/cli/program.h"
#include "tests/support/tiny_t5.h"

#include <unistd.h>

#define SEARCH "--threads", "1", "--max-new-tokens", "10"

static const char sources[] = "the film is good\nit was very dull but warm\na story\nslow\n";

static void make_files(void)
{
    tiny_t5("m", TINY_FLAN_T5);
    test_write_text("d.en", sources);
}

static void text_is_printed_as_json_has_it(void **state)
{
    make_files();
    for (const char *const *beams = WORDS("1", "3"); *beams; beams++) {
        const json_t *result =
            QRT_JSON("run", "m", SEARCH, "--text", "say: a film", "--num-beams", *beams);
        assert_true(strlen(text_at(result, "text")) > 0);
        assert_string_equal(QRT_TEXT("run", "m", SEARCH, "--prefix", "say: ", "--text", "a film",
                                     "--num-beams", *beams),
                            arena_printf(test_arena, "%s\n", text_at(result, "text")));
    }
}

static void eval_scores_what_run_prints(void **state)
{
    make_files();
    const json_t *rows = parse_json_lines(QRT_TEXT("run", "m", SEARCH, "--data", "d.en"));
    assert_int_equal(json_array_size(rows), 4);
    const char *outputs = "";
    size_t tokens = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        outputs = arena_printf(test_arena, "%s%s\n", outputs, text_at(row, "text"));
        tokens += json_array_size(item_at(row, "token_ids"));
    }
    test_write_text("d.ro", outputs);
    const json_t *result = QRT_JSON("eval", "m", SEARCH, "--data", "d.en", "--labels", "d.ro",
                                    "--batch", "3", "--predictions", "p.txt");
    assert_string_equal(read_text("p.txt"), outputs);
    assert_float_equal(number_at(result, "metrics.bleu"), 100, 1e-4);
    assert_float_equal(number_at(result, "metrics.gen_len"), tokens / 4.0, 1e-4);

    const json_t *other =
        QRT_JSON("eval", "m", SEARCH, "--data", "d.en", "--labels", "d.ro", "--predictions",
                 "p.txt", "--no-repeat-ngram-size", "1", "--length-penalty", "-1");
    const json_t *scored =
        QRT_JSON("eval", "--score", "p.txt", "--data", "d.en", "--labels", "d.ro");
    assert_true(number_at(other, "metrics.bleu") < 100);
    assert_true(json_equal(item_at(other, "metrics.bleu"), item_at(scored, "metrics.bleu")));
}

static void odd_text_is_translated_with_a_warning_where_some_is_lost(void **state)
{
    make_files();
    QRT_TEXT("run", "m", SEARCH, "--text", "");
    outcome gap = QRT("run", "m", SEARCH, "--data", test_write_text("g.txt", "a\n\nfilm\n\n"));
    assert_int_equal(json_array_size(parse_json_lines(gap.out)), 3);
    assert_contains(gap.err, "g.txt:2: the text is empty");
    outcome cut = QRT("run", "m", SEARCH, "--text", "a warm funny film", "--max-length", "3");
    assert_contains(cut.err, "truncated to 3 tokens");
    assert_string_equal(cut.out, QRT_TEXT("run", "m", SEARCH, "--text", "a warm"));
    outcome unknown = QRT("run", "m", SEARCH, "--data", test_write_text("u.txt", "a\na 雪 film\n"));
    assert_int_equal(unknown.status, 0);
    assert_contains(unknown.err, "u.txt:2");
    assert_contains(unknown.err, "does not know");
}

static void options_that_do_not_suit_are_refused(void **state)
{
    make_files();
    tiny_model("bert", TINY_CLASSIFIER);
    assert_refused(QRT("run", "m", "--text", "a", "--num-beams", "0"), BAD_USAGE, "--num-beams");
    assert_refused(QRT("run", "m", "--text", "a", "--length-penalty", "1,5"), BAD_USAGE, "number");
    assert_refused(QRT("run", "m", "--text", "a", "--text-pair", "a"), FAILED, "single texts");
    assert_refused(QRT("run", "m", "--text", "a", "--task", "embedding"), FAILED, "has a decoder");
    assert_refused(QRT("run", "bert", "--text", "a", "--num-beams", "2"), FAILED,
                   "--num-beams is for generation, but bert is for classification");
    assert_refused(QRT("bench", "bert", "--num-beams", "2"), FAILED, "generates text");
    assert_refused(QRT("quantize", "bert", "-o", "int8", "--num-beams", "2"), FAILED,
                   "--num-beams is for generation");
    test_write_text("m/generation_config.json", "{}");
    assert_refused(QRT("eval", "m", "--data", "d.en", "--labels", "d.en", "--predictions",
                       "m/generation_config.json"),
                   FAILED, "is an input");
}

static void bare_graphs_take_their_settings_from_the_tokenizers_folder(void **state)
{
    make_files();
    test_write_text("m/generation_config.json", "{\"min_new_tokens\": 3, \"max_new_tokens\": 3}");
    QRT_TEXT("optimize", "m", "-o", "bare");
    assert_int_equal(unlink(test_path("bare/config.json")), 0);
    assert_int_equal(unlink(test_path("bare/generation_config.json")), 0);
    assert_contains(QRT("run", "bare", "--tokenizer", "m", "--text", "a").err,
                    "default of 3 tokens");
    assert_int_equal(QRT("quantize", "bare", "--tokenizer", "m", "-o", "int8").status, 0);
    assert_contains(QRT("run", "int8", "--text", "a").err, "default of 3 tokens");
}

static void a_refused_setting_stops_only_what_gives_answers(void **state)
{
    make_files();
    test_write_text("m/generation_config.json", "{\"do_sample\": true}");
    QRT_TEXT("bench", "m", "-niter", "1");
    assert_int_equal(QRT("quantize", "m", "-o", "int8").status, 0);
    assert_refused(QRT("run", "int8", "--text", "a"), FAILED, "\"do_sample\" asks for sampling");
    assert_refused(QRT("compare", "m", "int8", "--data", "d.en"), FAILED, "\"do_sample\"");
    assert_refused(QRT("quantize", "m", "-o", "tuned", "--data", "d.en", "--max-drop", "1%"),
                   FAILED, "\"do_sample\"");
    QRT_TEXT("run", "int8", SEARCH, "--text", "a", "--ignore-setting", "do_sample");
}

static void an_output_that_never_ends_is_cut_and_reported(void **state)
{
    make_files();
    test_write_text("m/generation_config.json", "{\"suppress_tokens\": [1]}");
    const outcome run = QRT("run", "m", "--threads", "1", "--text", "a", "--json");
    assert_contains(run.err, "cut for reaching 1024 tokens");
    const json_t *row = json_array_get(parse_json_lines(run.out), 0);
    assert_int_equal(json_array_size(item_at(row, "token_ids")), 1024);
    assert_true(json_is_true(item_at(row, "output_truncated")));
    assert_int_equal(number_at(QRT_JSON("bench", "m", "-niter", "1"), "tokens"), 20);
    assert_contains(QRT("compare", "m", "m", "--threads", "1", "--data", "d.en").err,
                    "repeating a long passage");
    /* Each token of a loop lowers BLEU, so to cut the loop would hide most of the loss. */
    test_write_text("one.en", "a\n");
    const outcome scored = QRT("compare", "m", "m", "--threads", "1", "--data", "one.en",
                               "--labels", "one.en", "--json");
    assert_int_equal(number_at(parse_json(scored.out), "a.metrics.gen_len"), 1024);
}

static void a_profile_covers_the_encoder_and_the_steps(void **state)
{
    make_files();
    const json_t *rows =
        item_at(QRT_JSON("run", "m", SEARCH, "--text", "a", "--profile"), "profile");
    size_t attentions = 0;
    for (size_t i = 0; i < json_array_size(rows); i++) {
        const json_t *row = json_array_get(rows, i);
        attentions += strstr(text_at(row, "op"), "Attention") && number_at(row, "ms") > 0 &&
                      strcmp(text_at(row, "device"), "CPU") == 0;
    }
    assert_int_equal(attentions, TINY_T5_ENCODER_LAYERS + 2 * TINY_T5_DECODER_LAYERS);
}

static void bench_counts_tokens(void **state)
{
    make_files();
    for (const char *const *api = WORDS("sync", "async"); *api; api++) {
        const json_t *result = QRT_JSON("bench", "m", SEARCH, "-shape", "[2,5]", "-niter", "3",
                                        "--num-beams", "2", "-api", *api);
        assert_int_equal(number_at(result, "tokens"), 3 * 2 * 10);
        assert_float_equal(number_at(result, "tokens_per_second") / number_at(result, "throughput"),
                           10, 1e-3);
        assert_true(number_at(result, "time_to_first_token_ms") > 0);
        assert_true(number_at(result, "time_to_first_token_ms") <
                    number_at(result, "latency_ms.median"));
    }
    const char *report = QRT_TEXT("bench", "m", "-niter", "1");
    assert_contains(report, "API: sync");
    assert_contains(report, "Time to first token");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(text_is_printed_as_json_has_it),
        TEST(eval_scores_what_run_prints),
        TEST(odd_text_is_translated_with_a_warning_where_some_is_lost),
        TEST(options_that_do_not_suit_are_refused),
        TEST(bare_graphs_take_their_settings_from_the_tokenizers_folder),
        TEST(a_refused_setting_stops_only_what_gives_answers),
        TEST(an_output_that_never_ends_is_cut_and_reported),
        TEST(a_profile_covers_the_encoder_and_the_steps),
        TEST(bench_counts_tokens),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
