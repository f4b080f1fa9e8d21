#include "core/base/pool.h"
#include "core/ops/builder.h"
#include "quant/linear/noise.h"
#include "tests/support/test.h"

#include <math.h>

#define TOLERANCE 1e-5

static qrt_team *make_team(void)
{
    qrt_team *team = NULL;
    assert_ok(pool_create(test_arena, 2, NULL, &team, &test_error));
    return team;
}

static int8_matrix round_to_nearest(const matrix *weight, const float *pre_scale, weight_form form)
{
    form.bits = 8;
    return round_weight(test_arena, make_team(), weight,
                        &(weight_rounding){form, 1, .pre_scale = pre_scale});
}

static void weights_round_half_to_even_with_a_scale_for_each_column(void **state)
{
    (void)state;
    const matrix weight = {3, 3, (float[]){127, -254, 0, 2.5F, 7, 0, 3, -1, 0}};
    int8_matrix rounded = round_to_nearest(&weight, (float[]){1, 1, -2}, (weight_form){0});
    assert_memory_equal(rounded.data, ((int8_t[]){127, -127, 0, 2, 4, 0, -2, 0, 0}), 9);
    assert_memory_equal(rounded.scales, ((float[]){1, 2}), 2 * sizeof(float));
    assert_true(isnormal(rounded.scales[2]));
}

static void one_scale_for_a_tensor_follows_its_greatest_weight(void **state)
{
    (void)state;
    const matrix weight = {2, 2, (float[]){10, -254, 5, 7}};
    int8_matrix rounded =
        round_to_nearest(&weight, (float[]){1, 1}, (weight_form){.per_tensor = true});
    assert_memory_equal(rounded.data, ((int8_t[]){5, -127, 2, 4}), 4);
    assert_memory_equal(rounded.scales, ((float[]){2, 2}), 2 * sizeof(float));
}

static void asymmetric_weights_span_each_column_and_zero(void **state)
{
    (void)state;
    const matrix weight = {2, 4, (float[]){-54, 508, 0, -1.5F, 200, 100, 0, 252.5F}};
    int8_matrix rounded =
        round_to_nearest(&weight, (float[]){1, 1}, (weight_form){.asymmetric = true});
    assert_memory_equal(rounded.scales, ((float[]){1, 2}), 2 * sizeof(float));
    assert_memory_equal(rounded.zero_points, ((int32_t[]){-73, -127, -127, -125}),
                        4 * sizeof(int32_t));
    assert_memory_equal(rounded.data, ((int8_t[]){-127, 127, -127, -127, 127, -77, -127, 127}), 8);
}

static void tables_have_a_scale_for_each_row(void **state)
{
    (void)state;
    const matrix table = {3, 2, (float[]){-127, 1.5F, 0, 0, 10, 508}};
    int8_matrix rounded = round_table(test_arena, make_team(), &table);
    assert_memory_equal(rounded.data, ((int8_t[]){-127, 2, 0, 0, 2, 127}), 6);
    assert_float_equal(rounded.scales[0], 1, 0);
    assert_true(isnormal(rounded.scales[1]));
    assert_float_equal(rounded.scales[2], 4, 0);
}

/* The sizes cross the edges of the bands, and make a constant so large that the graph borrows it.
 */
static void unaligned_transposed_weights_land_within_half_a_step(void **state)
{
    (void)state;
    enum { K = 67, N = 301 };
    uint8_t *bytes = ARENA_NEW(test_arena, uint8_t, sizeof(float) * K * N + 1) + 1;
    for (int i = 0; i < K * N; i++)
        element_set_real(bytes, QRT_F32, i, test_uniform(-1, 1));
    float pre_scale[K];
    for (int k = 0; k < K; k++)
        pre_scale[k] = test_uniform(0.1F, 10);
    graph *g = graph_create(test_arena, "test");
    const value *constant = graph_constant(g, "w", &(tensor){QRT_F32, 2, {N, K}, bytes});
    qrt_team *team = make_team();
    matrix weight;
    assert_ok(matrix_read(test_arena, team, constant, true, INFINITY, &weight, &test_error));
    int8_matrix rounded = round_to_nearest(&weight, pre_scale, (weight_form){0});
    for (int k = 0; k < K; k++) {
        for (int n = 0; n < N; n++) {
            double exact = element_real(bytes, QRT_F32, n * K + k) / pre_scale[k];
            assert_true(fabs(exact / rounded.scales[n] - rounded.data[k * N + n]) < 0.5001);
        }
    }
}

static void the_mean_error_matches_a_hand_calculation(void **state)
{
    (void)state;
    /* The inputs 1.1 and 2.1 become 2.2 and 4.2, and round to 2 and 4. */
    statistics *s = statistics_create(test_arena, 1);
    statistics_add_row(s, (float[]){1.1F});
    statistics_add_row(s, (float[]){2.1F});
    const activation_params params = {1, .scale = 1, .zero_point = 1, .pre_scale = (float[]){2}};
    input_means means = input_means_of(test_arena, s, &params);
    const matrix weight = {1, 2, (float[]){5 / 2.0F, -1 / 2.0F}};
    const int8_matrix rounded = {1, 2, (int8_t[]){4, -2}, (float[]){0.5F, 0.25F},
                                 (int32_t[]){0, 0}};
    const double *errors = mean_output_error(test_arena, &means, 1, &weight, &rounded);
    assert_float_equal(errors[0], 1.6 * 5 - 3 * 2, TOLERANCE);
    assert_float_equal(errors[1], -1.6 + 3 * 0.5, TOLERANCE);
}

static void the_noise_estimate_matches_a_hand_calculation(void **state)
{
    (void)state;
    /* The variances are 4 and 16. With steps of 1 and 2 in the weights, their scale is 2. */
    statistics *s = statistics_create(test_arena, 2);
    statistics_add_row(s, (float[]){2, 4});
    statistics_add_row(s, (float[]){-2, -4});
    const layer_weight weight = {{2, 1, (float[]){3, -127}}, (float[]){1}, 1};
    noise_model noise = noise_model_create(test_arena, s, &weight, 1, false);
    const float steps[] = {1, 2};
    assert_float_equal(weight_scale_power(&noise, steps), 4, 0);
    assert_float_equal(rounding_noise(&noise, steps), (9 + 254 * 254 + 4 * (4 + 4)) / 12.0, 1e-2);
}

static void probes_find_a_loud_column_among_many(void **state)
{
    (void)state;
    enum { COLUMNS = 1000, LOUD = 517 };
    float row[COLUMNS];
    float importance[COLUMNS];
    for (size_t n = 0; n < COLUMNS; n++) {
        row[n] = n == LOUD ? 12700 : 127;
        importance[n] = n == LOUD ? 0.5F : 1;
    }
    statistics *s = statistics_create(test_arena, 1);
    statistics_add_row(s, (float[]){1});
    statistics_end_sample(s);
    const layer_weight weight = {{1, COLUMNS, row}, importance, 1};
    noise_model noise = noise_model_create(test_arena, s, &weight, 1, false);
    assert_float_equal(weight_scale_power(&noise, (float[]){1}), COLUMNS - 1 + 50 * 50, 0);
    noise = noise_model_create(test_arena, s, &weight, 1, true);
    assert_float_equal(weight_scale_power(&noise, (float[]){1}), (COLUMNS - 0.75) * 100 * 100, 0);
}

static void importance_follows_a_norm_that_alone_reads_the_output(void **state)
{
    (void)state;
    graph *g = graph_create(test_arena, "test");
    builder b = {.graph = g, .name = "layer", .error = &test_error};
    value *x = graph_add_input(g, "x", QRT_F32, 1, (const dim *[]){dim_constant(g->dims, 4)});
    value *weight = graph_constant(g, "w", &(tensor){QRT_F32, 2, {4, 4}, (float[16]){0}});
    value *scale = graph_constant(g, "scale", &(tensor){QRT_F32, 1, {4}, (float[]){6, -8, 0, 0}});
    value *y = BUILD(&b, OP_LINEAR, x, weight, NULL, NULL);
    value *sum = BUILD(&b, OP_ADD, x, y);
    graph_add_output(g, "normed", BUILD(&b, OP_LAYER_NORM, sum, scale));
    assert_ok(b.status);
    assert_memory_equal(output_importance(test_arena, y->producer),
                        ((float[]){1.2F, 1.6F, 0.05F, 0.05F}), 4 * sizeof(float));
    graph_add_output(g, "sum", sum);
    assert_memory_equal(output_importance(test_arena, y->producer), ((float[]){1, 1, 1, 1}),
                        4 * sizeof(float));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(weights_round_half_to_even_with_a_scale_for_each_column),
        TEST(one_scale_for_a_tensor_follows_its_greatest_weight),
        TEST(asymmetric_weights_span_each_column_and_zero),
        TEST(tables_have_a_scale_for_each_row),
        TEST(unaligned_transposed_weights_land_within_half_a_step),
        TEST(the_mean_error_matches_a_hand_calculation),
        TEST(the_noise_estimate_matches_a_hand_calculation),
        TEST(probes_find_a_loud_column_among_many),
        TEST(importance_follows_a_norm_that_alone_reads_the_output),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
