#include "tests/core/formats/onnx/proto.h"
#include "tests/support/tiny_model.h"

#include <sys/stat.h>
#include <unistd.h>

static const char *write_model(const char *name, const char *input_name)
{
    bytes file = model_proto(17, JOIN(input(input_name, QRT_F32, "1"), output(input_name)));
    return test_write(name, file.data, file.size);
}

static const char *first_input_of(const char *folder)
{
    model m;
    assert_ok(model_read(test_arena, folder, &m, &test_error));
    assert_string_equal(model_folder_path(m.folder), folder);
    return m.graph->inputs.items[0]->name;
}

static qrt_status try_path(const char *path)
{
    model m;
    return model_read(test_arena, path, &m, &test_error);
}

static void the_checkpoint_comes_before_its_exports(void **state)
{
    (void)state;
    const char *folder = tiny_model("m", TINY_CLASSIFIER);
    assert_string_equal(first_input_of(folder), "input_ids");
    assert_int_equal(mkdir(test_path("m/onnx"), S_IRWXU), 0);
    write_model("m/onnx/model.onnx", "inner");
    write_model("m/model.onnx", "outer");
    assert_string_equal(first_input_of(folder), "input_ids");
    test_write_text("m/qrt.json", "{}");
    assert_string_equal(first_input_of(folder), "outer");
}

static void an_export_serves_for_a_checkpoint_that_qrt_cannot_read(void **state)
{
    (void)state;
    const char *folder = tiny_model("m", TINY_CLASSIFIER);
    assert_int_equal(mkdir(test_path("m/onnx"), S_IRWXU), 0);
    write_model("m/onnx/model.onnx", "inner");
    test_write_text("m/model.safetensors", "cut short");
    assert_fails(try_path(folder), QRT_INVALID, "m/onnx/model.onnx");
    test_write_text("m/config.json", "{\"model_type\": \"resnet\"}");
    assert_string_equal(first_input_of(folder), "inner");
    test_write_text("m/config.json", "{\"architecture\": \"resnet50\"}");
    write_model("m/model.onnx", "outer");
    assert_string_equal(first_input_of(folder), "outer");
}

static void a_bare_file_has_no_folder(void **state)
{
    (void)state;
    model m;
    const char *path = write_model("any name", "x");
    assert_ok(model_read(test_arena, path, &m, &test_error));
    assert_null(m.folder);
    assert_string_equal(m.files.items[0], path);
}

static void what_is_missing_is_named(void **state)
{
    (void)state;
    assert_fails(try_path(test_path("gone")), QRT_NOT_FOUND, "gone: no such file or folder");
    assert_null(strstr(test_error.message, "download"));
    assert_fails(try_path("an-owner/a-model"), QRT_NOT_FOUND, "does not download models");
    assert_fails(try_path(test_path(".")), QRT_NOT_FOUND, "has no model.onnx");
    test_write_text("model.safetensors", "");
    assert_fails(try_path(test_path(".")), QRT_NOT_FOUND, "config.json");
    assert_int_equal(symlink("gone", test_path("model.onnx")), 0);
    assert_fails(try_path(test_path(".")), QRT_NOT_FOUND, "model.onnx");
}

static void other_formats_get_advice(void **state)
{
    (void)state;
    test_write_text("pytorch_model.bin", "PK");
    assert_fails(try_path(test_path(".")), QRT_UNSUPPORTED, "save_pretrained");
    assert_fails(try_path(test_write_text("net.XML", "<net/>")), QRT_UNSUPPORTED, "IR version");
    assert_fails(try_path(test_write_text("a.safetensors", "")), QRT_UNSUPPORTED,
                 "give the folder");
}

static void a_git_lfs_pointer_is_recognised(void **state)
{
    (void)state;
    const char *pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:00\nsize 9\n";
    assert_fails(try_path(test_write_text("a.onnx", pointer)), QRT_INVALID, "Git LFS");
    const char *folder = tiny_model("m", TINY_CLASSIFIER);
    test_write_text("m/model.safetensors", pointer);
    assert_fails(try_path(folder), QRT_INVALID, "Git LFS");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_checkpoint_comes_before_its_exports),
        TEST(an_export_serves_for_a_checkpoint_that_qrt_cannot_read),
        TEST(a_bare_file_has_no_folder),
        TEST(what_is_missing_is_named),
        TEST(other_formats_get_advice),
        TEST(a_git_lfs_pointer_is_recognised),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
