#include "tests/core/formats/onnx/proto.h"
#include "tests/support/tensor_file.h"

#include <sys/stat.h>
#include <unistd.h>

static qrt_status try_tensor(int type, const char *shape, bytes data_fields, named_tensor *result)
{
    bytes file = tensor_proto("t", type, shape, data_fields);
    return read_tensor_file(test_write("t.pb", file.data, file.size), result);
}

static void assert_pair(qrt_type type, bytes data_fields, double first, double second)
{
    named_tensor read;
    assert_ok(try_tensor(type, "1 2", data_fields, &read));
    assert_string_equal(read.name, "t");
    assert_int_equal(read.tensor.type, type);
    assert_string_equal(shape_text(read.tensor.shape, read.tensor.rank).text, "[1,2]");
    assert_true(element_real(read.tensor.data, type, 0) == first);
    assert_true(element_real(read.tensor.data, type, 1) == second);
}

static void every_way_to_store_elements_is_read(void **state)
{
    (void)state;
    assert_pair(QRT_F32, raw_data(RAW(float, 1.5F, -2)), 1.5, -2);
    assert_pair(QRT_F32, nested(4, RAW(float, 1.5F, -2)), 1.5, -2);
    assert_pair(QRT_F32, JOIN(float_field(4, 1.5F), float_field(4, -2)), 1.5, -2);
    assert_pair(QRT_F32, JOIN(nested(4, RAW(float, 1.5F)), float_field(4, -2)), 1.5, -2);
    assert_pair(QRT_F64, nested(10, RAW(double, 0.1, 3)), 0.1, 3);
    assert_pair(QRT_I8, nested(5, JOIN(varint(-128), varint(127))), -128, 127);
    assert_pair(QRT_I64, each_word(7, "-1 5000000000", number_word), -1, 5e9);
    assert_pair(QRT_U32, each_word(11, "0 4000000000", number_word), 0, 4e9);
    assert_pair(QRT_F16, nested(5, JOIN(varint(0x3c00), varint(0xc000))), 1, -2);
    assert_pair(QRT_BF16, nested(5, JOIN(varint(0x3f80), varint(0xc000))), 1, -2);
}

static void a_bool_is_zero_or_one(void **state)
{
    (void)state;
    named_tensor read;
    assert_ok(try_tensor(QRT_BOOL, "2", raw_data(RAW(uint8_t, 0, 255)), &read));
    assert_memory_equal(read.tensor.data, "\0\1", 2);
}

static void data_must_fit_the_shape(void **state)
{
    (void)state;
    named_tensor read;
    assert_ok(try_tensor(QRT_F32, "0 3", NOTHING, &read));
    assert_fails(try_tensor(QRT_F32, "3", raw_data(RAW(float, 1, 2)), &read), QRT_INVALID,
                 "tensor \"t\": has 8 bytes of data, but float32 [3] needs 12");
    assert_fails(try_tensor(QRT_I64, "1", each_word(7, "1 2", number_word), &read), QRT_INVALID,
                 "has 16 bytes");
    assert_fails(try_tensor(QRT_I64, "60000000000", NOTHING, &read), QRT_INVALID, "has 0 bytes");
    assert_fails(try_tensor(QRT_F32, "-1", NOTHING, &read), QRT_INVALID, "negative or too large");
    assert_fails(try_tensor(QRT_F32, "1 1 1 1 1 1 1 1 1", NOTHING, &read), QRT_UNSUPPORTED,
                 "rank 9");
}

/* Writes a model whose output is two floats of external data, and returns its path. */
static const char *write_external(const char *name, const char *location, bytes entries)
{
    bytes place = JOIN(entry(13, "location", location), entries, integer_field(14, 1));
    bytes file = model_proto(17, JOIN(weight("w", QRT_F32, "2", place), output("w")));
    return test_write(name, file.data, file.size);
}

static const char *write_floats(const char *name)
{
    static const float numbers[] = {1, 2, 3};
    return test_write(name, numbers, sizeof numbers);
}

static void external_data_is_read_at_its_offset(void **state)
{
    (void)state;
    write_floats("data");
    model m;
    const char *path =
        write_external("m.onnx", "data", JOIN(entry(13, "offset", "4"), entry(13, "length", "8")));
    assert_ok(onnx_read(test_arena, path, &m, &test_error));
    assert_memory_equal(m.graph->outputs.items[0].value->data, ((float[]){2, 3}), 8);
    assert_int_equal(m.files.count, 2);
    struct stat model_file;
    assert_int_equal(stat(path, &model_file), 0);
    assert_int_equal(m.bytes, model_file.st_size + 12);
}

static qrt_status try_external(const char *name, const char *location, bytes entries)
{
    model m;
    return onnx_read(test_arena, write_external(name, location, entries), &m, &test_error);
}

static void missing_or_short_external_data_is_named(void **state)
{
    (void)state;
    write_floats("data");
    assert_fails(try_external("m.onnx", "gone.bin", NOTHING), QRT_NOT_FOUND, "gone.bin");
    assert_fails(try_external("m.onnx", "data", entry(13, "offset", "8")), QRT_INVALID,
                 "8 bytes at offset 8 of data, which has only 12");
    assert_fails(try_external("m.onnx", "data", entry(13, "offset", "-4")), QRT_INVALID, "offset");
    assert_fails(try_external("m.onnx", "data", entry(13, "length", "12")), QRT_INVALID, "needs 8");
}

static void external_data_never_comes_from_outside_the_folder(void **state)
{
    (void)state;
    const char *outside = write_floats("model-private");
    assert_int_equal(mkdir(test_path("model"), S_IRWXU), 0);
    assert_int_equal(symlink(outside, test_path("model/link")), 0);
    assert_int_equal(symlink("..", test_path("model/up")), 0);
    const char *const locations[] = {outside, "../model-private", "link", "up/model-private"};
    for (size_t i = 0; i < COUNT_OF(locations); i++)
        assert_fails(try_external("model/m.onnx", locations[i], NOTHING), QRT_INVALID,
                     "outside the model's folder");
}

static void the_links_of_a_hub_cache_are_followed(void **state)
{
    (void)state;
    assert_int_equal(mkdir(test_path("blobs"), S_IRWXU), 0);
    assert_int_equal(mkdir(test_path("snapshot"), S_IRWXU), 0);
    write_external("blobs/aa", "model.onnx_data", NOTHING);
    write_floats("blobs/bb");
    assert_int_equal(symlink("../blobs/aa", test_path("snapshot/model.onnx")), 0);
    assert_int_equal(symlink("../blobs/bb", test_path("snapshot/model.onnx_data")), 0);
    model m;
    assert_ok(model_read(test_arena, test_path("snapshot"), &m, &test_error));
    assert_memory_equal(m.graph->outputs.items[0].value->data, ((float[]){1, 2}), 8);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_way_to_store_elements_is_read),
        TEST(a_bool_is_zero_or_one),
        TEST(data_must_fit_the_shape),
        TEST(external_data_is_read_at_its_offset),
        TEST(missing_or_short_external_data_is_named),
        TEST(external_data_never_comes_from_outside_the_folder),
        TEST(the_links_of_a_hub_cache_are_followed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
