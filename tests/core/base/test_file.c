#include "core/base/ini_file.h"
#include "core/base/settings.h"
#include "tests/support/test.h"

#include <glob.h>
#include <unistd.h>
#include <zlib.h>

static qrt_status read_text(const char *path, char **text)
{
    size_t size = 0;
    return file_read_text(test_arena, path, 1 << 20, text, &size, &test_error);
}

static void text_is_the_same_with_any_byte_order_mark(void **state)
{
    static const bytes forms[] = {{(const uint8_t *)"a\xC3\xA9\n", 4},
                                  {(const uint8_t *)"\xEF\xBB\xBF\x61\xC3\xA9\n", 7},
                                  {(const uint8_t *)"\xFF\xFE\x61\0\xE9\0\n\0", 8},
                                  {(const uint8_t *)"\xFE\xFF\0\x61\0\xE9\0\n", 8}};
    for (size_t i = 0; i < COUNT_OF(forms); i++) {
        char *text = NULL;
        assert_ok(read_text(test_write("text", forms[i].data, forms[i].size), &text));
        assert_string_equal(text, "a\xC3\xA9\n");
    }
}

static void what_is_not_text_is_refused_with_its_line(void **state)
{
    char *text = NULL;
    assert_fails(read_text(test_write_text("a", "ok\ncaf\xE9 noir\n"), &text), QRT_INVALID,
                 "a:2: not UTF-8");
    assert_fails(read_text(test_write_text("beyond", "\xF4\x90\x80\x80"), &text), QRT_INVALID,
                 "beyond:1: not UTF-8");
    assert_fails(read_text(test_write("lone", "\xFF\xFE\n\0\0\xD8", 6), &text), QRT_INVALID,
                 "lone:2: not UTF-16");
    assert_fails(read_text(test_write("b", "1\n2\n\0", 5), &text), QRT_INVALID, "b:3: not UTF-8");
    assert_fails(
        read_text(test_write_text("c", "version https://git-lfs.github.com/spec/v1\n"), &text),
        QRT_INVALID, "Git LFS pointer");
    assert_fails(read_text("/dev/zero", &text), QRT_UNSUPPORTED, "limit of 1 MiB");
    assert_fails(read_text(test_path("absent"), &text), QRT_NOT_FOUND, "absent: No such file");
}

static void an_output_appears_whole_or_not_at_all(void **state)
{
    const char *path = test_write_text("out", "old");
    for (int commit = 0; commit < 2; commit++) {
        arena *a = arena_create(test_arena);
        output_file *file = NULL;
        assert_ok(output_file_open(a, path, &file, &test_error));
        fputs("new", file->stream);
        if (commit)
            assert_ok(output_file_commit(file, &test_error));
        arena_destroy(a);
        char *text = NULL;
        assert_ok(read_text(path, &text));
        assert_string_equal(text, commit ? "new" : "old");
        glob_t found;
        assert_int_equal(glob(test_path("*"), 0, NULL, &found), 0);
        assert_int_equal(found.gl_pathc, 1);
        globfree(&found);
    }
}

static void settings_survive_the_ways_that_people_type_them(void **state)
{
    setting_list s = {0};
    const char *ini =
        "\xEF\xBB\xBF; note\r\n[ Job ]\r\n  Prefix = \"to German: \"\r\n\r\n\tcount: 3 ; why";
    assert_ok(settings_read(test_arena, test_write_text("a.ini", ini), &s, &test_error));
    assert_int_equal(s.count, 2);
    assert_string_equal(s.items[0].section, "Job");
    assert_string_equal(s.items[0].key, "prefix");
    assert_string_equal(s.items[0].value, "to German: ");
    assert_string_equal(s.items[1].value, "3");
    assert_int_equal(s.items[1].line, 5);
}

static void settings_are_never_cut_short(void **state)
{
    setting_list s = {0};
    for (int digits = 190; digits < 210; digits++) {
        const char *ini =
            arena_printf(test_arena, "k=%0*d\nq = '%0*d' ; why\nj=2", digits, 1, digits, 1);
        assert_ok(settings_read(test_arena, test_write_text("a.ini", ini), &s, &test_error));
        assert_string_equal(s.items[0].value, arena_printf(test_arena, "%0*d", digits, 1));
        assert_string_equal(s.items[1].value, s.items[0].value);
        assert_string_equal(s.items[2].value, "2");
    }
    const char *no_key = test_write_text("a.ini", arena_printf(test_arena, "[a]\n%0300d\n", 1));
    assert_fails(settings_read(test_arena, no_key, &s, &test_error), QRT_INVALID,
                 "a.ini:2: expected");
    const char *section = test_write_text("b.ini", "[a ; b\nk=1\n");
    assert_fails(settings_read(test_arena, section, &s, &test_error), QRT_INVALID,
                 "b.ini:1: expected [section]");
    const char *longest = test_write_text(
        "c.ini", arena_printf(test_arena, "[%0300d[0].x] ; [y]\nk=%0197d\nj=2", 1, 1));
    assert_ok(settings_read(test_arena, longest, &s, &test_error));
    assert_int_equal(strlen(s.items[0].section), 305);
    assert_int_equal(strlen(s.items[0].value), 197);
    assert_string_equal(s.items[1].value, "2");
}

static void only_a_name_that_is_near_is_suggested(void **state)
{
    static const char *const names[] = {"run", "eval", "quantize", "--out", "-d", NULL};
    static const char *const slips[][2] = {
        {"rnu", "run"}, {"evaluate", "eval"}, {"Quantise", "quantize"}, {"-out", "--out"}};
    static const char *const strangers[] = {"", "x", "-x", "train", "--foo", "frobnicate"};
    for (size_t i = 0; i < COUNT_OF(slips); i++)
        assert_string_equal(nearest_name(slips[i][0], names), slips[i][1]);
    for (size_t i = 0; i < COUNT_OF(strangers); i++)
        assert_null(nearest_name(strangers[i], names));
}

static void a_comment_may_follow_a_value(void **state)
{
    static const char *const cases[][2] = {
        {"k = 2 # why", "2"},         {"k = 'a # b' # c", "a # b"},
        {"k = issue #5", "issue #5"}, {"k = C# code", "C# code"},
        {"k = it's\t#", "it's"},      {"k = \"a\" ; b", "a"},
        {"k = 'a ; b' ; c", "a ; b"}, {"k\xC2\xA0=\xC2\xA0x\xC2\xA0y # z", "x\xC2\xA0y"}};
    setting_list s = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(
            settings_read(test_arena, test_write_text("a.ini", cases[i][0]), &s, &test_error));
        assert_string_equal(s.items[0].value, cases[i][1]);
    }
}

static void a_no_break_space_may_indent_a_section(void **state)
{
    setting_list s = {0};
    const char *path = test_write_text("a.ini", "j = 1\n\xC2\xA0 [b]\n\xC2\xA0k = 2\n");
    assert_ok(settings_read(test_arena, path, &s, &test_error));
    assert_int_equal(s.count, 2);
    assert_string_equal(s.items[1].section, "b");
    assert_string_equal(s.items[1].key, "k");
}

static void only_double_quotes_take_escapes(void **state)
{
    static const char *const cases[][2] = {{"k = \"a\\n\\\" ; \\\\\" ; why", "a\n\" ; \\"},
                                           {"k = 'a\\n\\' ; why", "a\\n\\"},
                                           {"k = a\\n", "a\\n"}};
    setting_list s = {0};
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        assert_ok(
            settings_read(test_arena, test_write_text("a.ini", cases[i][0]), &s, &test_error));
        assert_string_equal(s.items[0].value, cases[i][1]);
    }
    const char *bad = test_write_text("a.ini", "j = 1\nk = \"\\[0\\]\"\nl = 2\n");
    assert_fails(settings_read(test_arena, bad, &s, &test_error), QRT_INVALID,
                 "a.ini:2: in double quotes a backslash");
}

static void an_output_is_written_through_a_link(void **state)
{
    const char *target = test_write_text("target", "old");
    assert_int_equal(symlink("target", test_path("link")), 0);
    output_file *file = NULL;
    assert_ok(output_file_open(test_arena, test_path("link"), &file, &test_error));
    fputs("new", file->stream);
    assert_ok(output_file_commit(file, &test_error));
    char *text = NULL;
    assert_ok(read_text(target, &text));
    assert_string_equal(text, "new");
}

static void gzip_is_unpacked_whole_at_any_size_within_the_limit(void **state)
{
    (void)state;
    enum { MIB = 1 << 20, LIMIT = 3 * MIB };
    uint8_t *data = ARENA_NEW(test_arena, uint8_t, LIMIT + 1);
    for (size_t i = 0; i <= LIMIT; i++)
        data[i] = (uint8_t)(1 + i % 251);
    const size_t sizes[] = {0, MIB - 1, MIB, MIB + 1, LIMIT, LIMIT + 1};
    for (size_t i = 0; i < COUNT_OF(sizes); i++) {
        gzFile packed = gzopen(test_path("d.gz"), "wb1");
        assert_int_equal(gzfwrite(data, 1, sizes[i], packed), sizes[i]);
        gzclose(packed);
        bytes content;
        qrt_status status = file_read(test_arena, test_path("d.gz"), LIMIT, &content, &test_error);
        if (sizes[i] > LIMIT) {
            assert_fails(status, QRT_UNSUPPORTED, "limit of 3 MiB");
            continue;
        }
        assert_ok(status);
        assert_int_equal(content.size, sizes[i]);
        assert_memory_equal(content.data, data, sizes[i]);
        assert_int_equal(content.data[content.size], 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(gzip_is_unpacked_whole_at_any_size_within_the_limit),
        TEST(text_is_the_same_with_any_byte_order_mark),
        TEST(what_is_not_text_is_refused_with_its_line),
        TEST(an_output_appears_whole_or_not_at_all),
        TEST(settings_survive_the_ways_that_people_type_them),
        TEST(settings_are_never_cut_short),
        TEST(only_a_name_that_is_near_is_suggested),
        TEST(a_comment_may_follow_a_value),
        TEST(a_no_break_space_may_indent_a_section),
        TEST(only_double_quotes_take_escapes),
        TEST(an_output_is_written_through_a_link),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
