#include "core/base/file.h"
#include "tests/support/test.h"

#include <bzlib.h>
#include <lzma.h>
#include <zstd.h>

enum { MIB = 1 << 20, LIMIT = 2 * MIB, ROOM = MIB };

/* Each writes one stream of at most ROOM bytes, and returns its size. */
typedef size_t (*packer)(uint8_t *data, size_t size, uint8_t *out);

static size_t pack_bzip2(uint8_t *data, size_t size, uint8_t *out)
{
    unsigned used = ROOM;
    assert_int_equal(
        BZ2_bzBuffToBuffCompress((char *)out, &used, (char *)data, (unsigned)size, 1, 0, 0), BZ_OK);
    return used;
}

static size_t pack_xz(uint8_t *data, size_t size, uint8_t *out)
{
    size_t used = 0;
    assert_int_equal(
        lzma_easy_buffer_encode(0, LZMA_CHECK_CRC32, NULL, data, size, out, &used, ROOM), LZMA_OK);
    return used;
}

static size_t pack_zstd(uint8_t *data, size_t size, uint8_t *out)
{
    return ZSTD_compress(out, ROOM, data, size, 1);
}

static const packer packers[] = {pack_bzip2, pack_xz, pack_zstd};

static uint8_t *runs_of_bytes(size_t size)
{
    uint8_t *data = ARENA_NEW(test_arena, uint8_t, size);
    for (size_t i = 0; i < size; i++)
        data[i] = (uint8_t)(1 + i / 200 % 251);
    return data;
}

static qrt_status read_packed(const uint8_t *packed, size_t size, bytes *content)
{
    test_write("packed", packed, size);
    return file_read(test_arena, test_path("packed"), LIMIT, content, &test_error);
}

static void joined_streams_are_unpacked_whole_within_the_limit(void **state)
{
    (void)state;
    uint8_t *data = runs_of_bytes(LIMIT + 1), *packed = ARENA_NEW(test_arena, uint8_t, 2 * ROOM);
    const size_t first = 100, sizes[] = {first + 1, MIB, LIMIT, LIMIT + 1};
    for (size_t p = 0; p < COUNT_OF(packers); p++) {
        for (size_t i = 0; i < COUNT_OF(sizes); i++) {
            size_t size = packers[p](data, first, packed);
            size += packers[p](data + first, sizes[i] - first, packed + size);
            bytes content;
            const qrt_status status = read_packed(packed, size, &content);
            if (sizes[i] > LIMIT) {
                assert_fails(status, QRT_UNSUPPORTED, "limit of 2 MiB");
                continue;
            }
            assert_ok(status);
            assert_int_equal(content.size, sizes[i]);
            assert_memory_equal(content.data, data, sizes[i]);
            assert_int_equal(content.data[content.size], 0);
        }
    }
}

static void cut_or_damaged_data_is_refused(void **state)
{
    (void)state;
    enum { SIZE = 5000, LONGEST_MARK = 10, JUNK = 16 };
    uint8_t *data = runs_of_bytes(SIZE), *packed = ARENA_NEW(test_arena, uint8_t, ROOM + JUNK);
    for (size_t p = 0; p < COUNT_OF(packers); p++) {
        const size_t size = packers[p](data, SIZE, packed);
        bytes content;
        for (size_t kept = LONGEST_MARK; kept < size; kept++)
            assert_fails(read_packed(packed, kept, &content), QRT_INVALID, "cut short");
        memset(packed + size, 'x', JUNK);
        assert_fails(read_packed(packed, size + JUNK, &content), QRT_INVALID, "damaged");
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(joined_streams_are_unpacked_whole_within_the_limit),
        TEST(cut_or_damaged_data_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
