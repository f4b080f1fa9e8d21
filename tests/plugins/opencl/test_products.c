/* The FP32 products, which go through CLBlast, and launches too large for Oclgrind. */
#include "tests/plugins/opencl/trial.h"

/* Sums of hundreds of terms, in another order than the reference's. */
#define SUMMED 2e-4

static const device *opencl;

static void linear_applies_its_epilogue_in_either_orientation(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "2,5,21");
    trial_output(&t, BUILD(&t.b, OP_LINEAR, x, trial_constant(&t, QRT_F32, "21,19"), NULL, NULL));
    trial_output(&t,
                 BUILD_WITH(&t.b, OP_LINEAR,
                            ATTRS(ATTR_INT("transposed", 1), ATTR_TEXT("activation", "gelu")), x,
                            trial_constant(&t, QRT_F32, "35,21"), trial_constant(&t, QRT_F32, "35"),
                            trial_input(&t, QRT_F32, "2,5,35")));
    trial_check(&t, opencl, CLOSE);
    assert_string_equal(t.profile[0].kernel, "clblast_sgemm");
    assert_string_equal(t.profile[1].kernel, "clblast_sgemm+epilogue");
}

/* CLBlast multiplies small matrices in place, and pads large ones in a workspace. */
static void a_product_that_needs_a_workspace_gets_one(void **state)
{
    (void)state;
    trial t = trial_begin();
    trial_output(&t, BUILD(&t.b, OP_LINEAR, trial_input(&t, QRT_F32, "901,450"),
                           trial_constant(&t, QRT_F32, "450,500"), NULL, NULL));
    trial_check(&t, opencl, SUMMED);
}

static void matmul_follows_numpy_for_vectors_and_batches(void **state)
{
    (void)state;
    static const char *const shapes[][2] = {{"3,4", "4,5"},       {"4", "4"},
                                            {"2,3,4", "4"},       {"4", "2,4,5"},
                                            {"2,3,4", "4,5"},     {"2,3,2,4", "2,3,4,5"},
                                            {"2,1,2,4", "3,4,5"}, {"2,3,2,4", "2,1,4,5"},
                                            {"2,3,0", "0,5"},     {"2,1,2,1,4", "3,1,4,1"}};
    trial t = trial_begin();
    for (size_t i = 0; i < COUNT_OF(shapes); i++)
        trial_output(&t, BUILD(&t.b, OP_MATMUL, trial_input(&t, QRT_F32, shapes[i][0]),
                               trial_input(&t, QRT_F32, shapes[i][1])));
    trial_check(&t, opencl, CLOSE);
}

static void grids_that_are_folded_cover_each_element_once(void **state)
{
    (void)state;
    trial t = trial_begin();
    value *x = trial_input(&t, QRT_F32, "4099,19");
    value *y = BUILD(&t.b, OP_LINEAR, x, trial_constant(&t, QRT_F32, "19,257"),
                     trial_constant(&t, QRT_F32, "257"), NULL);
    trial_output(&t, BUILD(&t.b, OP_SOFTMAX, BUILD(&t.b, OP_NEG, y)));
    trial_check(&t, opencl, CLOSE);
}

int main(void)
{
    opencl = require_opencl();
    const struct CMUnitTest tests[] = {
        TEST(linear_applies_its_epilogue_in_either_orientation),
        TEST(a_product_that_needs_a_workspace_gets_one),
        TEST(matmul_follows_numpy_for_vectors_and_batches),
        TEST(grids_that_are_folded_cover_each_element_once),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
