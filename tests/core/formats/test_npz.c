#include "core/formats/numpy/npz.h"
#include "tests/support/test.h"

#include <zip.h>

#define HEADER(descr, fortran, shape)                                                              \
    "{'descr': " descr ", 'fortran_order': " fortran ", 'shape': " shape ", }\n"

/* Writes an archive of one deflated array, "a", and returns its path. */
static const char *write_archive(int version, const char *header, const void *data, size_t size)
{
    size_t header_size = strlen(header);
    size_t start = version == 1 ? 10 : 12;
    uint8_t *npy = ARENA_NEW(test_arena, uint8_t, start + header_size + size + 1);
    memcpy(npy, (uint8_t[]){0x93, 'N', 'U', 'M', 'P', 'Y', version, 0, header_size}, 9);
    memcpy(npy + start, header, header_size + 1);
    memcpy(npy + start + header_size, data, size);
    const char *path = test_path("a.npz");
    zip_t *archive = zip_open(path, ZIP_CREATE | ZIP_TRUNCATE, NULL);
    zip_source_t *source = zip_source_buffer(archive, npy, start + header_size + size, 0);
    assert_int_equal(zip_file_add(archive, "a.npy", source, 0), 0);
    assert_int_equal(zip_close(archive), 0);
    return path;
}

static qrt_status try_read(const char *path)
{
    named_tensor *arrays = NULL;
    size_t count = 0;
    return npz_read(test_arena, path, &arrays, &count, &test_error);
}

static void assert_array(const named_tensor *got, named_tensor expected)
{
    const tensor *t = &got->tensor;
    assert_string_equal(got->name, expected.name);
    assert_int_equal(t->type, expected.tensor.type);
    assert_string_equal(shape_text(t->shape, t->rank).text,
                        shape_text(expected.tensor.shape, expected.tensor.rank).text);
    assert_memory_equal(t->data, expected.tensor.data, tensor_bytes(t));
    assert_int_equal((uintptr_t)t->data % type_bytes(t->type), 0);
}

static void assert_holds(const char *path, tensor expected)
{
    named_tensor *arrays = NULL;
    size_t count = 0;
    assert_ok(npz_read(test_arena, path, &arrays, &count, &test_error));
    assert_int_equal(count, 1);
    assert_array(arrays, (named_tensor){"a", expected});
}

static void every_version_is_read(void **state)
{
    (void)state;
    int64_t numbers[] = {-1, 5000000000};
    for (int version = 1; version <= 3; version++)
        assert_holds(write_archive(version, HEADER("'<i8'", "False", "(2,)"), numbers, 16),
                     (tensor){QRT_I64, 1, {2}, numbers});
}

static void other_layouts_become_row_major_and_native(void **state)
{
    (void)state;
    assert_holds(write_archive(1, HEADER("'|u1'", "True", "(2, 3)"), "\1\4\2\5\3\6", 6),
                 (tensor){QRT_U8, 2, {2, 3}, "\1\2\3\4\5\6"});
    assert_holds(write_archive(1, HEADER("'>f4'", "False", "()"), "\x3f\xc0\0\0", 4),
                 (tensor){QRT_F32, 0, {0}, (float[]){1.5F}});
    assert_holds(write_archive(1, HEADER("'|b1'", "False", "(2L,)"), "\0\7", 2),
                 (tensor){QRT_BOOL, 1, {2}, "\0\1"});
}

static void unreadable_arrays_are_named(void **state)
{
    (void)state;
    assert_fails(try_read(write_archive(1, HEADER("'<U1'", "False", "(1,)"), "a\0\0", 4)),
                 QRT_UNSUPPORTED, "a.npz: array \"a\": has dtype '<U1'");
    assert_fails(try_read(write_archive(1, HEADER("[('x', '<i4')]", "False", "()"), "abcd", 4)),
                 QRT_UNSUPPORTED, "only arrays of bools, integers and floats");
    assert_fails(try_read(write_archive(1, HEADER("'<i4'", "False", "(2,)"), "abcd", 4)),
                 QRT_INVALID, "has 4 bytes of data, but int32 [2] needs 8");
    assert_fails(try_read(write_archive(1, HEADER("'<i4'", "False", "(-1,)"), "abcd", 4)),
                 QRT_INVALID, "shape");
    assert_fails(try_read(write_archive(4, HEADER("'<i4'", "False", "()"), "abcd", 4)),
                 QRT_UNSUPPORTED, "version 4");
}

static void written_arrays_are_read_back(void **state)
{
    (void)state;
    const named_tensor written[] = {
        {"logits:0", {QRT_F32, 2, {1, 3}, (float[]){1, -2, 0.5F}}},
        {"scope/größe", {QRT_I16, 0, {0}, (int16_t[]){-7}}},
        {"empty", {QRT_I64, 2, {0, 4}, ""}},
        {"brain", {QRT_BF16, 1, {1}, (uint16_t[]){0xc000}}},
    };
    assert_ok(npz_write(test_path("b.npz"), written, COUNT_OF(written), &test_error));
    named_tensor *arrays = NULL;
    size_t count = 0;
    assert_ok(npz_read(test_arena, test_path("b.npz"), &arrays, &count, &test_error));
    assert_int_equal(count, COUNT_OF(written));
    for (size_t i = 0; i < 3; i++)
        assert_array(&arrays[i], written[i]);
    assert_array(&arrays[3], (named_tensor){"brain", {QRT_F32, 1, {1}, (float[]){-2}}});
}

static void a_failed_write_leaves_no_file(void **state)
{
    (void)state;
    named_tensor array = {"a", {QRT_U8, 0, {0}, "x"}};
    assert_fails(npz_write(test_path("b.npz"), (named_tensor[]){array, array}, 2, &test_error),
                 QRT_INVALID, "array \"a\"");
    assert_false(file_exists(test_path("b.npz")));
}

static void damage_to_the_archive_is_noticed(void **state)
{
    (void)state;
    named_tensor array = {"a", {QRT_U8, 1, {6}, "needle"}};
    bytes file;
    assert_ok(npz_write(test_path("b.npz"), &array, 1, &test_error));
    assert_ok(file_load(test_arena, test_path("b.npz"), &file, &test_error));
    assert_fails(try_read(test_write("cut.npz", file.data, file.size / 2)), QRT_INVALID,
                 "truncated");
    uint8_t *changed = arena_copy(test_arena, file.data, file.size);
    *(char *)memmem(changed, file.size, "needle", 6) = 'N';
    assert_fails(try_read(test_write("changed.npz", changed, file.size)), QRT_INVALID, "damaged");
    uint8_t *directory = memmem(changed, file.size, "PK\1\2", 4);
    element_set_integer(directory + 24, QRT_U32, 0, 4000000000);
    assert_fails(try_read(test_write("bomb.npz", changed, file.size)), QRT_INVALID,
                 "claims more data");
    assert_fails(try_read(test_path("gone.npz")), QRT_NOT_FOUND, "gone.npz");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_version_is_read),         TEST(other_layouts_become_row_major_and_native),
        TEST(unreadable_arrays_are_named),   TEST(written_arrays_are_read_back),
        TEST(a_failed_write_leaves_no_file), TEST(damage_to_the_archive_is_noticed),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
