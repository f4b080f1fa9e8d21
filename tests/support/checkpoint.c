#include "tests/support/checkpoint.h"

checkpoint checkpoint_begin(void)
{
    return (checkpoint){.header = json_keep(test_arena, json_object()), .random = 1};
}

/* A generator of its own keeps the weights independent of what the test has drawn. */
static float next_signed_unit(checkpoint *c)
{
    c->random = c->random * 1664525U + 1013904223U;
    return (float)(c->random >> 8) / (float)(1U << 23) - 1;
}

void checkpoint_add(checkpoint *c, const char *layer, const char *part, int rows, int columns,
                    float centre, float spread)
{
    const json_int_t begin = (json_int_t)c->elements.count * (json_int_t)sizeof(float);
    for (int i = 0; i < rows * (columns ? columns : 1); i++)
        LIST_PUSH(test_arena, c->elements, centre + spread * next_signed_unit(c));
    const json_int_t end = (json_int_t)c->elements.count * (json_int_t)sizeof(float);
    json_t *shape = columns ? json_pack("[ii]", rows, columns) : json_pack("[i]", rows);
    json_object_set_new(
        c->header, arena_printf(test_arena, "%s.%s", layer, part),
        json_pack("{ss so s[II]}", "dtype", "F32", "shape", shape, "data_offsets", begin, end));
}

FILE *create_file(const char *folder, const char *name)
{
    FILE *stream = fopen(path_join(test_arena, folder, name), "wb");
    assert_non_null(stream);
    return stream;
}

void checkpoint_save(const checkpoint *c, const char *folder)
{
    const uint64_t text_bytes = json_dumpb(c->header, NULL, 0, JSON_COMPACT);
    const int padding = (int)(-text_bytes % sizeof(uint64_t));
    const uint64_t header_bytes = text_bytes + padding;
    FILE *stream = create_file(folder, "model.safetensors");
    fwrite(&header_bytes, sizeof header_bytes, 1, stream);
    json_dumpf(c->header, stream, JSON_COMPACT);
    fprintf(stream, "%*s", padding, "");
    fwrite(c->elements.items, sizeof(float), c->elements.count, stream);
    assert_int_equal(fclose(stream), 0);
}
