/* One graph over a device with its own memory, the CPU and the reference kernels. */
#include "tests/core/runtime/mocks.h"

#define MOCK "[MOCK]\njournal = journal\n" MOCK_FILE

typedef struct sketch {
    builder b;
    value *x, *w;
} sketch;

static sketch start(void)
{
    use_plugins(MOCK);
    builder b = new_builder();
    const dim *shape[] = {dim_symbol(b.graph->dims, "rows"), dim_constant(b.graph->dims, 4)};
    return (sketch){b, graph_add_input(b.graph, "x", QRT_F32, 2, shape),
                    random_constant(b.graph, 2, (int64_t[]){4, 4})};
}

/* Checks every output against REFERENCE's, and returns the first letter of each node's device. */
static const char *run_mixed(const sketch *s, const int64_t *row_counts, size_t runs)
{
    assert_ok(s->b.status);
    const graph *g = s->b.graph;
    qrt_request *plain = open_request(g, (session_options){.device = "REFERENCE"});
    qrt_request *mixed = open_request(g, (session_options){.device = "MOCK", .profile = true});
    for (size_t run = 0; run < runs; run++) {
        named_tensor x = {"x", random_tensor(2, (int64_t[]){row_counts[run], 4})};
        assert_ok(request_run_with(plain, &x, 1, &test_error));
        assert_ok(request_run_with(mixed, &x, 1, &test_error));
        for (size_t i = 0; i < g->outputs.count; i++) {
            tensor expected = output_at(plain, i);
            tensor got = output_at(mixed, i);
            assert_close(&got, &expected, 1e-4, 1e-4);
        }
    }
    const profile_row *rows = NULL;
    size_t count = request_profile(mixed, &rows);
    char *letters = ARENA_NEW(test_arena, char, count + 1);
    for (size_t i = 0; i < count; i++)
        letters[i] = rows[i].device[0];
    return letters;
}

static void tensors_are_copied_only_at_the_boundaries(void **state)
{
    sketch s = start();
    builder *b = &s.b;
    value *stays = BUILD(b, OP_MATMUL, s.x, s.w);
    value *visits = BUILD(b, OP_TANH, BUILD(b, OP_RELU, stays));
    graph_add_output(b->graph, "y", BUILD(b, OP_MATMUL, visits, s.w));
    assert_string_equal(run_mixed(&s, (int64_t[]){3}, 1), "MMCM");
    assert_string_equal(text_of("journal"), "ccbburdurd");
}

static void an_island_with_no_product_is_given_back(void **state)
{
    sketch s = start();
    builder *b = &s.b;
    value *island = BUILD(b, OP_RELU, BUILD(b, OP_TANH, BUILD(b, OP_MATMUL, s.x, s.w)));
    graph_add_output(b->graph, "y", BUILD(b, OP_TANH, island));
    assert_string_equal(run_mixed(&s, (int64_t[]){3}, 1), "MCCC");
}

static void only_a_larger_shape_binds_again(void **state)
{
    sketch s = start();
    graph_add_output(s.b.graph, "y", BUILD(&s.b, OP_MATMUL, s.x, s.w));
    run_mixed(&s, (int64_t[]){5, 2, 0, 5, 6, 1}, 6);
    assert_string_equal(text_of("journal"), "cburdurdrurdburdurd");
}

static void time_in_the_reference_kernels_is_reported_by_op(void **state)
{
    sketch s = start();
    value *y = build_cast(&s.b, BUILD(&s.b, OP_MATMUL, s.x, s.w), QRT_F64);
    for (int i = 0; i < 40; i++)
        y = BUILD(&s.b, OP_SIN, y);
    graph_add_output(s.b.graph, "y", build_cast(&s.b, y, QRT_F32));
    run_mixed(&s, (int64_t[]){5000}, 1);
    assert_true(has_logged("slow reference kernels, for Sin, which the device MOCK lacks"));
}

static void random_graphs_give_the_reference_result(void **state)
{
    enum { VALUES_IN_GRAPH = 12 };
    for (int trial = 0; trial < 100; trial++) {
        sketch s = start();
        builder *b = &s.b;
        value *values[VALUES_IN_GRAPH] = {s.x};
        for (uint32_t i = 1; i < VALUES_IN_GRAPH; i++) {
            static const op_id ops[] = {OP_MATMUL, OP_SUB, OP_RELU, OP_TANH, OP_SIN, OP_IDENTITY};
            op_id op = ops[test_random(COUNT_OF(ops))];
            value *inputs[] = {values[test_random(i)],
                               op == OP_MATMUL ? s.w : values[test_random(i)]};
            values[i] = build(b, op, NULL, inputs, op == OP_MATMUL || op == OP_SUB ? 2 : 1);
        }
        for (int i = 0; i < 4; i++)
            graph_add_output(b->graph, arena_printf(test_arena, "y%d", i),
                             test_random(10) ? values[test_random(VALUES_IN_GRAPH)] : s.w);
        run_mixed(&s, (int64_t[]){3, 7}, 2);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(tensors_are_copied_only_at_the_boundaries),
        TEST(an_island_with_no_product_is_given_back),
        TEST(only_a_larger_shape_binds_again),
        TEST(time_in_the_reference_kernels_is_reported_by_op),
        TEST(random_graphs_give_the_reference_result),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
