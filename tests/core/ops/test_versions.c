/* Version 1 of an op is closed: a released plugin must meet no attribute that is new to it. */
#include "core/base/file.h"
#include "core/ops/op.h"
#include "tests/support/test.h"

static void qrts_own_ops_have_only_the_attributes_of_the_first_release(void **state)
{
    (void)state;
    bytes file;
    assert_ok(file_load(test_arena, SOURCE_DIR "/tests/released/0.1/include/qrt/plugin.h", &file,
                        &test_error));
    const char *header = arena_text(test_arena, (const char *)file.data, file.size);
    const op_id ops[] = {OP_LINEAR, OP_ATTENTION, OP_TOP_TOKENS};
    for (size_t i = 0; i < COUNT_OF(ops); i++) {
        const op_row *row = op_row_of(ops[i]);
        for (char *rest = arena_printf(test_arena, "%s", row->attributes); rest;) {
            const char *name = strsep(&rest, " ");
            if (!strstr(header, arena_printf(test_arena, "`%s`", name)))
                fail_msg("the attribute %s of %s needs a new version of the op", name, row->name);
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(qrts_own_ops_have_only_the_attributes_of_the_first_release),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
