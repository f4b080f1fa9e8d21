/* The kernels that do the work of two others at once, against those others. */
#include "tests/plugins/cpu/fenced.h"

static void *random_bytes(size_t count)
{
    uint8_t *bytes = fenced(count);
    for (size_t i = 0; i < count; i++)
        bytes[i] = (uint8_t)test_random(256);
    return bytes;
}

static void check_overlap(const kernel_set *k, size_t done, tile t, epilogue e)
{
    enum { SUMS = 2 * TILE_ROWS * STRIP_COLUMNS };
    const size_t elements = (done + t.rows) * e.sink.width;
    int32_t sums[2][SUMS];
    sink sinks[2];
    for (size_t i = 0; i < SUMS; i++)
        sums[0][i] = sums[1][i] = (int32_t)test_random(201) - 100;
    for (size_t together = 0; together < 2; together++) {
        e.sink.values = fenced(elements * sizeof(float));
        e.sink.quantized = fenced(elements);
        sinks[together] = e.sink;
        t.sums = sums[together] + (t.resume ? done * STRIP_COLUMNS : 0);
        if (together) {
            k->finish_and_multiply(&e, sums[together], 0, done, 0, &t);
        } else {
            k->finish(&e, sums[together], 0, done, 0);
            k->tiles->multiply[TILE_BYTES](&t);
        }
    }
    assert_memory_equal(sums[0], sums[1], sizeof *sums);
    assert_memory_equal(sinks[0].values, sinks[1].values, elements * sizeof(float));
    assert_memory_equal(sinks[0].quantized, sinks[1].quantized, elements);
}

static void an_epilogue_among_products_changes_no_bit(void **state)
{
    static const unary_op activations[] = {UNARY_NONE, UNARY_RELU, UNARY_GELU, UNARY_GELU_ROUGH,
                                           UNARY_TANH};
    static const int32_t offsets[STRIP_COLUMNS] = {7, -7};
    FOR_EACH_SET (k) {
        for (size_t trial = 0; k->finish_and_multiply && trial < 600; trial++) {
            const size_t rows = 1 + test_random(TILE_ROWS), steps = 1 + test_random(50);
            const size_t done = test_random(TILE_ROWS + 1),
                         width = STRIP_COLUMNS - 1 + test_random(4);
            const tile t = {.rows = rows,
                            .columns = STRIP_COLUMNS,
                            .steps = steps,
                            .a = random_bytes(rows * steps * STEP_BYTES),
                            .a_stride = steps * STEP_BYTES,
                            .b = random_bytes(steps * STEP_BYTES * STRIP_COLUMNS),
                            .sums_stride = STRIP_COLUMNS,
                            .resume = test_random(2)};
            const epilogue e = {
                .offsets = offsets,
                .scales = fenced_floats(STRIP_COLUMNS, 0.01F, 0.05F),
                .bias = fenced_floats(STRIP_COLUMNS, -1, 1),
                .row_scales = test_random(2) ? (uint8_t *)fenced_floats(TILE_ROWS, 1, 2) : NULL,
                .row_scale_stride = sizeof(float),
                .activation = activations[trial % COUNT_OF(activations)],
                .residual = test_random(2) ? fenced_floats((done + rows) * width, -1, 1) : NULL,
                .sink = {width,
                         .quantizer = {fenced_floats(STRIP_COLUMNS, -50, 50), 101, false, width}}};
            check_overlap(k, done, t, e);
        }
    }
}

static void a_matrix_is_quantized_as_its_rows_are(void **state)
{
    FOR_EACH_SET (k) {
        for (size_t trial = 0; trial < 40; trial++) {
            const size_t rows = 1 + test_random(20),
                         width = 1 + test_random(trial % 4 ? 100 : 2500);
            const quantizer q = {fenced_floats(width + STRIP_COLUMNS, -9, 9), 101, trial % 3 != 0,
                                 width * k->tiles->quantized_bytes + sizeof(float)};
            const float *x = fenced_floats(rows * width, -9, 9);
            uint8_t *together = fenced(rows * q.stride), *apart = fenced(rows * q.stride);
            k->quantize_matrix(&q, x, rows, width, together);
            for (size_t r = 0; r < rows; r++)
                k->quantize(&q, x + r * width, width, apart + r * q.stride);
            assert_memory_equal(together, apart, rows * q.stride);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_epilogue_among_products_changes_no_bit),
        TEST(a_matrix_is_quantized_as_its_rows_are),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
