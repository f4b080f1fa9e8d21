#include "core/runtime/devices/host.h"
#include "tests/support/test.h"

#include <time.h>

static void blocks_in_use_together_never_overlap(void **state)
{
    enum { BLOCKS = 60, ALIGNMENT = 64 };
    for (int trial = 0; trial < 100; trial++) {
        qrt_block blocks[BLOCKS];
        for (int i = 0; i < BLOCKS; i++) {
            size_t first = test_random(40);
            blocks[i] =
                (qrt_block){test_random(4) * test_random(500), first, first + test_random(10), 0};
        }
        size_t total = 0;
        assert_ok(plan_blocks(blocks, BLOCKS, ALIGNMENT, &total));
        for (const qrt_block *a = blocks; a < blocks + BLOCKS; a++) {
            assert_true(a->offset % ALIGNMENT == 0 && a->offset + a->bytes <= total);
            for (const qrt_block *b = blocks; b < a; b++)
                assert_true(a->last < b->first || b->last < a->first ||
                            a->offset + a->bytes <= b->offset || b->offset + b->bytes <= a->offset);
        }
    }
}

static void a_chain_needs_two_blocks(void **state)
{
    qrt_block blocks[100];
    for (size_t i = 0; i < COUNT_OF(blocks); i++)
        blocks[i] = (qrt_block){128, i, i + 1, 0};
    size_t total = 0;
    assert_ok(plan_blocks(blocks, COUNT_OF(blocks), 64, &total));
    assert_int_equal(total, 256);
}

static void a_block_takes_the_tightest_gap(void **state)
{
    qrt_block blocks[] = {{512, 0, 1, 0}, {320, 0, 9, 0}, {128, 0, 1, 0},
                          {64, 0, 9, 0},  {100, 2, 9, 0}, {500, 3, 9, 0}};
    size_t total = 0;
    assert_ok(plan_blocks(blocks, COUNT_OF(blocks), 64, &total));
    assert_int_equal(blocks[4].offset, blocks[2].offset);
    assert_int_equal(blocks[5].offset, blocks[0].offset);
    assert_int_equal(total, 1024);
}

/* This takes a tenth of a second, and looking at each live block for each new one a minute. */
static void many_blocks_in_use_at_once_are_no_burden(void **state)
{
    enum { BLOCKS = 200000, MOST_SECONDS = 10 };
    qrt_block *blocks = ARENA_NEW(test_arena, qrt_block, BLOCKS);
    for (size_t i = 0; i < BLOCKS; i++)
        blocks[i] = (qrt_block){64, i, i % 2 ? i : BLOCKS, 0};
    size_t total = 0;
    const clock_t start = clock();
    assert_ok(plan_blocks(blocks, BLOCKS, 64, &total));
    assert_true(clock() - start < MOST_SECONDS * CLOCKS_PER_SEC);
    assert_int_equal(total, 64 * (BLOCKS / 2 + 1));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(blocks_in_use_together_never_overlap), TEST(a_chain_needs_two_blocks),
        TEST(a_block_takes_the_tightest_gap), TEST(many_blocks_in_use_at_once_are_no_burden)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
