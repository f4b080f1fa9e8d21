#include "jobs/save/model_output.h"
#include "tests/support/test.h"

#include <glob.h>
#include <sys/stat.h>
#include <unistd.h>

static void make_folder(const char *name)
{
    assert_int_equal(mkdir(test_path(name), S_IRWXU), 0);
}

static void make_link(const char *target, const char *name)
{
    assert_int_equal(symlink(test_path(target), test_path(name)), 0);
}

static model model_in(const char *folder)
{
    model m = {.folder = model_folder_at(test_arena, test_path(folder))};
    LIST_PUSH(test_arena, m.files, path_join(test_arena, test_path(folder), "model.onnx"));
    return m;
}

static model make_source(void)
{
    make_folder("in");
    test_write_text("in/model.onnx", "source");
    test_write_text("in/README.md", "");
    test_write_text("in/config.json", "{}");
    test_write_text("blob", "[UNK]");
    make_link("blob", "in/vocab.txt");
    return model_in("in");
}

/* The names that match, in order, each followed by a space. */
static const char *listing(const char *pattern)
{
    glob_t found = {0};
    const char *names = "";
    glob(test_path(pattern), 0, NULL, &found);
    for (size_t i = 0; i < found.gl_pathc; i++)
        names = arena_printf(test_arena, "%s%s ", names, basename(found.gl_pathv[i]));
    globfree(&found);
    return names;
}

static const char *content_of(const char *name)
{
    char *text = NULL;
    size_t size;
    assert_ok(file_read_text(test_arena, test_path(name), BUFSIZ, &text, &size, &test_error));
    return text;
}

/* `graph` is the content to write; NULL stands for a failure before the commit. */
static qrt_status try_write(const char *name, const model *source, const char *tokenizer,
                            const char *graph)
{
    arena *a = arena_create(test_arena);
    model_output *output;
    qrt_status status = model_output_open(a, test_path(name), source, model_folder_at(a, tokenizer),
                                          &output, &test_error);
    if (status == QRT_OK) {
        FILE *stream = fopen(output->onnx_path, "w");
        assert_non_null(stream);
        fputs(graph ? graph : "half", stream);
        fclose(stream);
        status = graph ? model_output_commit(a, output, &test_error) : QRT_OK;
    }
    arena_destroy(a);
    return status;
}

static void a_folder_gets_the_graph_its_companions_and_a_marker(void **state)
{
    (void)state;
    model source = make_source();
    assert_ok(try_write("out/", &source, NULL, "graph"));
    assert_string_equal(listing("out/*"), "config.json model.onnx qrt.json vocab.txt ");
    assert_string_equal(content_of("out/vocab.txt"), "[UNK]");
    assert_string_equal(listing("out*"), "out ");
    assert_non_null(strstr(content_of("out/qrt.json"),
                           "\"config.json\",\n    \"model.onnx\",\n    \"vocab.txt\"\n"));
}

static void a_tokenizer_folder_supplies_all_the_tokenizers_files(void **state)
{
    (void)state;
    model source = make_source();
    make_folder("words");
    test_write_text("words/tokenizer.json", "");
    test_write_text("words/config.json", "other");
    assert_ok(try_write("out", &source, test_path("words"), "graph"));
    assert_string_equal(listing("out/*"), "config.json model.onnx qrt.json tokenizer.json ");
    assert_string_equal(content_of("out/config.json"), "{}");
}

static void a_failure_leaves_things_as_they_were(void **state)
{
    (void)state;
    model source = make_source();
    assert_ok(try_write("out", &source, NULL, NULL));
    assert_ok(try_write("out.onnx", &source, NULL, NULL));
    assert_string_equal(listing("out*"), "");
    assert_ok(try_write("out", &source, NULL, "first"));
    assert_ok(try_write("out", &source, NULL, NULL));
    assert_string_equal(content_of("out/model.onnx"), "first");
    assert_string_equal(listing("out*"), "out ");
}

static void replacing_drops_qrts_old_files_and_keeps_the_users(void **state)
{
    (void)state;
    model source = make_source();
    make_folder("out");
    assert_ok(try_write("out", &source, NULL, "first"));
    make_folder("out/runs");
    test_write_text("out/runs/1", "mine");
    test_write_text("out/.notes", "mine too");
    assert_int_equal(unlink(test_path("in/vocab.txt")), 0);
    make_link("out", "link");
    assert_ok(try_write("link", &source, NULL, "second"));
    assert_string_equal(listing("out/*"), "config.json model.onnx qrt.json runs ");
    assert_string_equal(content_of("out/model.onnx"), "second");
    assert_string_equal(content_of("out/runs/1"), "mine");
    assert_string_equal(content_of("out/.notes"), "mine too");
    assert_string_equal(listing("out*"), "out ");
}

static void what_qrt_did_not_write_is_never_replaced(void **state)
{
    (void)state;
    model source = make_source();
    make_folder("mine");
    test_write_text("mine/qrt.json", "{}");
    assert_fails(try_write("mine", &source, NULL, NULL), QRT_INVALID, "did not write this folder");
    test_write_text("mine/qrt.json", "{\"format_version\": 2}");
    assert_fails(try_write("mine", &source, NULL, NULL), QRT_UNSUPPORTED, "later version");
    assert_fails(try_write("blob", &source, NULL, NULL), QRT_INVALID, "is not a folder");

    assert_ok(try_write("out", &source, NULL, "first"));
    test_write_text("out/tokenizer.json", "mine");
    test_write_text("in/tokenizer.json", "");
    assert_fails(try_write("out", &source, NULL, NULL), QRT_INVALID,
                 "did not write tokenizer.json");
}

static void the_input_is_never_replaced_under_any_name(void **state)
{
    (void)state;
    model source = make_source();
    assert_ok(try_write("out", &source, NULL, "first"));
    model written = model_in("out");
    make_link("out", "link");
    make_link("out/model.onnx", "link.onnx");
    static const char *const names[] = {"out", "in/../out/", "link", "out/model.onnx", "link.onnx"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(try_write(names[i], &written, NULL, NULL), QRT_INVALID, "its own input");
    assert_fails(try_write("out", &source, test_path("link"), NULL), QRT_INVALID, "its own input");
}

static void the_output_never_hides_a_checkpoint(void **state)
{
    (void)state;
    make_folder("in");
    model source = {.folder = model_folder_at(test_arena, test_path("in"))};
    LIST_PUSH(test_arena, source.files, test_write_text("in/model.safetensors", ""));
    static const char *const names[] = {"in/model.onnx", "in/onnx/model.onnx", "in/onnx"};
    for (size_t i = 0; i < COUNT_OF(names); i++)
        assert_fails(try_write(names[i], &source, NULL, NULL), QRT_INVALID, "its own input");
    assert_ok(try_write("in/int8.onnx", &source, NULL, "graph"));
    assert_ok(try_write("in/int8", &source, NULL, "graph"));
}

static void an_onnx_name_is_a_file_and_an_xml_name_is_refused(void **state)
{
    (void)state;
    model source = make_source();
    test_write_text("out.onnx", "old");
    assert_ok(try_write("out.onnx", &source, NULL, "graph"));
    assert_string_equal(content_of("out.onnx"), "graph");
    assert_string_equal(listing("out*"), "out.onnx ");
    assert_fails(try_write("out.XML", &source, NULL, NULL), QRT_UNSUPPORTED, "format is ONNX");
    assert_fails(try_write("absent/out", &source, NULL, NULL), QRT_IO, "absent/out: cannot write");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_folder_gets_the_graph_its_companions_and_a_marker),
        TEST(a_tokenizer_folder_supplies_all_the_tokenizers_files),
        TEST(a_failure_leaves_things_as_they_were),
        TEST(replacing_drops_qrts_old_files_and_keeps_the_users),
        TEST(what_qrt_did_not_write_is_never_replaced),
        TEST(the_input_is_never_replaced_under_any_name),
        TEST(the_output_never_hides_a_checkpoint),
        TEST(an_onnx_name_is_a_file_and_an_xml_name_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
