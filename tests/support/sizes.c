#include "tests/support/sizes.h"

#include <unistd.h>

bytes repeated(bytes part, size_t count)
{
    uint8_t *all = ARENA_NEW(test_arena, uint8_t, part.size * count + 1);
    for (size_t i = 0; i < count; i++)
        memcpy(all + i * part.size, part.data, part.size);
    return (bytes){all, part.size * count};
}

const char *sparse_file(const char *name, bytes start, size_t size)
{
    const char *path = test_write(name, start.size ? start.data : (const uint8_t *)"", start.size);
    assert_int_equal(truncate(path, (off_t)size), 0);
    return path;
}
