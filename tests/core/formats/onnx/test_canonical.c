/* Older opsets keep their meaning. The expected values are worked out by hand. */
#include "tests/core/formats/onnx/proto.h"
#include "tests/core/formats/run.h"

#define X input("x", QRT_F32, "1 n 2")

/* Runs nodes that make "y" from x = [[[1, 2], [3, 4]]]. */
static void assert_gives(int opset, bytes nodes, const char *shape, const float *y, size_t count)
{
    named_tensor x = {"x", {QRT_F32, 3, {1, 2, 2}, (float[]){1, 2, 3, 4}}};
    const qrt_request *request = run_graph(graph_of(opset, JOIN(X, nodes, output("y"))), &x, 1);
    assert_output(request, 0, "y", y, count);
    const qrt_tensor *got = qrt_request_output(request, 0);
    assert_string_equal(shape_text(got->shape, got->rank).text, shape);
}

static void axes_attributes_become_inputs(void **state)
{
    (void)state;
    assert_gives(11, op("Unsqueeze", "x", "y", ints_attribute("axes", "-1 0")), "[1,1,2,2,1]",
                 FLOATS(1, 2, 3, 4));
    assert_gives(11, op("Squeeze", "x", "y", ints_attribute("axes", "0")), "[2,2]",
                 FLOATS(1, 2, 3, 4));
    assert_gives(12, op("ReduceSum", "x", "y", ints_attribute("axes", "1")), "[1,1,2]",
                 FLOATS(4, 6));
    assert_gives(17, op("ReduceMean", "x", "y", ints_attribute("axes", "2")), "[1,2,1]",
                 FLOATS(1.5F, 3.5F));
    assert_gives(17, op("ReduceMax", "x", "y", ints_attribute("axes", "")), "[1,1,1]", FLOATS(4));
}

static void bounds_and_sizes_become_inputs(void **state)
{
    (void)state;
    bytes bounds = JOIN(ints_attribute("axes", "2"), ints_attribute("ends", "9"),
                        ints_attribute("starts", "1"));
    assert_gives(9, op("Slice", "x", "y", bounds), "[1,2,1]", FLOATS(2, 4));
    assert_gives(7, op("Clip", "x", "y", float_attribute("max", 2.5F)), "[1,2,2]",
                 FLOATS(1, 2, 2.5F, 2.5F));
    bytes sizes = JOIN(int_attribute("axis", 2), ints_attribute("split", "0 2"));
    assert_gives(11, op("Split", "x", "a y", sizes), "[1,2,2]", FLOATS(1, 2, 3, 4));
    assert_gives(13, op("Split", "x", "y -", int_attribute("axis", 2)), "[1,2,1]", FLOATS(1, 3));
}

static void softmax_below_opset_13_spans_the_trailing_axes(void **state)
{
    (void)state;
    assert_gives(11, op("Softmax", "x", "y", NOTHING), "[1,2,2]",
                 FLOATS(0.032059F, 0.087144F, 0.236883F, 0.643914F));
    assert_gives(13, op("Softmax", "x", "y", int_attribute("axis", 1)), "[1,2,2]",
                 FLOATS(0.119203F, 0.119203F, 0.880797F, 0.880797F));
    const graph *g =
        graph_of(11, JOIN(X, op("Softmax", "x", "y", int_attribute("axis", 2)), output("y")));
    assert_ptr_equal(g->first, g->last);
}

static void constant_nodes_become_constants(void **state)
{
    (void)state;
    bytes pair = tensor_proto("", QRT_F32, "2", raw_data(RAW(float, 10, 20)));
    bytes nodes = JOIN(op("Constant", "", "a", attribute_proto("value", 4, nested(5, pair))),
                       op("Constant", "", "b", float_attribute("value_float", 0.5F)),
                       op("Constant", "", "flat", ints_attribute("value_ints", "-1")),
                       op("Sum", "x a b", "sum", NOTHING), op("Reshape", "sum flat", "y", NOTHING));
    assert_gives(13, nodes, "[4]", FLOATS(11.5F, 22.5F, 13.5F, 24.5F));
}

static void dropout_keeps_everything_unless_it_is_training(void **state)
{
    (void)state;
    assert_gives(7, op("Dropout", "x", "y", float_attribute("ratio", 0.5F)), "[1,2,2]",
                 FLOATS(1, 2, 3, 4));
    bytes off = weight("mode", QRT_BOOL, "", raw_data(RAW(uint8_t, 0)));
    bytes dropout = op("Dropout", "x - mode", "kept y", NOTHING);
    assert_gives(13, JOIN(off, dropout), "[1,2,2]", FLOATS(1, 1, 1, 1));
}

static void cast_like_takes_the_other_operands_type(void **state)
{
    (void)state;
    bytes nodes = JOIN(weight("n", QRT_I8, "", raw_data(RAW(int8_t, -2))),
                       op("CastLike", "n x", "real", NOTHING), op("Mul", "x real", "y", NOTHING));
    assert_gives(15, nodes, "[1,2,2]", FLOATS(-2, -4, -6, -8));
}

static void a_global_average_is_a_mean(void **state)
{
    (void)state;
    assert_gives(13, op("GlobalAveragePool", "x", "y", NOTHING), "[1,2,1]", FLOATS(1.5F, 3.5F));
}

static void layer_normalization_is_accepted_before_its_opset(void **state)
{
    (void)state;
    bytes nodes =
        JOIN(weight("scale", QRT_F32, "2", raw_data(RAW(float, 2, 3))),
             op("LayerNormalization", "x scale -", "y - -", float_attribute("epsilon", 0)));
    assert_gives(11, nodes, "[1,2,2]", FLOATS(-2, 3, -2, 3));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(axes_attributes_become_inputs),
        TEST(bounds_and_sizes_become_inputs),
        TEST(softmax_below_opset_13_spans_the_trailing_axes),
        TEST(constant_nodes_become_constants),
        TEST(dropout_keeps_everything_unless_it_is_training),
        TEST(cast_like_takes_the_other_operands_type),
        TEST(a_global_average_is_a_mean),
        TEST(layer_normalization_is_accepted_before_its_opset),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
