/* The limits that docs/limits.md states for data, images, tokenizers and settings. */
#include "core/base/ini_file.h"
#include "tasks/data/dataset.h"
#include "tasks/image/picture.h"
#include "tasks/tokenizer/tokenizer.h"
#include "tests/core/formats/onnx/proto.h"
#include "tests/support/sizes.h"

#include <arpa/inet.h>
#include <sys/stat.h>
#include <zlib.h>

static const char *write_bytes(const char *name, bytes content)
{
    return test_write(name, content.data, content.size);
}

static qrt_status read_data(const char *path)
{
    dataset *data;
    return dataset_read(test_arena, path, &(data_options){0}, &data, &test_error);
}

static void data_files_are_limited(void **state)
{
    (void)state;
    assert_fails(read_data(sparse_file("a.tsv", NOTHING, ((size_t)2 << 30) + 1)), QRT_UNSUPPORTED,
                 "limit of 2048 MiB");
    const bytes wide = JOIN(TEXT("text,label\na,1\n"), repeated(TEXT("a,"), 65536), TEXT("a\n"));
    assert_fails(read_data(write_bytes("a.csv", wide)), QRT_UNSUPPORTED, "more than 65536 columns");
    const bytes deep = JOIN(TEXT("{\"text\": \"a\", \"more\": "), repeated(TEXT("["), 2049));
    assert_fails(read_data(write_bytes("a.jsonl", deep)), QRT_INVALID, "maximum parsing depth");
    assert_fails(read_data(write_bytes("a.idx", RAW(uint8_t, 0, 0, 8, 5))), QRT_UNSUPPORTED,
                 "1 to 4 axes");
}

static void folders_of_images_are_16_deep(void **state)
{
    (void)state;
    const char *name = "images";
    for (int depth = 0; depth <= 16; depth++, name = path_join(test_arena, name, "a"))
        assert_int_equal(mkdir(test_path(name), S_IRWXU), 0);
    assert_fails(read_data(test_path("images")), QRT_UNSUPPORTED, "nested over 16 deep");
}

static bytes png_chunk(const char *kind, bytes content)
{
    const bytes checked = JOIN(TEXT(kind), content);
    return JOIN(RAW(uint32_t, htonl((uint32_t)content.size)), checked,
                RAW(uint32_t, htonl((uint32_t)crc32(0, checked.data, (uInt)checked.size))));
}

/* Grey, with `size` zeros as its data, uncompressed. */
static qrt_status try_png(uint32_t width, uint32_t height, size_t size)
{
    uLongf packed_size = compressBound(size);
    uint8_t *packed = ARENA_NEW(test_arena, uint8_t, packed_size);
    assert_int_equal(compress2(packed, &packed_size, ARENA_NEW(test_arena, uint8_t, size), size,
                               Z_NO_COMPRESSION),
                     Z_OK);
    const bytes header =
        JOIN(RAW(uint32_t, htonl(width), htonl(height)), RAW(uint8_t, 8, 0, 0, 0, 0));
    const bytes file =
        JOIN(TEXT("\x89PNG\r\n\x1A\n"), png_chunk("IHDR", header),
             png_chunk("IDAT", (bytes){packed, packed_size}), png_chunk("IEND", NOTHING));
    picture p;
    return picture_read(test_arena, write_bytes("a.png", file), 1, &p, &test_error);
}

static void a_png_has_little_more_data_than_its_pixels_need(void **state)
{
    (void)state;
    assert_ok(try_png(2047, 2048, 4 << 20));
    assert_ok(try_png(1, 1, 1000));
    assert_fails(try_png(1, 1, 70000), QRT_INVALID, "far more data than its pixels need");
    assert_fails(try_png(16385, 16384, 1), QRT_UNSUPPORTED, "limit of 268435456 pixels");
}

static qrt_status load_tokenizer(void)
{
    tokenizer *t;
    return tokenizer_load(test_arena, model_folder_at(test_arena, test_path(".")), &t, &test_error);
}

static void tokenizers_are_limited(void **state)
{
    (void)state;
    write_bytes("vocab.txt", JOIN(TEXT("[UNK]\n"), repeated(TEXT("a"), 1024)));
    assert_ok(load_tokenizer());
    write_bytes("vocab.txt", JOIN(TEXT("[UNK]\n"), repeated(TEXT("a"), 1025)));
    assert_fails(load_tokenizer(), QRT_UNSUPPORTED, "longer than 1024 bytes");
    sparse_file("vocab.txt", NOTHING, (256 << 20) + 1);
    assert_fails(load_tokenizer(), QRT_UNSUPPORTED, "256 MiB");
    sparse_file("spiece.model", NOTHING, (256 << 20) + 1);
    assert_fails(load_tokenizer(), QRT_UNSUPPORTED, "spiece.model: is over 256 MiB");
    test_write_text("tokenizer_config.json", "{\"extra_ids\": 65537}");
    assert_fails(load_tokenizer(), QRT_UNSUPPORTED, "\"extra_ids\" is over 65536");
}

static void settings_are_limited(void **state)
{
    (void)state;
    setting_list settings = {0};
    assert_fails(settings_read(test_arena, sparse_file("a.ini", NOTHING, (1 << 20) + 1), &settings,
                               &test_error),
                 QRT_UNSUPPORTED, "limit of 1 MiB");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(data_files_are_limited),
        TEST(folders_of_images_are_16_deep),
        TEST(a_png_has_little_more_data_than_its_pixels_need),
        TEST(tokenizers_are_limited),
        TEST(settings_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
