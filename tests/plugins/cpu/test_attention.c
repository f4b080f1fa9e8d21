#include "tests/plugins/cpu/fenced.h"

#include <float.h>
#include <stdlib.h>

#define FLOAT_TOLERANCE 3e-6
#define RELAXED_TOLERANCE 2e-3 /* a quarter of an INT8 step of values in -1..1 */

static attention_head random_head(size_t queries, size_t keys, size_t depth, size_t value_depth)
{
    uint32_t *rows = fenced(keys * sizeof *rows);
    for (uint32_t i = 0; i < keys; i++)
        rows[i] = i;
    return (attention_head){.queries = queries,
                            .keys = keys,
                            .depth = depth,
                            .value_depth = value_depth,
                            .scale = 1 / sqrtf((float)depth),
                            .q = fenced_floats(queries * depth, -2, 2),
                            .k = fenced_floats(keys * depth, -2, 2),
                            .v = fenced_floats(keys * value_depth, -1, 1),
                            .qk_stride = depth,
                            .v_stride = value_depth,
                            .key_rows = rows,
                            .sink.width = value_depth};
}

static const float *attend(const kernel_set *k, attention_head h)
{
    h.sink.values = fenced(h.queries * h.value_depth * sizeof(float));
    k->attend(&h, fenced(k->attention_bytes(h.keys, h.depth, h.value_depth)));
    return h.sink.values;
}

static void check_query(const attention_head *h, size_t query, const float *got, double tolerance)
{
    double *scores = ARENA_NEW(test_arena, double, h->keys), top = -INFINITY, exp_sum = 0;
    for (size_t j = 0; j < h->keys; j++) {
        double product = 0;
        for (size_t d = 0; d < h->depth; d++)
            product += (double)h->q[query * h->depth + d] * h->k[j * h->depth + d];
        scores[j] = product * h->scale + (h->key_bias ? h->key_bias[j] : 0);
        scores[j] += h->bias ? h->bias[query * h->bias_stride + j] : 0;
        top = fmax(top, scores[j]);
    }
    for (size_t j = 0; j < h->keys; j++) {
        scores[j] = exp(scores[j] - top);
        exp_sum += scores[j];
    }
    for (size_t d = 0; d < h->value_depth; d++) {
        double sum = 0;
        for (size_t j = 0; j < h->keys; j++)
            sum += scores[j] * h->v[j * h->value_depth + d];
        assert_near(got[d], sum / exp_sum, tolerance);
    }
}

static void check_head(attention_head h)
{
    FOR_EACH_SET (k) {
        for (int relaxed = 0; relaxed <= 1; relaxed++) {
            h.relaxed = relaxed;
            const float *y = attend(k, h);
            for (size_t query = 0; query < h.queries; query++)
                check_query(&h, query, y + query * h.value_depth,
                            relaxed ? RELAXED_TOLERANCE : FLOAT_TOLERANCE);
        }
    }
}

static void heads_of_every_size_follow_the_formula(void **state)
{
    (void)state;
    for (size_t keys = 1; keys <= 100; keys++)
        check_head(random_head(1 + keys % 14, keys, 1 + test_random(70), 1 + test_random(100)));
    check_head(random_head(7, 257, 32, 32));
    check_head(random_head(13, 600, 64, 64));
}

static bool is_large(size_t query)
{
    return query % 5 > 2;
}

/* Long sequences have 8-bit scores, except for the queries that those would serve badly. */
static attention_head long_head(size_t keys, size_t depth)
{
    attention_head h = random_head(17, keys, depth, 16);
    float *q = (float *)h.q, *k = (float *)h.k;
    for (size_t i = 0; i < h.keys; i++)
        k[i * depth] += 3;
    for (size_t i = 0; i < h.queries * depth; i++)
        q[i] *= is_large(i / depth) ? 40 : 1;
    return h;
}

static void long_sequences_keep_their_accuracy(void **state)
{
    (void)state;
    static const size_t depths[] = {5, 32, 64, 70, 128};
    for (size_t i = 0; i < COUNT_OF(depths); i++) {
        attention_head h = long_head(513 + test_random(300), depths[i]);
        h.scale *= i % 2 ? -1 : 1;
        h.key_bias = i > 2 ? fenced_floats(h.keys, -1, 1) : NULL;
        h.relaxed = true;
        FOR_EACH_SET (k) {
            const float *y = attend(k, h);
            for (size_t query = 0; query < h.queries; query++)
                check_query(&h, query, y + query * h.value_depth,
                            RELAXED_TOLERANCE * (is_large(query) ? 12 : 2));
        }
    }
}

static void keys_outside_a_window_have_no_weight(void **state)
{
    (void)state;
    for (size_t value_depth = 32; value_depth <= 96; value_depth += 32) {
        attention_head h = random_head(40, 700 + 100 * test_random(4), 8, value_depth);
        float *bias = fenced_floats(h.queries * h.keys, -1, 1);
        for (size_t i = 0; i < h.queries * h.keys; i++)
            if (labs((long)(i % h.keys) - (long)(i / h.keys * h.keys / h.queries)) > 90)
                bias[i] = -FLT_MAX;
        h.bias = bias;
        h.bias_stride = h.keys;
        h.scale /= 4;
        check_head(h);
    }
}

static void a_negative_scale_favours_the_least_product(void **state)
{
    (void)state;
    attention_head h = random_head(7, 40, 16, 16);
    h.scale = -0.5F;
    check_head(h);
}

static void both_biases_are_added(void **state)
{
    (void)state;
    attention_head h = random_head(9, 37, 8, 8);
    h.bias = fenced_floats(h.queries * h.keys, -3, 3);
    h.bias_stride = h.keys;
    h.key_bias = fenced_floats(h.keys, -1, 1);
    check_head(h);
}

static void the_largest_integer_sums_do_not_overflow(void **state)
{
    (void)state;
    for (size_t depth = 32; depth <= 256; depth *= 2) {
        attention_head h = random_head(2, 700, depth, 4);
        h.q = fenced_floats(h.queries * depth, 1, 1);
        float *keys = fenced_floats(h.keys * depth, 1, 1);
        memset(keys + (h.keys - 1) * depth, 0, depth * sizeof *keys);
        float *values = fenced_floats(h.keys * h.value_depth, 1, 1);
        values[h.keys * h.value_depth - 1] = -1;
        h.k = keys;
        h.v = values;
        check_head(h);
    }
}

static void keys_that_are_all_masked_weigh_the_same(void **state)
{
    (void)state;
    attention_head h = random_head(3, 21, 16, 16);
    h.key_bias = fenced_floats(h.keys, -FLT_MAX, -FLT_MAX);
    check_head(h);
}

static void a_query_does_not_depend_on_the_others(void **state)
{
    (void)state;
    FOR_EACH_SET (k) {
        for (int form = 0; form < 3; form++) {
            attention_head all = form < 2 ? random_head(29, 45, 32, 32) : long_head(530, 32);
            all.relaxed = form > 0;
            const float *together = attend(k, all);
            for (size_t query = 0; query < all.queries; query++) {
                attention_head one = all;
                one.queries = 1;
                one.q += query * all.depth;
                assert_memory_equal(attend(k, one), together + query * all.value_depth,
                                    all.value_depth * sizeof(float));
            }
        }
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(heads_of_every_size_follow_the_formula),
        TEST(long_sequences_keep_their_accuracy),
        TEST(keys_outside_a_window_have_no_weight),
        TEST(a_negative_scale_favours_the_least_product),
        TEST(both_biases_are_added),
        TEST(the_largest_integer_sums_do_not_overflow),
        TEST(keys_that_are_all_masked_weigh_the_same),
        TEST(a_query_does_not_depend_on_the_others),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
