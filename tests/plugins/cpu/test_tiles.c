#include "tests/plugins/cpu/fenced.h"

extern const tile_set emulated_avx2, emulated_avx_vnni, emulated_avx512, emulated_avx512_vnni;

typedef struct operands {
    tile_kind kind;
    size_t rows, columns, steps;
    int32_t a_low, a_high, b_low, b_high;
} operands;

static int32_t *draw(size_t count, int32_t low, int32_t high)
{
    int32_t *x = ARENA_NEW(test_arena, int32_t, count);
    for (size_t i = 0; i < count; i++)
        x[i] = low + (int32_t)test_random((uint32_t)(high - low + 1));
    return x;
}

/* Elements of four bytes are floats. */
static void put(void *to, size_t bytes, size_t index, int32_t number)
{
    if (bytes == sizeof(float))
        ((float *)to)[index] = (float)number;
    else if (bytes == sizeof(int16_t))
        ((int16_t *)to)[index] = (int16_t)number;
    else
        ((uint8_t *)to)[index] = (uint8_t)number;
}

static void *pack_panels(const tile_set *set, const operands *o, const int32_t *b, size_t group,
                         size_t bytes)
{
    void *packed = fenced(o->steps * group * o->columns * bytes);
    size_t index = 0;
    for (size_t panel = 0; panel < o->columns; panel += set->panel_columns)
        for (size_t step = 0; step < o->steps; step++)
            for (size_t c = panel; c < smaller(panel + set->panel_columns, o->columns); c++)
                for (size_t k = step * group; k < (step + 1) * group; k++)
                    put(packed, bytes, index++, b[k * o->columns + c]);
    return packed;
}

/* Multiplies once from zero, or twice with the second resuming, and compares with plain sums. */
static void check_tile(const tile_set *set, operands o, int passes)
{
    const size_t a_bytes = o.kind == TILE_BYTES   ? set->quantized_bytes
                           : o.kind == TILE_INT16 ? 2
                                                  : 4;
    const bool floats = o.kind == TILE_FLOATS || o.kind == TILE_WIDENED;
    const size_t b_bytes = o.kind == TILE_BYTES || o.kind == TILE_WIDENED ? 1 : a_bytes;
    const size_t group = STEP_BYTES / a_bytes, depth = o.steps * group, stride = o.columns + 1;
    const int32_t offset = o.kind == TILE_BYTES ? set->quantized_offset : 0;
    const int32_t *a = draw(o.rows * depth, o.a_low, o.a_high);
    const int32_t *b = draw(depth * o.columns, o.b_low, o.b_high);
    void *rows = fenced(o.rows * depth * a_bytes);
    for (size_t i = 0; i < o.rows * depth; i++)
        put(rows, a_bytes, i, a[i]);
    tile t = {.rows = o.rows,
              .columns = o.columns,
              .steps = o.steps,
              .a = rows,
              .a_stride = depth * a_bytes,
              .b = pack_panels(set, &o, b, group, b_bytes),
              .sums = fenced(o.rows * stride * sizeof(int32_t)),
              .sums_stride = stride};
    for (int pass = 0; pass < passes; pass++, t.resume = true)
        set->multiply[o.kind](&t);

    for (size_t r = 0; r < o.rows; r++) {
        const int32_t *whole = (const int32_t *)t.sums + r * stride;
        const float *real = (const float *)t.sums + r * stride;
        for (size_t c = 0; c < o.columns; c++) {
            int64_t sum = 0;
            for (size_t k = 0; k < depth; k++)
                sum += (int64_t)(a[r * depth + k] - offset) * b[k * o.columns + c];
            assert_int_equal(floats ? (int64_t)real[c] : whole[c], sum * passes);
        }
        assert_int_equal(whole[o.columns], GUARD_BYTE * 0x01010101);
    }
}

static void for_each_tile_set(void (*check)(const tile_set *set))
{
    FOR_EACH_SET (k)
        check(k->tiles);
#ifdef __x86_64__
    check(&emulated_avx2);
    check(&emulated_avx_vnni);
    check(&emulated_avx512);
    check(&emulated_avx512_vnni);
#endif
}

static void sweep_shapes(const tile_set *set, operands o)
{
    static const size_t step_counts[] = {1, 2, 3, 4, 5, 19};
    for (o.rows = 1; o.rows <= TILE_ROWS; o.rows++) {
        for (size_t i = 0; i < sizeof step_counts / sizeof *step_counts; i++) {
            for (size_t multiples = 1; multiples <= 3; multiples++) {
                o.steps = step_counts[i];
                o.columns = multiples * set->column_multiple;
                check_tile(set, o, 1 + (int)test_random(2));
            }
        }
    }
}

static void sweep_bytes(const tile_set *set)
{
    sweep_shapes(set, (operands){TILE_BYTES, .a_high = 255, .b_low = -128, .b_high = 127});
}

static void byte_tiles_of_every_shape_equal_a_plain_sum(void **state)
{
    (void)state;
    for_each_tile_set(sweep_bytes);
}

static void sweep_int16(const tile_set *set)
{
    sweep_shapes(set, (operands){TILE_INT16, .a_low = -8192, 8192, -2047, 2047});
}

static void word_tiles_of_every_shape_equal_a_plain_sum(void **state)
{
    (void)state;
    for_each_tile_set(sweep_int16);
}

/* Small whole numbers, whose float sums are exact. */
static void sweep_floats(const tile_set *set)
{
    sweep_shapes(set, (operands){TILE_FLOATS, .a_low = -100, 100, -100, 100});
    sweep_shapes(set, (operands){TILE_WIDENED, .a_low = -100, 100, -128, 127});
}

static void float_tiles_of_every_shape_equal_a_plain_sum(void **state)
{
    (void)state;
    for_each_tile_set(sweep_floats);
}

static void try_extremes(const tile_set *set)
{
    const size_t deepest = 65792 * set->quantized_bytes / STEP_BYTES;
    for (int32_t w = -128; w <= 127; w += 255) {
        for (size_t rows = 1; rows <= TILE_ROWS; rows++)
            check_tile(set, (operands){TILE_BYTES, rows, STRIP_COLUMNS, 33, 255, 255, w, w}, 1);
        for (int32_t q = 0; q <= 255; q += 255)
            check_tile(set, (operands){TILE_BYTES, 1, set->column_multiple, deepest, q, q, w, w},
                       1);
    }
}

static void the_largest_products_do_not_saturate(void **state)
{
    (void)state;
    for_each_tile_set(try_extremes);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(byte_tiles_of_every_shape_equal_a_plain_sum),
        TEST(word_tiles_of_every_shape_equal_a_plain_sum),
        TEST(float_tiles_of_every_shape_equal_a_plain_sum),
        TEST(the_largest_products_do_not_saturate),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
