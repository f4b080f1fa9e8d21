/* Small IRs written here. tests/conformance compares real ones with OpenVINO. */
#include "core/formats/model.h"
#include "core/passes/passes.h"
#include "tests/support/by_hand.h"
#include "tests/support/running.h"

typedef struct net {
    const char *layers, *edges;
    int count;
    LIST(char) weights;
} net;

#define NEW_NET ((net){.layers = "", .edges = ""})
#define LAYER(n, type, data, ...)                                                                  \
    add_layer(n, type, data, (int[]){__VA_ARGS__}, COUNT_OF(((int[]){__VA_ARGS__})))
#define CONSTANT(n, type, name, shape, ...)                                                        \
    add_constant(n, name, shape, (type[]){__VA_ARGS__}, sizeof((type[]){__VA_ARGS__}))
#define FLOATS(n, shape, ...) CONSTANT(n, float, "f32", shape, __VA_ARGS__)
#define INTS(n, shape, ...) CONSTANT(n, int32_t, "i32", shape, __VA_ARGS__)

/* Each layer is listed before those that it reads. */
static int add_layer(net *n, const char *type, const char *data, const int *inputs, size_t count)
{
    const char *ports = "";
    for (size_t i = 0; i < count; i++) {
        ports = arena_printf(test_arena, "%s<port id='%zu'/>", ports, i);
        n->edges = arena_printf(
            test_arena, "%s<edge from-layer='%d' from-port='9' to-layer='%d' to-port='%zu'/>\n",
            n->edges, inputs[i], n->count, i);
    }
    const char *output = strcmp(type, "Result") ? "<port id='9' names='7,x\\,y'/>" : "";
    n->layers = arena_printf(test_arena,
                             "<layer id='%d' name='layer %d' type='%s' version='opset1'><data %s/>"
                             "<input>%s</input><output>%s</output></layer>\n%s",
                             n->count, n->count, type, data, ports, output, n->layers);
    return n->count++;
}

static int add_constant(net *n, const char *type, const char *shape, const void *data, size_t size)
{
    const size_t offset = n->weights.count;
    LIST_RESERVE(test_arena, n->weights, offset + size);
    memcpy(n->weights.items + offset, data, size);
    n->weights.count += size;
    return add_layer(n, "Const",
                     arena_printf(test_arena,
                                  "element_type='%s' shape='%s' offset='%zu' size='%zu'", type,
                                  shape, offset, size),
                     NULL, 0);
}

static int add_parameter(net *n, const char *shape)
{
    return add_layer(n, "Parameter",
                     arena_printf(test_arena, "element_type='f32' shape='%s'", shape), NULL, 0);
}

static const char *xml_of(const net *n)
{
    return arena_printf(test_arena, "<net version='11'><layers>%s</layers><edges>%s</edges></net>",
                        n->layers, n->edges);
}

static qrt_status read_text(const char *xml, model *m)
{
    return model_read(test_arena, test_write_text("net.xml", xml), m, &test_error);
}

static qrt_status read_net(net *n, int result, model *m)
{
    LAYER(n, "Result", "", result);
    test_write("net.bin", n->weights.items ? n->weights.items : "", n->weights.count);
    return read_text(xml_of(n), m);
}

static void assert_gives(const graph *g, const tensor *input, const char *expected)
{
    tensor *values = NULL;
    assert_ok(hand_run(g, input, 0, &values));
    assert_tensor(&values[g->outputs.items[0].value->id], expected);
}

/* numpy's x[None, ..., -1, ::-2] of arange(12).reshape(2, 2, 3) */
static void strided_slice_reads_every_mask(void **state)
{
    (void)state;
    net n = NEW_NET;
    const int x = FLOATS(&n, "2, 2.0, 3", 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11);
    const int bounds = INTS(&n, "4", 0, 0, -1, 0), steps = INTS(&n, "4", 1, 1, 1, -2);
    const int y = LAYER(&n, "StridedSlice",
                        "begin_mask='0,0,0,1' end_mask='0,0,0,1' new_axis_mask='1' "
                        "ellipsis_mask='0,1' shrink_axis_mask='0,0,1,0'",
                        x, bounds, bounds, steps);
    model m;
    assert_ok(read_net(&n, y, &m));
    assert_gives(m.graph, NULL, "[1,2,2] 5 3 11 9");
    assert_string_equal(m.graph->outputs.items[0].name, "x,y");
    assert_int_equal(m.files.count, 2);
}

/* Three levels from 0 to 4 become 10, 15 and 20. */
static void fake_quantize_maps_between_any_ranges(void **state)
{
    (void)state;
    net n = NEW_NET;
    const int x = FLOATS(&n, "5", -1, 0.9F, 1.1F, 3.1F, 7), zero = FLOATS(&n, "", 0);
    const int four = FLOATS(&n, "", 4), ten = FLOATS(&n, "", 10), twenty = FLOATS(&n, "", 20);
    model m;
    assert_ok(
        read_net(&n, LAYER(&n, "FakeQuantize", "levels='3'", x, zero, four, ten, twenty), &m));
    assert_gives(m.graph, NULL, "[5] 10 10 15 20 20");
}

static void a_range_that_is_an_input_takes_no_memory_at_load(void **state)
{
    (void)state;
    net n = NEW_NET;
    const int x = add_parameter(&n, "34359738368"), zero = FLOATS(&n, "", 0);
    model m;
    assert_ok(read_net(&n, LAYER(&n, "FakeQuantize", "levels='3'", x, zero, x, zero, zero), &m));
}

/* The input's steps are 0.5, so 1.2 and 500 are seen as 1 and 63.5. */
static int quantized_product(net *n)
{
    const int x = add_parameter(n, "?,2"), low = FLOATS(n, "", -64), high = FLOATS(n, "", 63.5F);
    const int rounded = LAYER(n, "FakeQuantize", "levels='256'", x, low, high, low, high);
    const int codes = CONSTANT(n, uint8_t, "u8", "2, 2", 11, 12, 23, 16);
    const int reals = LAYER(n, "Convert", "destination_type='f32'", codes);
    const int centred = LAYER(n, "Subtract", "", reals, FLOATS(n, "2, 1", 10, 20));
    const int weights = LAYER(n, "Multiply", "", centred, FLOATS(n, "2, 1", 1, 2));
    return LAYER(n, "MatMul", "transpose_b='true'", rounded, weights);
}

static void a_quantized_product_is_one_int8_linear(void **state)
{
    (void)state;
    net n = NEW_NET;
    model m;
    assert_ok(read_net(&n, quantized_product(&n), &m));
    assert_ok(graph_optimize(m.graph, &test_error));
    const node *linear = m.graph->first;
    assert_true(linear == m.graph->last && linear->op == OP_LINEAR &&
                linear->input_quant[LINEAR_X]);
    assert_gives(m.graph, &(tensor){QRT_F32, 2, {1, 2}, (float[]){1.2F, 500}}, "[1,2] 128 -502");
}

static void what_cannot_be_read_is_named(void **state)
{
    (void)state;
    model m;
    net n = NEW_NET;
    const int held = LAYER(&n, "ReadValue", "", add_parameter(&n, "1..8,3"));
    assert_fails(read_net(&n, LAYER(&n, "Assign", "", held), &m), QRT_UNSUPPORTED,
                 "net.xml: unsupported ops: Assign, ReadValue");
    assert_int_equal(dim_fixed(m.graph->inputs.items[0]->shape[0]), -1);
    n = NEW_NET;
    assert_fails(read_net(&n, LAYER(&n, "Abs", "", 0), &m), QRT_INVALID, "cycle");
    n = NEW_NET;
    assert_fails(read_net(&n, CONSTANT(&n, uint8_t, "u4", "2", 1), &m), QRT_UNSUPPORTED, "\"u4\"");
    n = NEW_NET;
    assert_ok(read_net(&n, FLOATS(&n, "2", 1, 2), &m));
    test_write("net.bin", "1234", 4);
    assert_fails(read_text(xml_of(&n), &m), QRT_INVALID, "is it truncated?");
    assert_int_equal(remove(test_path("net.bin")), 0);
    assert_fails(read_text(xml_of(&n), &m), QRT_NOT_FOUND, "net.bin");
    assert_fails(read_text("<net version='7'/>", &m), QRT_UNSUPPORTED, "only 10 and 11");
    assert_fails(read_text("<html/>", &m), QRT_INVALID, "not an OpenVINO model");
    assert_fails(read_text("<net version='11'>\n<layers>", &m), QRT_INVALID,
                 "net.xml:2: the XML is damaged");
}

static void a_changed_character_never_crashes(void **state)
{
    enum { TRIALS = 600 };
    static const char replacements[] = "0123456789-,?' ";
    (void)state;
    net n = NEW_NET;
    model m;
    assert_ok(read_net(&n, quantized_product(&n), &m));
    int refused = 0;
    for (int trial = 0; trial < TRIALS; trial++) {
        char *xml = (char *)xml_of(&n);
        char *digit = strpbrk(xml + test_random((uint32_t)strlen(xml)), "0123456789");
        *(digit ? digit : xml) = replacements[test_random(sizeof replacements - 1)];
        if (read_text(xml, &m) == QRT_OK && graph_optimize(m.graph, &test_error) == QRT_OK)
            continue;
        assert_non_null(strstr(test_error.message, "net.xml"));
        refused++;
    }
    assert_in_range(refused, TRIALS / 4, TRIALS - 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(strided_slice_reads_every_mask),
        TEST(fake_quantize_maps_between_any_ranges),
        TEST(a_range_that_is_an_input_takes_no_memory_at_load),
        TEST(a_quantized_product_is_one_int8_linear),
        TEST(what_cannot_be_read_is_named),
        TEST(a_changed_character_never_crashes),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
