#include "tests/cli/program.h"
#include "tests/support/tiny_t5.h"

#include <glob.h>
#include <sys/stat.h>

enum { SENTENCES = 24, GOAL_MISSED = 3 };

static const char squad[] =
    "{\"data\": [{\"paragraphs\": [{\"context\": \"the film is warm and the plot is slow\", "
    "\"qas\": "
    "[{\"id\": \"1\", \"question\": \"the plot is\", \"answers\": [{\"text\": \"slow\"}]},"
    " {\"id\": \"2\", \"question\": \"the film is\", \"answers\": [{\"text\": \"warm\"}]}]}]}]}";

static const char *inside(const char *folder, const char *name)
{
    return path_join(test_arena, folder, name);
}

/* A folder with a tiny model and data under the names that the recipes use. */
static void make_job_folder(const char *folder)
{
    assert_int_equal(mkdir(test_path(folder), S_IRWXU), 0);
    if (strstr(folder, "translation"))
        tiny_t5(inside(folder, "model"), TINY_T5);
    else
        tiny_model(inside(folder, "model"),
                   strstr(folder, "squad") ? TINY_ANSWERER : TINY_CLASSIFIER);
    write_sentences(inside(folder, "train.tsv"), SENTENCES);
    write_sentences(inside(folder, "dev.tsv"), SENTENCES);
    for (const char *const *name = WORDS("train-v1.1.json", "dev-v1.1.json"); *name; name++)
        test_write_text(inside(folder, *name), squad);
    for (const char *const *name = WORDS("newsdev2016.en", "newsdev2016.ro"); *name; name++)
        test_write_text(inside(folder, *name), "a good film\nthe plot is very dull\n");
}

static void assert_works(outcome o, const char *recipe)
{
    if (o.status != 0 && o.status != GOAL_MISSED)
        fail_msg("%s: status %d: %s", recipe, o.status, o.err);
}

/* From another folder, so that paths must be relative to the recipe. */
static void every_command_of_every_shipped_recipe_works(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob(SOURCE_DIR "/conf/*.ini", 0, NULL, &found), 0);
    for (size_t i = 0; i < found.gl_pathc; i++) {
        const char *name = strrchr(found.gl_pathv[i], '/') + 1, *recipe = inside(name, name);
        char *text;
        size_t size;
        assert_ok(
            file_read_text(test_arena, found.gl_pathv[i], 1 << 16, &text, &size, &test_error));
        make_job_folder(name);
        test_write_text(recipe, text);
        assert_works(QRT("quantize", "--config", recipe), recipe);
        assert_true(file_exists(test_path(inside(name, "int8/recipe.ini"))));
        for (const char *const *command = WORDS("eval", "compare"); *command; command++)
            if (strstr(text, arena_printf(test_arena, "\n[%s]", *command)))
                assert_works(QRT(*command, "--config", recipe), recipe);
        if (strstr(text, "\n[bench]"))
            assert_works(QRT("bench", "--config", recipe, "-shape", "[1,16]", "-t", "0.01"),
                         recipe);
    }
    assert_true(found.gl_pathc >= 6);
    globfree(&found);
}

static void flags_and_a_recipe_give_the_same_bytes_from_any_folder(void **state)
{
    (void)state;
    make_job_folder("job");
    test_write_text("job/r.ini", "\xEF\xBB\xBFmodel = model/\r\n[Quantize]\r\nCalibrator = KL\r\n"
                                 "data = train.tsv\r\nmax_length = 30\r\noutput = a\r\n"
                                 "[Layer \"*layer.[0].*\"] ; the first\r\napproach = dynamic\r\n"
                                 "bias_correction = off\r\n");
    QRT_TEXT("quantize", "--config", "job/r.ini", "--threads", "1", "--ignore", "classifier");
    QRT_TEXT("quantize", test_path("job/model"), "--max-length", "30", "--ignore", "classifier",
             "--layer", "*layer.[0].*:approach=dynamic,bias-correction=off", "--data",
             test_path("job/train.tsv"), "--calibrator", "kl", "-o", "b", "--threads", "2");
    assert_true(same_content("job/a/model.onnx", "b/model.onnx"));

    const char *recipe = read_text("job/a/recipe.ini");
    assert_string_equal(strchr(recipe, '\n'),
                        "\n[quantize]\nmodel = model\ndata = train.tsv\nmax-length = 30\n"
                        "calibrator = kl\n\n[layer *layer.[0].*]\napproach = dynamic\n"
                        "bias-correction = off\n\n[layer classifier]\napproach = float\n");
    bytes file;
    assert_ok(file_load(test_arena, test_path("b/model.onnx"), &file, &test_error));
    assert_non_null(memmem(file.data, file.size, recipe, strlen(recipe)));
}

static void a_record_gives_back_any_text(void **state)
{
    (void)state;
    make_job_folder("job");
    QRT_TEXT("quantize", "job/model", "--data", "job/train.tsv", "--approach", "static", "--prefix",
             "\xC2\xA0it's \"a\" ; film\\\n\tgood ", "-o", "a");
    test_write_text("job/r.ini", read_text("a/recipe.ini"));
    assert_contains(read_text("job/r.ini"),
                    "prefix = \"\xC2\xA0it's \\\"a\\\" ; film\\\\\\n\\tgood \"\n");
    QRT_TEXT("quantize", "--config", "job/r.ini", "-o", "b");
    assert_true(same_content("a/model.onnx", "b/model.onnx"));
}

static outcome quantize_with(const char *recipe, const char *flag)
{
    test_write_text("job/r.ini", arena_printf(test_arena, "model = model\noutput = a\n%s", recipe));
    return QRT("quantize", "--config", "job/r.ini", "--json", flag);
}

static void layer_sections_take_whole_names_and_flags_add_to_them(void **state)
{
    (void)state;
    make_job_folder("job");
    const outcome o = quantize_with("[layer bert.encoder.layer.0.attention.output.dense]\n"
                                    "approach = float\n[layer classifier]\napproach = float\n",
                                    "--layer=classifier:approach=weights");
    const json_t *report = parse_json(o.out);
    assert_int_equal(number_at(report, "kept_float"), 1);
    assert_string_equal(kept_in_float(report, 0), "bert.encoder.layer.0.attention.output.dense");
    for (const char *const *file =
             WORDS("ignore = classifier\n", "[tuned classifier]\napproach = float\n");
         *file; file++) {
        assert_string_equal(kept_in_float(parse_json(quantize_with(*file, NULL).out), 0),
                            "classifier");
        const outcome overruled = quantize_with(*file, "--layer=classifier:approach=weights");
        assert_int_equal(number_at(parse_json(overruled.out), "kept_float"), 0);
    }

    assert_refused(quantize_with("", "--tuned=classifier:approach=float"), BAD_USAGE, "no option");
    assert_refused(quantize_with("[layer polar]\napproach = float\n", NULL), FAILED, "\"polar\"");
    assert_refused(quantize_with("[layer]\napproach = float\n", NULL), BAD_USAGE,
                   "r.ini:4: the section needs a pattern");
    assert_refused(quantize_with("[layer *]\nsamples = 3\n", NULL), BAD_USAGE,
                   "r.ini:4: unknown setting \"samples\"");
    assert_refused(quantize_with("data = absent.tsv\n", NULL), FAILED, "job/absent.tsv");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_command_of_every_shipped_recipe_works),
        TEST(flags_and_a_recipe_give_the_same_bytes_from_any_folder),
        TEST(a_record_gives_back_any_text),
        TEST(layer_sections_take_whole_names_and_flags_add_to_them),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
