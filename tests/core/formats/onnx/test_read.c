#include "tests/core/formats/onnx/proto.h"

#define X input("x", QRT_F32, "2")
#define RELU JOIN(X, op("Relu", "x", "y", NOTHING), output("y"))

static void each_dynamic_extent_has_a_symbol_of_its_own(void **state)
{
    (void)state;
    const graph *g = graph_of(17, JOIN(input("a", QRT_I64, "n -1 ? 3"), input("b", QRT_F32, "n"),
                                       output("a"), output("b")));
    const value *a = g->inputs.items[0];
    assert_int_equal(a->type, QRT_I64);
    assert_string_equal(dims_text(a->shape, a->rank).text, "[n,a[1],a[2],3]");
    assert_ptr_not_equal(a->shape[0], g->inputs.items[1]->shape[0]);
}

static void initializers_listed_as_inputs_are_constants(void **state)
{
    (void)state;
    const graph *g = graph_of(9, JOIN(input("w", QRT_F32, "2"), X,
                                      weight("w", QRT_F32, "2", raw_data(RAW(float, 1, 2))),
                                      op("Add", "x w", "y", NOTHING), output("y")));
    assert_int_equal(g->inputs.count, 1);
    assert_string_equal(g->inputs.items[0]->name, "x");
    assert_true(element_real(g->first->inputs[1]->data, QRT_F32, 1) == 2);
}

static void a_long_chain_in_reverse_order_is_sorted(void **state)
{
    (void)state;
    enum { LENGTH = 20000 };
    bytes *nodes = ARENA_NEW(test_arena, bytes, LENGTH);
    for (int i = 0; i < LENGTH; i++)
        nodes[i] = op("Neg", arena_printf(test_arena, "v%d", i + 1),
                      arena_printf(test_arena, "v%d", i), NOTHING);
    const graph *g =
        graph_of(17, JOIN(join(nodes, LENGTH), input("v20000", QRT_F32, "1"), output("v0")));
    const value *previous = g->inputs.items[0];
    FOR_EACH_NODE (n, g) {
        assert_ptr_equal(n->inputs[0], previous);
        previous = n->outputs[0];
    }
    assert_string_equal(previous->name, "v0");
}

static void unsupported_ops_are_listed_at_once(void **state)
{
    (void)state;
    bytes fields =
        JOIN(X, weight("w", 22, "2", NOTHING), input("w", 22, "2"),
             op("RegexFullMatch", "x", "a", NOTHING), op("RegexFullMatch", "a", "b", NOTHING),
             op("Relu", "b", "c", text_field(7, "com.example")),
             op("Relu", "c", "d", text_field(7, "ai.onnx")), op("Linear", "d", "y", NOTHING),
             output("y"));
    model m;
    assert_fails(read_bytes(model_proto(17, fields), &m), QRT_UNSUPPORTED,
                 "model.onnx: unsupported ops: RegexFullMatch, com.example.Relu, Linear");
    assert_int_equal(m.unsupported.count, 3);
    assert_string_equal(m.unsupported.items[1], "com.example.Relu");
    assert_int_equal(m.graph->inputs.count, 1);
    bytes other_domain_alone = nested(8, JOIN(text_field(1, "com.example"), integer_field(2, 1)));
    assert_fails(read_bytes(JOIN(integer_field(1, 8), nested(7, fields), other_domain_alone), &m),
                 QRT_UNSUPPORTED, "com.example.Relu");
}

static void metadata_becomes_properties(void **state)
{
    (void)state;
    model m;
    assert_ok(read_bytes(JOIN(model_proto(17, RELU), entry(14, "licence", "MIT"),
                              entry(14, "qrt.format_version", "1")),
                         &m));
    assert_string_equal(graph_get_property(m.graph, "licence"), "MIT");
}

static void versions_out_of_reach_are_refused(void **state)
{
    (void)state;
    model m;
    assert_fails(read_bytes(JOIN(model_proto(17, RELU), entry(14, "qrt.format_version", "2")), &m),
                 QRT_UNSUPPORTED, "written by a newer qrt");
    assert_null(m.graph);
    assert_ok(try_graph(6, RELU));
    assert_fails(try_graph(6, JOIN(X, op("Add", "x x", "y", NOTHING), output("y"))),
                 QRT_UNSUPPORTED, "opset 6 is too old");
}

static void broken_wiring_is_named(void **state)
{
    (void)state;
    bytes neg = op("Neg", "x", "y", NOTHING);
    assert_fails(try_graph(17, JOIN(X, op("Add", "x b", "a", NOTHING), op("Neg", "a", "b", NOTHING),
                                    output("b"))),
                 QRT_INVALID, "cycle through \"a\"");
    assert_fails(try_graph(17, JOIN(X, neg, neg, output("y"))), QRT_INVALID,
                 "two values are named \"y\"");
    assert_fails(try_graph(17, JOIN(X, X, output("x"))), QRT_INVALID, "two values are named \"x\"");
    assert_fails(try_graph(17, JOIN(RELU, output("y"))), QRT_INVALID, "two outputs are named");
    assert_fails(try_graph(17, JOIN(neg, output("y"))), QRT_INVALID,
                 "reads \"x\", which nothing defines");
    assert_fails(try_graph(17, JOIN(X, output("y"))), QRT_INVALID, "nothing defines the output");
    assert_fails(try_graph(17, JOIN(X, neg)), QRT_INVALID, "no outputs");
}

static void impossible_inputs_are_named(void **state)
{
    (void)state;
    assert_fails(try_graph(17, JOIN(input("x", QRT_F32, "1 1 1 1 1 1 1 1 1"), output("x"))),
                 QRT_UNSUPPORTED, "input \"x\": its rank is above the limit of 8");
    assert_fails(try_graph(17, JOIN(input("x", QRT_F32, "9999999 9999999"), output("x"))),
                 QRT_INVALID, "too large");
    assert_fails(try_graph(17, JOIN(input("x", 8, "1"), output("x"))), QRT_UNSUPPORTED,
                 "element type string");
}

static void an_attribute_of_the_wrong_kind_is_not_taken_for_absent(void **state)
{
    (void)state;
    bytes axis = int_attribute("axis", 0);
    assert_fails(
        try_graph(17, JOIN(X, op("Softmax", "x", "y", float_attribute("axis", 0)), output("y"))),
        QRT_INVALID, "attribute \"axis\" must be an integer");
    assert_fails(try_graph(17, JOIN(X, op("Softmax", "x", "y", JOIN(axis, axis)), output("y"))),
                 QRT_INVALID, "\"axis\" twice");
}

static void a_failed_shape_rule_names_the_file_once(void **state)
{
    (void)state;
    assert_fails(try_graph(17, JOIN(X, input("z", QRT_F32, "3"), op("Add", "x z", "y", NOTHING),
                                    output("y"))),
                 QRT_INVALID, "model.onnx: Add \"y\"");
    assert_null(strstr(strstr(test_error.message, "model.onnx") + 1, "model.onnx"));
}

static void other_files_are_not_taken_for_onnx(void **state)
{
    (void)state;
    const char *const texts[] = {"{\"model_type\": \"bert\"}", "<!DOCTYPE html>\n", "PK\3\4"};
    model m;
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        assert_fails(read_bytes((bytes){(const uint8_t *)texts[i], strlen(texts[i])}, &m),
                     QRT_INVALID, "not an ONNX model");
    assert_fails(try_graph(17, JOIN(RELU, input("\xff", QRT_F32, "1"))), QRT_INVALID, "damaged");
}

static void a_file_cut_anywhere_is_refused(void **state)
{
    (void)state;
    bytes file = model_proto(17, RELU);
    model m;
    for (size_t size = 0; size < file.size; size++)
        assert_fails(read_bytes((bytes){file.data, size}, &m), QRT_INVALID,
                     size > 2 ? "truncated" : "model.onnx");
}

static void any_changed_byte_gives_a_graph_or_an_error_that_names_the_file(void **state)
{
    (void)state;
    bytes file = model_proto(
        11, JOIN(input("x", QRT_F32, "n 2"), weight("w", QRT_F32, "2", raw_data(RAW(float, 1, 2))),
                 op("Add", "x w", "a", NOTHING), op("Softmax", "a", "b", int_attribute("axis", 0)),
                 op("Unsqueeze", "b", "y", ints_attribute("axes", "0 2")), output("y")));
    for (int trial = 0; trial < 1000; trial++) {
        uint8_t *changed = arena_copy(test_arena, file.data, file.size);
        changed[test_random(file.size)] = (uint8_t)test_random(256);
        model m;
        if (read_bytes((bytes){changed, file.size}, &m) == QRT_OK)
            assert_true(m.graph->outputs.count > 0);
        else
            assert_non_null(strstr(test_error.message, "model.onnx: "));
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(each_dynamic_extent_has_a_symbol_of_its_own),
        TEST(initializers_listed_as_inputs_are_constants),
        TEST(a_long_chain_in_reverse_order_is_sorted),
        TEST(unsupported_ops_are_listed_at_once),
        TEST(metadata_becomes_properties),
        TEST(versions_out_of_reach_are_refused),
        TEST(broken_wiring_is_named),
        TEST(impossible_inputs_are_named),
        TEST(an_attribute_of_the_wrong_kind_is_not_taken_for_absent),
        TEST(a_failed_shape_rule_names_the_file_once),
        TEST(other_files_are_not_taken_for_onnx),
        TEST(a_file_cut_anywhere_is_refused),
        TEST(any_changed_byte_gives_a_graph_or_an_error_that_names_the_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
