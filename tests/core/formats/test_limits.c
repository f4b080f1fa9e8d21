/* The limits that docs/limits.md states for models and arrays. */
#include "core/formats/numpy/npz.h"
#include "core/ops/evaluate.h"
#include "core/passes/passes.h"
#include "tests/core/formats/onnx/proto.h"
#include "tests/support/running.h"
#include "tests/support/sizes.h"

#define NINE_AXES "1,1,1,1,1,1,1,1,1"

enum { OPSET = 17 };

static qrt_status read_path(const char *path)
{
    model m;
    return model_read(test_arena, path, &m, &test_error);
}

/* ---- ONNX ---- */

static void onnx_tensors_have_8_axes_and_2_to_the_36_elements(void **state)
{
    (void)state;
    assert_ok(try_graph(OPSET, JOIN(input("x", QRT_U8, "1 1 1 1 1 1 262144 262144"), output("x"))));
    assert_fails(try_graph(OPSET, JOIN(input("x", QRT_U8, "262145 262144"), output("x"))),
                 QRT_INVALID, "too large");
    const bytes deep = weight("w", QRT_F32, "1 1 1 1 1 1 1 1 1", raw_data(RAW(float, 1)));
    assert_fails(try_graph(OPSET, JOIN(deep, output("w"))), QRT_UNSUPPORTED, "limit of 8");
    const bytes outer = JOIN(input("a", QRT_F32, "262145 1"), input("b", QRT_F32, "262144"),
                             op("Mul", "a b", "y", NOTHING), output("y"));
    assert_fails(try_graph(OPSET, outer), QRT_INVALID, "over 2^36 elements");
}

static void onnx_lists_are_limited(void **state)
{
    (void)state;
    assert_fails(try_graph(OPSET, repeated(nested(1, NOTHING), (1 << 20) + 1)), QRT_UNSUPPORTED,
                 "more than 1048576 nodes");
    const bytes x = JOIN(input("x", QRT_F32, "1 1 4"), output("y"));
    assert_fails(
        try_graph(OPSET, JOIN(x, op("Neg", "x", "y", repeated(int_attribute("a", 1), 65)))),
        QRT_INVALID, "more than 64 attributes");
    assert_fails(try_graph(OPSET, JOIN(x, op("MaxPool", "x", "y",
                                             ints_attribute("kernel_shape", "1048577")))),
                 QRT_INVALID, "1048576");

    bytes file = model_proto(OPSET, x);
    for (int group = 0; group < 65; group++) {
        bytes entries[64];
        for (size_t i = 0; i < COUNT_OF(entries); i++)
            entries[i] = entry(14, arena_printf(test_arena, "%d.%zu", group, i), "");
        file = JOIN(file, join(entries, COUNT_OF(entries)));
    }
    model m;
    assert_fails(read_bytes(file, &m), QRT_UNSUPPORTED, "more than 4096 metadata entries");
}

/* Function 0 is `last`, and each other calls the one before it `calls` times. */
static qrt_status try_functions(int count, size_t calls, bytes last)
{
    const char *name = "F0";
    bytes functions = nested(25, JOIN(text_field(1, name), last));
    for (int i = 1; i < count; i++) {
        const bytes body = repeated(nested(7, text_field(4, name)), calls);
        name = arena_printf(test_arena, "F%d", i);
        functions = JOIN(functions, nested(25, JOIN(text_field(1, name), body)));
    }
    const bytes fields = JOIN(input("x", QRT_F32, "1"), op(name, "", "", NOTHING), output("x"));
    model m;
    return read_bytes(JOIN(model_proto(OPSET, fields), functions), &m);
}

static void onnx_functions_are_limited_in_depth_and_size(void **state)
{
    (void)state;
    assert_ok(try_functions(64, 1, NOTHING));
    assert_fails(try_functions(65, 1, NOTHING), QRT_UNSUPPORTED, "over 64 calls deep");
    const bytes documented = nested(7, nested(6, repeated(TEXT("a"), 1 << 20)));
    assert_fails(try_functions(40, 2, documented), QRT_UNSUPPORTED, "more than 256 MiB");
}

/* ---- Work at load ---- */

static value *ones(builder *b, int64_t rows, int64_t columns)
{
    return BUILD(b, OP_EXPAND, graph_scalar(b->graph, QRT_F32, 1),
                 graph_int64s(b->graph, (int64_t[]){rows, columns}, 2));
}

static void constants_that_keep_doubling_are_left_to_run_time(void **state)
{
    (void)state;
    builder b = new_builder();
    b.graph->allowance = 1 << 20;
    value *v = ones(&b, 1, 4);
    for (int i = 0; i < 34; i++)
        v = BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", 0)), v, v);
    graph_add_output(b.graph, "y", v);
    assert_ok(b.status);
    assert_ok(graph_optimize(b.graph, &test_error));
    assert_in_range(count_ops(b.graph, OP_CONCAT), 18, 22);
}

static void only_an_affordable_product_of_constants_is_folded(void **state)
{
    (void)state;
    for (int64_t side = 64; side <= 1024; side *= 16) {
        builder b = new_builder();
        value *square = ones(&b, side, side);
        graph_add_output(b.graph, "y", BUILD(&b, OP_MATMUL, square, square));
        assert_ok(graph_simplify(b.graph, &test_error));
        assert_int_equal(count_ops(b.graph, OP_MATMUL), side == 1024);
    }
}

static void a_recurrent_layer_costs_its_products(void **state)
{
    (void)state;
    const bytes fields =
        JOIN(input("x", QRT_F32, "100 1 50"), input("w", QRT_F32, "1 200 50"),
             input("r", QRT_F32, "1 200 50"), op("LSTM", "x w r", "y", NOTHING), output("y"));
    const graph *g = graph_of(OPSET, fields);
    double cost = 0;
    FOR_EACH_NODE (n, g)
        cost += node_cost(n, NULL);
    assert_in_range(cost, 100 * 2 * 200 * 50, 2 * 100 * 2 * 200 * 50);
}

static void weights_pay_for_their_own_folding(void **state)
{
    (void)state;
    builder b = new_builder();
    b.graph->allowance = 0;
    value *weights = random_constant(b.graph, 2, (int64_t[]){64, 64});
    graph_add_output(b.graph, "y", BUILD(&b, OP_NEG, BUILD(&b, OP_MUL, weights, weights)));
    graph *copy = graph_clone(test_arena, b.graph);
    assert_true(copy->allowance == b.graph->allowance);
    assert_ok(graph_optimize(copy, &test_error));
    assert_null(copy->first);
}

static void a_condition_that_takes_long_to_decide_is_left_to_run_time(void **state)
{
    (void)state;
    const bytes branch = nested(6, output("sum"));
    const bytes branches =
        JOIN(attribute_proto("then_branch", 5, branch), attribute_proto("else_branch", 5, branch));
    const bytes fields =
        JOIN(weight("size", QRT_I64, "1", raw_data(RAW(int64_t, (int64_t)1 << 35))),
             op("ConstantOfShape", "size", "zeros", text_field(3, "huge")),
             op("ReduceSum", "zeros", "sum", NOTHING),
             op("Cast", "sum", "c", int_attribute("to", QRT_BOOL)), op("If", "c", "y", branches),
             output("y"));
    assert_int_equal(graph_of(OPSET, fields)->last->op, OP_IF);
}

/* ---- OpenVINO ---- */

static qrt_status try_layers(bytes layers)
{
    const bytes xml = JOIN(TEXT("<net version='11'><layers>"), layers, TEXT("</layers></net>"));
    return read_path(test_write("net.xml", xml.data, xml.size));
}

static qrt_status try_parameter(const char *data)
{
    const char *layer = arena_printf(test_arena,
                                     "<layer name='x' type='Parameter'><data element_type='u8' %s/>"
                                     "<output><port/></output></layer>",
                                     data);
    return try_layers(TEXT(layer));
}

static void ir_is_limited(void **state)
{
    (void)state;
    assert_fails(try_parameter("shape='" NINE_AXES "'"), QRT_UNSUPPORTED, "over 8 axes");
    assert_fails(try_parameter("shape='262145,262144'"), QRT_UNSUPPORTED, "over 2^36 elements");
    const char *attributes = "";
    for (int i = 0; i < 64; i++)
        attributes = arena_printf(test_arena, "%s a%d=''", attributes, i);
    assert_fails(try_parameter(attributes), QRT_INVALID, "more than 64 attributes");
    assert_fails(try_layers(repeated(TEXT("<a>"), 255)), QRT_INVALID, "more than 256 deep");
    assert_fails(try_layers(repeated(TEXT("<layer/>"), (1 << 20) + 1)), QRT_UNSUPPORTED,
                 "more than 1048576 layers");
    assert_fails(read_path(sparse_file("net.xml", NOTHING, (1 << 30) + 1)), QRT_UNSUPPORTED,
                 "larger than 1 GiB");
}

/* ---- Checkpoints ---- */

static void checkpoints_are_limited(void **state)
{
    (void)state;
    const char *folder = test_path(".");
    test_write("model.safetensors", "\2\0\0\0\0\0\0\0{}", 10);
    test_write_text("config.json",
                    "{\"model_type\": \"t5\", \"relative_attention_max_distance\": 65537}");
    assert_fails(read_path(folder), QRT_UNSUPPORTED, "at most 65536");
    sparse_file("model.safetensors", JOIN(RAW(uint64_t, 100000001), TEXT("{")), 1 << 27);
    assert_fails(read_path(folder), QRT_INVALID, "limit of 100 MB");
    const bytes deep = repeated(TEXT("["), 2049);
    test_write("config.json", deep.data, deep.size);
    assert_fails(read_path(folder), QRT_INVALID, "maximum parsing depth");
    sparse_file("config.json", NOTHING, (256 << 20) + 1);
    assert_fails(read_path(folder), QRT_UNSUPPORTED, "limit of 256 MiB");
}

/* ---- Arrays ---- */

static qrt_status try_array_of(const char *shape)
{
    const char *header =
        arena_printf(test_arena, "{'descr': '|u1', 'fortran_order': False, 'shape': (%s)}", shape);
    const bytes file =
        JOIN(TEXT("\x93NUMPY"), RAW(uint8_t, 1, 0, (uint8_t)strlen(header), 0), TEXT(header));
    tensor t;
    return npy_parse(test_arena, (uint8_t *)file.data, file.size, &t, &test_error);
}

/* A zip file's directory alone, in which each entry claims `size` bytes. */
static qrt_status try_directory(uint32_t count, uint32_t size)
{
    const bytes item = JOIN(RAW(uint32_t, 0x02014B50, 0, 0, 0, 0, 0, size, 1),
                            RAW(uint16_t, 0, 0, 0, 0, 0, 0, 0), TEXT("a"));
    const uint64_t length = count * item.size;
    const bytes file =
        JOIN(repeated(item, count), RAW(uint32_t, 0x06064B50, 44, 0, 0, 0, 0),
             RAW(uint64_t, count, count, length, 0),
             RAW(uint32_t, 0x07064B50, 0, (uint32_t)length, 0, 1),
             RAW(uint32_t, 0x06054B50, 0, UINT32_MAX, UINT32_MAX, UINT32_MAX), RAW(uint16_t, 0));
    named_tensor *arrays;
    size_t found;
    return npz_read(test_arena, test_write("a.npz", file.data, file.size), &arrays, &found,
                    &test_error);
}

static void arrays_are_limited(void **state)
{
    (void)state;
    assert_fails(try_array_of(NINE_AXES), QRT_UNSUPPORTED, "limit of 8");
    assert_fails(try_array_of("262145,262144"), QRT_INVALID, "too large");
    assert_fails(try_directory(65537, 0), QRT_UNSUPPORTED, "more than 65536 arrays");
    assert_fails(try_directory(9, 1U << 31), QRT_UNSUPPORTED, "limit of 16 GiB");
    assert_fails(try_directory(8, 1U << 31), QRT_INVALID, "claims more data");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(onnx_tensors_have_8_axes_and_2_to_the_36_elements),
        TEST(onnx_lists_are_limited),
        TEST(onnx_functions_are_limited_in_depth_and_size),
        TEST(constants_that_keep_doubling_are_left_to_run_time),
        TEST(only_an_affordable_product_of_constants_is_folded),
        TEST(a_recurrent_layer_costs_its_products),
        TEST(weights_pay_for_their_own_folding),
        TEST(a_condition_that_takes_long_to_decide_is_left_to_run_time),
        TEST(ir_is_limited),
        TEST(checkpoints_are_limited),
        TEST(arrays_are_limited),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
