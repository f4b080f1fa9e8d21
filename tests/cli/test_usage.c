#include "tests/cli/program.h"

static void help_lists_every_command_and_each_has_its_own(void **state)
{
    (void)state;
    const char *overview = QRT_TEXT("--help");
    for (const char *const *name =
             WORDS("devices", "run", "quantize", "eval", "bench", "inspect", "check-plugin");
         *name; name++) {
        assert_contains(overview, arena_printf(test_arena, "\n  %s ", *name));
        const char *help = QRT_TEXT(*name, "--help");
        assert_contains(help, arena_printf(test_arena, "\n  qrt %s", *name));
        assert_contains(help, "--threads N");
        assert_string_equal(help, QRT_TEXT("help", *name));
    }
}

static void version_is_the_librarys(void **state)
{
    (void)state;
    assert_string_equal(QRT_TEXT("--version"), arena_printf(test_arena, "qrt %s\n", qrt_version()));
}

static void an_unknown_name_suggests_the_nearest(void **state)
{
    (void)state;
    assert_refused(QRT("quantise"), BAD_USAGE, "Did you mean \"quantize\"?");
    assert_refused(QRT("run", "m", "--txet=hello"), BAD_USAGE,
                   "\"--txet\". Did you mean \"--text\"?");
    assert_refused(QRT("bench", "--shape", "[1,8]"), BAD_USAGE, "Did you mean \"-shape\"?");
    assert_refused(QRT("run", "--two\nlines"), BAD_USAGE, "has no option");
}

static void what_is_missing_is_named(void **state)
{
    (void)state;
    assert_refused(QRT(NULL), BAD_USAGE, "expected a command");
    assert_refused(QRT("run", "--text", "a"), BAD_USAGE, "run needs MODEL");
    assert_refused(QRT("run", "m"), BAD_USAGE, "--data FILE or -i IN.npz");
    assert_refused(QRT("run", "m", "--text"), BAD_USAGE, "--text needs a value");
    assert_refused(QRT("run", "m", "--data", "--json"), BAD_USAGE, "--data needs a value");
    assert_refused(QRT("quantize", "m", "--data", "d"), BAD_USAGE, "needs -o OUT");
    assert_refused(QRT("quantize", "m", "-o", "", "--data", "d"), BAD_USAGE, "-o is empty");
    assert_refused(QRT("quantize", "m", "-o", "-", "--data", "d"), BAD_USAGE, "-o takes a name");
    assert_refused(QRT("eval", "m"), BAD_USAGE, "needs --data FILE");
    assert_refused(QRT("bench"), BAD_USAGE, "needs -m MODEL");
}

static void values_are_checked_before_any_file_is_opened(void **state)
{
    (void)state;
    assert_refused(QRT("devices", "--threads", "0"), BAD_USAGE, "--threads must be a whole number");
    assert_refused(QRT("devices", "--threads=2x"), BAD_USAGE, "not \"2x\"");
    assert_refused(QRT("devices", "--json=maybe"), BAD_USAGE, "true or false");
    assert_refused(QRT("quantize", "m", "--weights", "per-row"), BAD_USAGE,
                   "per-channel or per-tensor");
    assert_refused(QRT("bench", "m", "-t", "nan"), BAD_USAGE, "-t must be a number above 0");
}

static void no_word_or_flag_is_ignored(void **state)
{
    (void)state;
    assert_refused(QRT("devices", "CPU"), BAD_USAGE, "unexpected \"CPU\"");
    assert_refused(QRT("run", "m", "--text", "two", "words"), BAD_USAGE, "unexpected \"words\"");
    assert_refused(QRT("run", "m", "--text", "a", "--text", "b"), BAD_USAGE, "given twice");
    assert_refused(QRT("run", "m", "--text", "a", "--data", "d"), BAD_USAGE,
                   "--text and --data cannot be used together");
    assert_refused(QRT("run", "m", "--text", "a", "-o", "out.npz"), BAD_USAGE, "-o needs -i");
    assert_refused(QRT("run", "m", "--text", "a", "--batch", "2"), BAD_USAGE,
                   "--batch needs --data");
    assert_refused(QRT("run", "m", "--data", "d", "--text-pair", "b"), BAD_USAGE, "needs --text");
    assert_refused(QRT("run", "m", "-i", "in.npz", "--max-length", "8"), BAD_USAGE,
                   "--max-length needs");
    assert_refused(QRT("eval", "m", "--score", "p", "--data", "d"), BAD_USAGE,
                   "cannot be used together");
    assert_refused(QRT("eval", "--score", "p", "--data", "d", "-d", "CPU"), BAD_USAGE,
                   "-d needs a MODEL");
}

static void values_and_operands_may_start_with_a_dash(void **state)
{
    (void)state;
    tiny_model("-m", TINY_CLASSIFIER);
    assert_string_equal(QRT_TEXT("run", "--text", "-5 stars", "--", "-m"),
                        QRT_TEXT("run", "./-m", "--text=-5 stars"));
}

static double threads_with_config(const char *config, const char *flag)
{
    test_write_text("qrt.ini", config);
    return number_at(
        parse_json(QRT_TEXT("bench", "m", "-niter", "0", "--json", "--config", "qrt.ini", flag)),
        "threads");
}

static void flags_win_over_a_section_and_that_over_the_top_of_the_config(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    assert_int_equal(threads_with_config("threads = 3\nsamples = 9\n[run]\nthreads = 1\n", NULL),
                     3);
    assert_int_equal(threads_with_config("threads = 3\n[bench]\nthreads = 4\n", NULL), 4);
    assert_int_equal(threads_with_config("[bench]\nthreads = 4\n", "--threads=5"), 5);
    assert_int_equal(threads_with_config("[bench]\nthreads = 4\n", "-nthreads=5"), 5);
    assert_int_equal(threads_with_config("\xEF\xBB\xBF[Bench]\r\nNumber-Threads = 3\r\n", NULL), 3);
}

static void a_config_can_hold_a_whole_command(void **state)
{
    (void)state;
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", 6);
    test_write_text("qrt.ini", "model = m\ndata = d.tsv\nmax_length = 20\njson = yes\n");
    assert_int_equal(number_at(parse_json(QRT_TEXT("eval", "--config", "qrt.ini")), "samples"), 6);
    assert_string_equal(QRT_TEXT("run", "--config", "qrt.ini", "--text", "bad", "--json=no"),
                        "POSITIVE 0.7709\n");
}

static outcome devices_with_config(const char *config)
{
    test_write_text("qrt.ini", config);
    return QRT("devices", "--config", "qrt.ini");
}

static void mistakes_in_a_config_give_the_line(void **state)
{
    (void)state;
    assert_refused(devices_with_config("\nthraeds = 2\n"), BAD_USAGE,
                   "qrt.ini:2: unknown key \"thraeds\". Did you mean \"threads\"?");
    assert_refused(devices_with_config("[run]\nsamples = 2\n"), BAD_USAGE,
                   "unknown key \"samples\"");
    assert_refused(devices_with_config("[evl]\nlimit = 2\n"), BAD_USAGE, "Did you mean \"eval\"?");
    assert_refused(devices_with_config("[quantize]\nsamples = many\n"), BAD_USAGE,
                   "qrt.ini:2: samples must be");
    assert_refused(devices_with_config("threads = 1\nthreads = 2\n"), BAD_USAGE, "given twice");
    assert_refused(devices_with_config("config = qrt.ini\n"), BAD_USAGE, "cannot name another");
    assert_refused(QRT("devices", "--config", "absent.ini"), FAILED, "absent.ini");
}

static void results_that_cannot_be_written_are_a_failure(void **state)
{
    (void)state;
    const surroundings full = {.output = "/dev/full"};
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", 3);
    assert_refused(QRT_WITH(full, "--version"), FAILED, "cannot write to standard output");
    assert_refused(QRT_WITH(full, "run", "m", "--data", "d.tsv"), FAILED, "No space left");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(help_lists_every_command_and_each_has_its_own),
        TEST(version_is_the_librarys),
        TEST(an_unknown_name_suggests_the_nearest),
        TEST(what_is_missing_is_named),
        TEST(values_are_checked_before_any_file_is_opened),
        TEST(no_word_or_flag_is_ignored),
        TEST(values_and_operands_may_start_with_a_dash),
        TEST(flags_win_over_a_section_and_that_over_the_top_of_the_config),
        TEST(a_config_can_hold_a_whole_command),
        TEST(mistakes_in_a_config_give_the_line),
        TEST(results_that_cannot_be_written_are_a_failure),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
