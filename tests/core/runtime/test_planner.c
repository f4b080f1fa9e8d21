#include "core/runtime/planner.h"
#include "tests/support/test.h"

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

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(blocks_in_use_together_never_overlap),
                                       TEST(a_chain_needs_two_blocks)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
