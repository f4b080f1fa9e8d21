/* gather_moved_rows, against the same graph run as it is written. */
#include "core/passes/passes.h"
#include "tests/support/running.h"

enum { RANK = 4, WIDTH = 32 };

static value *one_int(builder *b, int64_t number)
{
    return graph_int64s(b->graph, &number, 1);
}

static value *slice(builder *b, value *x, int axis, int64_t start, int64_t end, int64_t step)
{
    return BUILD(b, OP_SLICE, x, one_int(b, start), one_int(b, end), one_int(b, axis),
                 one_int(b, step));
}

/* One in a few of these mixes up the elements of rows, or brings in other numbers. */
static value *random_move(builder *b, value *x)
{
    const int axis = 1 + (int)test_random(test_random(6) ? RANK - 2 : RANK - 1);
    switch (test_random(6)) {
    case 0:
        return BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", axis)),
                          slice(b, x, axis, 1, INT64_MAX, 1), slice(b, x, axis, 0, 1, 1));
    case 1: {
        const char *mode = test_random(3) ? "constant" : "edge";
        int64_t amounts[2 * RANK] = {0};
        amounts[axis + RANK * test_random(2)] = 1;
        return BUILD_WITH(b, OP_PAD, ATTRS(ATTR_TEXT("mode", mode)), x,
                          graph_int64s(b->graph, amounts, 2 * RANK),
                          graph_scalar(b->graph, QRT_F32, test_random(4) == 0));
    }
    case 2:
        return build_transpose(b, x,
                               test_random(6) ? (int64_t[]){0, 2, 1, 3} : (int64_t[]){0, 1, 3, 2});
    case 3:
        return slice(b, x, axis, -1, INT64_MIN, -1);
    case 4:
        return BUILD_WITH(b, OP_CONCAT, ATTRS(ATTR_INT("axis", -1)), x,
                          test_random(4) ? x : BUILD(b, OP_NEG, x));
    default:
        return build_reshape(
            b, x, (const dim *[]){x->shape[0], x->shape[2], x->shape[1], x->shape[3]}, RANK);
    }
}

static qrt_request *run(const graph *g, named_tensor x, session_options options)
{
    options.threads = 1;
    qrt_request *request = open_request(g, options);
    assert_ok(request_run_with(request, &x, 1, &test_error));
    return request;
}

static void chains_of_copies_keep_their_answer(void **state)
{
    int gathered = 0;
    for (int trial = 0; trial < 200; trial++) {
        builder b = new_builder();
        graph *g = b.graph;
        const dim *shape[] = {dim_symbol(g->dims, "batch"),
                              trial % 2 ? dim_symbol(g->dims, "height") : dim_constant(g->dims, 3),
                              dim_constant(g->dims, 4), dim_constant(g->dims, WIDTH)};
        value *y = graph_add_input(g, "x", QRT_F32, RANK, shape);
        for (uint32_t moves = 1 + test_random(5); moves; moves--) {
            y = random_move(&b, y);
            if (moves == 1 || test_random(5) == 0)
                graph_add_output(g, arena_printf(test_arena, "y%u", moves), y);
        }
        assert_ok(b.status);
        const named_tensor x = {"x", random_tensor(RANK, (int64_t[]){test_random(3), 3, 4, WIDTH})};
        qrt_request *plain = run(g, x, (session_options){.device = "REFERENCE", .verbatim = true});
        qrt_request *fast = run(g, x, (session_options){.device = "CPU"});
        for (size_t i = 0; i < g->outputs.count; i++) {
            const tensor expected = output_at(plain, i), got = output_at(fast, i);
            assert_close(&got, &expected, 0, 0);
        }
        assert_ok(gather_moved_rows(g, &test_error));
        gathered += count_ops(g, OP_GATHER_ROWS) > 0;
    }
    assert_true(gathered > 80);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(chains_of_copies_keep_their_answer)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
