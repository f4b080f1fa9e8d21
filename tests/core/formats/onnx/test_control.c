/* If and Loop: what is decided at load, what is refused, and cancelling. */
#include "tests/core/formats/onnx/proto.h"
#include "tests/core/formats/run.h"

enum { OPSET = 17 };

static bytes branches(bytes then_fields, bytes else_fields)
{
    return JOIN(attribute_proto("then_branch", 5, nested(6, then_fields)),
                attribute_proto("else_branch", 5, nested(6, else_fields)));
}

static bytes flag(const char *name, bool set)
{
    return weight(name, QRT_BOOL, "", raw_data(RAW(uint8_t, set)));
}

/* y is x + 10 if c holds, and otherwise -x. Both branches call their result "r". */
static bytes add_or_negate(void)
{
    const bytes add = JOIN(weight("ten", QRT_F32, "", raw_data(RAW(float, 10))),
                           op("Add", "x ten", "r", NOTHING));
    return op("If", "c", "y",
              branches(JOIN(add, output("r")), JOIN(op("Neg", "x", "r", NOTHING), output("r"))));
}

static void assert_gives(bytes fields, const float *expected, size_t count)
{
    const graph *g = graph_of(OPSET, JOIN(input("x", QRT_F32, "2"), fields, output("y")));
    const named_tensor x = {"x", {QRT_F32, 1, {2}, (float[]){1, 2}}};
    assert_output(run_graph(g, &x, 1), 0, "y", expected, count);
}

static void a_constant_chooses_the_branch(void **state)
{
    (void)state;
    assert_gives(JOIN(flag("c", true), add_or_negate()), FLOATS(11, 12));
    assert_gives(JOIN(flag("c", false), add_or_negate()), FLOATS(-1, -2));
}

static void so_does_arithmetic_on_fixed_shapes(void **state)
{
    (void)state;
    const bytes size =
        JOIN(op("Size", "x", "n", NOTHING), op("Cast", "n", "real", int_attribute("to", QRT_F32)),
             op("Sqrt", "real", "root", NOTHING),
             weight("bound", QRT_F32, "", raw_data(RAW(float, 1.5F))));
    assert_gives(JOIN(size, op("Less", "root bound", "c", NOTHING), add_or_negate()),
                 FLOATS(11, 12));
    assert_gives(JOIN(size, op("Greater", "root bound", "c", NOTHING), add_or_negate()),
                 FLOATS(-1, -2));
}

static void a_branch_reads_outer_values_in_any_order(void **state)
{
    (void)state;
    const bytes inner = op(
        "If", "c", "r", branches(JOIN(op("Mul", "x later", "s", NOTHING), output("s")), NOTHING));
    assert_gives(JOIN(flag("c", true),
                      op("If", "c", "y", branches(JOIN(inner, output("r")), NOTHING)),
                      op("Neg", "x", "later", NOTHING)),
                 FLOATS(-1, -4));
}

static void a_condition_that_varies_is_tested_in_each_run(void **state)
{
    (void)state;
    const graph *g = graph_of(OPSET, JOIN(input("x", QRT_F32, "2"), input("c", QRT_BOOL, ""),
                                          add_or_negate(), output("y")));
    uint8_t holds = 1;
    const named_tensor inputs[] = {{"x", {QRT_F32, 1, {2}, (float[]){1, 2}}},
                                   {"c", {QRT_BOOL, .data = &holds}}};
    qrt_request *request = run_graph(g, inputs, COUNT_OF(inputs));
    assert_output(request, 0, "y", FLOATS(11, 12));
    holds = 0;
    assert_ok(qrt_request_run(request, &test_error));
    assert_output(request, 0, "y", FLOATS(-1, -2));
}

/* y is x, doubled `trips` times. */
static bytes doubling(bytes step)
{
    const bytes body = JOIN(input("i", QRT_I64, ""), input("go", QRT_BOOL, ""),
                            input("a", QRT_F32, "2"), step, output("go"), output("b"));
    return JOIN(input("x", QRT_F32, "2"), input("trips", QRT_I64, ""), flag("yes", true),
                op("Loop", "trips yes x", "y", attribute_proto("body", 5, nested(6, body))),
                output("y"));
}

static void cancel_at_the_thousandth(void *request, const graph *body, const tensor *inputs)
{
    (void)body;
    if (*(const int64_t *)inputs->data == 1000)
        qrt_request_cancel(request);
}

static void an_endless_loop_can_be_cancelled(void **state)
{
    (void)state;
    const graph *g = graph_of(OPSET, doubling(op("Add", "a a", "b", NOTHING)));
    int64_t trips = INT64_MAX;
    const named_tensor inputs[] = {{"x", {QRT_F32, 1, {2}, (float[]){1, 2}}},
                                   {"trips", {QRT_I64, .data = &trips}}};
    qrt_request *request = open_request(g, (session_options){.device = "REFERENCE", .threads = 1});
    request_watch_bodies(request, (body_watcher){request, cancel_at_the_thousandth});
    assert_fails(request_run_with(request, inputs, COUNT_OF(inputs), &test_error), QRT_CANCELLED,
                 "cancelled");
    trips = 3;
    assert_ok(qrt_request_run(request, &test_error));
    assert_output(request, 0, "y", FLOATS(8, 16));
}

static void a_carried_value_keeps_its_type_and_rank(void **state)
{
    (void)state;
    assert_fails(try_graph(OPSET, doubling(op("Cast", "a", "b", int_attribute("to", QRT_I32)))),
                 QRT_INVALID, "Loop \"y\": \"a\" starts as float32, but becomes int32");
    assert_fails(try_graph(OPSET, doubling(op("Flatten", "a", "b", NOTHING))), QRT_UNSUPPORTED,
                 "the rank of \"a\" changes");
}

static qrt_status try_then_branch(bytes fields, model *m)
{
    return read_bytes(
        model_proto(OPSET, JOIN(input("x", QRT_F32, "2"), flag("c", true),
                                op("If", "c", "y", branches(fields, NOTHING)), output("y"))),
        m);
}

static void a_faulty_branch_is_refused(void **state)
{
    (void)state;
    model m;
    assert_fails(try_then_branch(op("Neg", "x", "r", NOTHING), &m), QRT_INVALID, "0 outputs");
    assert_fails(try_then_branch(output("r"), &m), QRT_INVALID, "nothing defines its result \"r\"");
    assert_fails(try_then_branch(JOIN(op("Neg", "y", "r", NOTHING), output("r")), &m), QRT_INVALID,
                 "cycle");
    assert_fails(try_then_branch(JOIN(op("Odd", "x", "r", NOTHING), output("r")), &m),
                 QRT_UNSUPPORTED, "unsupported op: Odd");
    assert_int_equal(m.graph->inputs.count, 1);
}

static void nesting_is_limited(void **state)
{
    (void)state;
    bytes fields = JOIN(op("Neg", "x", "r", NOTHING), output("r"));
    model m;
    for (int depth = 1; depth <= 32; depth++) {
        assert_ok(try_then_branch(fields, &m));
        fields = JOIN(op("If", "c", "r", branches(fields, NOTHING)), output("r"));
    }
    assert_fails(try_then_branch(fields, &m), QRT_UNSUPPORTED, "nested over 32 deep");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_constant_chooses_the_branch),
        TEST(so_does_arithmetic_on_fixed_shapes),
        TEST(a_branch_reads_outer_values_in_any_order),
        TEST(a_condition_that_varies_is_tested_in_each_run),
        TEST(an_endless_loop_can_be_cancelled),
        TEST(a_carried_value_keeps_its_type_and_rank),
        TEST(a_faulty_branch_is_refused),
        TEST(nesting_is_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
