#include "core/formats/onnx/onnx.h"
#include "core/ops/builder.h"
#include "core/ops/math/quantize.h"
#include "core/passes/layers.h"
#include "core/passes/passes.h"
#include "tests/core/formats/run.h"
#include "tests/support/tiny_model.h"

#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>

enum { WIDTH = 6 };

/* Adds the input x, float32 [1, rows, WIDTH]. */
static value *add_x(const builder *b)
{
    dim_table *dims = b->graph->dims;
    const dim *shape[] = {dim_constant(dims, 1), dim_symbol(dims, "rows"),
                          dim_constant(dims, WIDTH)};
    return graph_add_input(b->graph, "x", QRT_F32, 3, shape);
}

static tensor randomized(tensor t)
{
    t.data = arena_alloc(test_arena, tensor_count(&t), type_bytes(t.type));
    float bound = t.type == QRT_F32 ? 1 : 127;
    for (int64_t i = 0; i < tensor_count(&t); i++)
        element_set_real(t.data, t.type, i, test_uniform(-bound, bound));
    return t;
}

static value *random_weight(const builder *b, tensor form)
{
    tensor content = randomized(form);
    return graph_constant(b->graph, "w", &content);
}

static qrt_quant *per_channel(int axis, int64_t channels)
{
    float *scales = ARENA_NEW(test_arena, float, channels);
    for (int64_t i = 0; i < channels; i++)
        scales[i] = test_uniform(0.001F, 0.01F);
    qrt_quant quant = {sizeof quant, QRT_I8, QRT_PER_CHANNEL, axis, .scales = scales};
    return arena_copy(test_arena, &quant, sizeof quant);
}

static model write_and_read(const graph *g)
{
    model m;
    assert_ok(onnx_write(g, test_path("out.onnx"), &test_error));
    assert_ok(onnx_read(test_arena, test_path("out.onnx"), &m, &test_error));
    return m;
}

static void assert_same_answers(const graph *g, const graph *copy, const named_tensor *inputs,
                                size_t count)
{
    const qrt_request *before = run_graph(g, inputs, count);
    const qrt_request *after = run_graph(copy, inputs, count);
    assert_int_equal(copy->outputs.count, g->outputs.count);
    for (size_t i = 0; i < g->outputs.count; i++) {
        const qrt_tensor *want = qrt_request_output(before, i);
        const qrt_tensor *got = qrt_request_output(after, i);
        int64_t elements = shape_count(want->shape, want->rank);
        float *expected = ARENA_NEW(test_arena, float, elements);
        for (int64_t at = 0; at < elements; at++)
            expected[at] = (float)element_real(want->data, want->type, at);
        assert_output(after, i, want->name, expected, elements);
        assert_int_equal(got->type, want->type);
        assert_string_equal(shape_text(got->shape, got->rank).text,
                            shape_text(want->shape, want->rank).text);
    }
}

/* Returns what was read back, having compared the two on several lengths of x. */
static const graph *round_trip(const builder *b)
{
    assert_ok(b->status);
    const graph *copy = write_and_read(b->graph).graph;
    for (int rows = 1; rows <= 7; rows += 2) {
        named_tensor x = {"x", randomized((tensor){QRT_F32, 3, {1, rows, WIDTH}})};
        assert_same_answers(b->graph, copy, &x, 1);
    }
    return copy;
}

static void add_output(const builder *b, value *v)
{
    graph_add_output(b->graph, arena_printf(test_arena, "y%zu", b->graph->outputs.count), v);
}

/* The answers must hold for the fused graph too. */
static void assert_fuses_again(const builder *b)
{
    graph *copy = write_and_read(b->graph).graph;
    assert_ok(graph_optimize(copy, &test_error));
    FOR_EACH_NODE (n, copy)
        assert_int_equal(count_ops(copy, n->op), count_ops(b->graph, n->op));
    named_tensor x = {"x", randomized((tensor){QRT_F32, 3, {1, 3, WIDTH}})};
    assert_same_answers(b->graph, copy, &x, 1);
}

static void a_linear_keeps_its_epilogue(void **state)
{
    (void)state;
    const char *const activations[] = {"none", "relu", "gelu", "gelu_tanh", "tanh", "silu"};
    builder b = new_builder();
    value *x = add_x(&b);
    for (size_t i = 0; i < COUNT_OF(activations); i++) {
        value *weight = random_weight(&b, (tensor){QRT_F32, 2, {WIDTH, WIDTH}});
        value *bias = i % 3 ? random_weight(&b, (tensor){QRT_F32, 1, {WIDTH}}) : NULL;
        const attribute *form =
            ATTRS(ATTR_TEXT("activation", activations[i]), ATTR_INT("transposed", i % 2));
        add_output(&b, BUILD_WITH(&b, OP_LINEAR, form, x, weight, bias, i > 1 ? x : NULL));
    }
    assert_int_equal(count_ops(round_trip(&b), OP_TRANSPOSE), 0);
    assert_fuses_again(&b);
}

static void add_int8_linear(builder *b, value *x, const qrt_quant *x_quant, int transposed)
{
    enum { OUTPUTS = 70 };
    tensor form = {QRT_I8, 2, {transposed ? OUTPUTS : WIDTH, transposed ? WIDTH : OUTPUTS}};
    const qrt_quant *quant[LINEAR_INPUTS] = {x_quant, per_channel(!transposed, OUTPUTS)};
    const node *n = build_node(b, OP_LINEAR, ATTRS(ATTR_INT("transposed", transposed)),
                               VALUES(x, random_weight(b, form), NULL, NULL), quant, 1);
    assert_ok(b->status);
    add_output(b, n->outputs[0]);
}

static void int8_linears_share_one_quantization_and_keep_their_names(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = add_x(&b);
    qrt_quant quant = {sizeof quant, QRT_U8, .scales = (float[]){0.02F},
                       .zero_points = (int32_t[]){120},
                       .pre_scale = (float[]){1, -2, 0.5F, 1, 3, 1}};
    b.name = "query";
    add_int8_linear(&b, x, &quant, 1);
    b.name = "query/quantize";
    add_int8_linear(&b, x, &quant, 0);
    const graph *copy = round_trip(&b);
    assert_int_equal(count_ops(copy, OP_MUL), 1);
    assert_int_equal(count_ops(copy, OP_QUANTIZE), 1);
    assert_int_equal(count_ops(copy, OP_DEQUANTIZE), 4);
    const node *product = copy->outputs.items[0].value->producer;
    assert_int_equal(product->op, OP_MATMUL);
    assert_string_equal(product->name, "query");
    assert_string_equal(copy->outputs.items[1].value->producer->name, "query/quantize");
    const value *stored = product->inputs[1]->producer->inputs[0];
    assert_int_equal(stored->type, QRT_I8);
    assert_non_null(stored->data);
    const node *other = copy->outputs.items[1].value->producer;
    assert_ptr_not_equal(product->inputs[1]->producer->inputs[2],
                         other->inputs[1]->producer->inputs[2]);
    assert_fuses_again(&b);
}

static void negative_factors_on_a_matrix_are_kept_apart_from_its_quantization(void **state)
{
    (void)state;
    builder b = new_builder();
    value *matrix = BUILD(&b, OP_SQUEEZE, add_x(&b), graph_int64s(b.graph, (int64_t[]){0}, 1));
    qrt_quant quant = {sizeof quant, QRT_U8, .scales = (float[]){0.02F},
                       .zero_points = (int32_t[]){120}, .pre_scale = (float[]){1, -2, 1, 1, 3, 1}};
    add_int8_linear(&b, matrix, &quant, 1);
    assert_int_equal(count_ops(round_trip(&b), OP_EXPAND), 1);
    graph *copy = write_and_read(b.graph).graph;
    assert_ok(graph_optimize(copy, &test_error));
    assert_int_equal(count_ops(copy, OP_EXPAND), 0);
    assert_true(copy->first->input_quant[LINEAR_X]->pre_scale[1] == -2);
}

static void assert_same_annotation(const qrt_quant *a, const qrt_quant *b, size_t channels)
{
    assert_int_equal(!a, !b);
    if (!a || !b)
        return;
    assert_int_equal(a->type, b->type);
    assert_int_equal(a->granularity, b->granularity);
    assert_int_equal(!a->pre_scale, !b->pre_scale);
    if (a->pre_scale)
        assert_memory_equal(a->pre_scale, b->pre_scale, WIDTH * sizeof(float));
    for (int64_t i = 0; i < (int64_t)channels; i++) {
        assert_int_equal(quant_zero_point(a, i), quant_zero_point(b, i));
        assert_true(!a->scales || quant_scale(a, i) == quant_scale(b, i));
    }
}

static void every_form_of_linear_reads_back_with_the_same_annotations(void **state)
{
    (void)state;
    const float *factors = (float[]){1, -2, 0.5F, 1, 3, 1};
    const qrt_quant *inputs[] = {
        NULL, &(qrt_quant){sizeof(qrt_quant), QRT_I8, .scales = (float[]){0.02F}},
        &(qrt_quant){sizeof(qrt_quant), QRT_I8, .granularity = QRT_PER_ROW},
        &(qrt_quant){sizeof(qrt_quant), QRT_U8, QRT_PER_ROW, .zero_points = (int32_t[]){1}},
        &(qrt_quant){sizeof(qrt_quant), QRT_U8, QRT_PER_ROW, .zero_points = (int32_t[]){90},
                     .pre_scale = factors}};
    qrt_quant *asymmetric = per_channel(1, WIDTH);
    asymmetric->zero_points = (int32_t[]){3, -20, 0, 127, -127, 9};
    const qrt_quant *weights[] = {per_channel(0, WIDTH), asymmetric,
                                  &(qrt_quant){sizeof(qrt_quant), QRT_I8, .scales = (float[]){1}},
                                  &(qrt_quant){sizeof(qrt_quant), QRT_I8,
                                               .scales = (float[]){0.01F},
                                               .zero_points = (int32_t[]){-7}}};
    for (size_t i = 0; i < COUNT_OF(inputs); i++) {
        builder b = new_builder();
        value *x = add_x(&b);
        for (size_t j = 0; j < COUNT_OF(weights); j++) {
            value *weight = random_weight(&b, (tensor){QRT_I8, 2, {WIDTH, WIDTH}});
            const node *n =
                build_node(&b, OP_LINEAR, ATTRS(ATTR_INT("transposed", j == 0)),
                           VALUES(x, weight, NULL, j == 1 ? x : NULL),
                           (const qrt_quant *[LINEAR_INPUTS]){inputs[i], weights[j]}, 1);
            assert_ok(b.status);
            add_output(&b, n->outputs[0]);
        }
        name_layers(b.graph);
        assert_int_equal(count_ops(round_trip(&b), OP_QUANTIZE), inputs[i] != NULL);
        graph *copy = write_and_read(b.graph).graph;
        assert_ok(graph_optimize(copy, &test_error));
        for (size_t j = 0; j < COUNT_OF(weights); j++) {
            const node *n = copy->outputs.items[j].value->producer;
            assert_int_equal(n->op, OP_LINEAR);
            assert_string_equal(n->name, j ? arena_printf(test_arena, "node_%zu", j + 1) : "node");
            assert_ptr_equal(n->input_quant[LINEAR_X], copy->first->input_quant[LINEAR_X]);
            assert_same_annotation(inputs[i], n->input_quant[LINEAR_X], 1);
            assert_same_annotation(weights[j], n->input_quant[LINEAR_WEIGHT], WIDTH);
        }
    }
}

static void what_cannot_be_written_leaves_the_old_file(void **state)
{
    (void)state;
    builder b = new_builder();
    add_output(&b, BUILD(&b, OP_QUANTIZE, add_x(&b), graph_scalar(b.graph, QRT_F32, 1),
                         graph_scalar(b.graph, QRT_I16, 0)));
    const char *path = test_write_text("out.onnx", "old");
    assert_fails(onnx_write(b.graph, path, &test_error), QRT_UNSUPPORTED,
                 "out.onnx: QuantizeLinear \"node\"");
    bytes content;
    assert_ok(file_load(test_arena, path, &content, &test_error));
    assert_int_equal(content.size, strlen("old"));
}

/* A limit on the size of files keeps this quick, and stands for a full disk. */
static void weights_over_2_gib_go_to_a_second_file_or_nowhere(void **state)
{
    (void)state;
    builder b = new_builder();
    void *zeros = mmap(NULL, INT32_MAX, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    assert_ptr_not_equal(zeros, MAP_FAILED);
    add_output(&b, graph_constant(b.graph, "w", &(tensor){QRT_U8, 1, {INT32_MAX}, zeros}));
    struct rlimit usual;
    getrlimit(RLIMIT_FSIZE, &usual);
    signal(SIGXFSZ, SIG_IGN);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){1 << 20, usual.rlim_max});
    const qrt_status status = onnx_write(b.graph, test_path("out.onnx"), &test_error);
    setrlimit(RLIMIT_FSIZE, &usual);
    munmap(zeros, INT32_MAX);
    assert_fails(status, QRT_IO, "out.onnx_data: ");
    assert_false(file_exists(test_path("out.onnx")));
    assert_false(file_exists(test_path("out.onnx_data")));
}

static void an_int8_table_is_gathered_before_it_is_scaled(void **state)
{
    (void)state;
    builder b = new_builder();
    add_x(&b);
    value *table = random_weight(&b, (tensor){QRT_I8, 2, {5, WIDTH}});
    value *plain = random_weight(&b, (tensor){QRT_F32, 2, {2, WIDTH}});
    value *ids = graph_int64s(b.graph, (int64_t[]){4, 0, -2}, 3);
    const qrt_quant *quant[4] = {per_channel(0, 5)};
    const node *n =
        build_node(&b, OP_EMBEDDING, NULL,
                   VALUES(table, ids, plain, graph_int64s(b.graph, (int64_t[]){1}, 1)), quant, 1);
    assert_ok(b.status);
    add_output(&b, n->outputs[0]);
    assert_int_equal(count_ops(round_trip(&b), OP_GATHER), 3);
}

static void attention_keeps_both_biases_and_unequal_depths(void **state)
{
    (void)state;
    builder b = new_builder();
    value *inputs[ATTENTION_INPUTS] = {add_x(&b)};
    inputs[ATTENTION_K] = random_weight(&b, (tensor){QRT_F32, 3, {1, 4, WIDTH}});
    inputs[ATTENTION_V] = random_weight(&b, (tensor){QRT_F32, 3, {1, 4, 10}});
    inputs[ATTENTION_KEY_BIAS] = random_weight(&b, (tensor){QRT_F32, 2, {1, 4}});
    inputs[ATTENTION_BIAS] = random_weight(&b, (tensor){QRT_F32, 4, {1, 2, 1, 4}});
    add_output(&b, build(&b, OP_ATTENTION, ATTRS(ATTR_INT("heads", 2), ATTR_FLOAT("scale", 0.7F)),
                         inputs, ATTENTION_INPUTS));
    round_trip(&b);
}

static void extents_are_computed_from_the_inputs_shapes(void **state)
{
    (void)state;
    builder b = new_builder();
    const dim *rows = add_x(&b)->shape[1];
    const dim *three = dim_constant(b.graph->dims, 3);
    const dim *spare = dim_max(dim_sub(rows, three), dim_constant(b.graph->dims, 0));
    const dim *extents[] = {three, dim_add(dim_mul(rows, rows), three), dim_min(rows, three),
                            dim_div(dim_sub(three, rows), three), dim_div(rows, spare)};
    add_output(&b, build_dims(&b, extents, COUNT_OF(extents)));
    add_output(&b, build_dim(&b, rows, QRT_I32));
    const graph *copy = round_trip(&b);
    assert_string_equal(copy->inputs.items[0]->shape[1]->name, "rows");
    assert_non_null(copy->outputs.items[0].value->elements);
}

static void ops_newer_than_opset_17_keep_their_meaning(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = add_x(&b);
    add_output(&b, BUILD(&b, OP_REDUCE_MEAN, x, graph_int64s(b.graph, (int64_t[]){-1}, 1)));
    add_output(&b, BUILD(&b, OP_REDUCE_MAX, x));
    add_output(&b, BUILD_WITH(&b, OP_REDUCE_MIN, ATTRS(ATTR_INT("noop_with_empty_axes", 1)), x));
    add_output(&b, BUILD_WITH(&b, OP_GELU, ATTRS(ATTR_TEXT("approximate", "tanh")), x));
    add_output(&b, BUILD_WITH(&b, OP_QUANTIZE, ATTRS(ATTR_INT("output_dtype", QRT_I8)), x,
                              graph_scalar(b.graph, QRT_F32, 0.01)));
    const node *split = build_node(
        &b, OP_SPLIT, ATTRS(ATTR_INT("axis", 1), ATTR_INT("num_outputs", 2)), VALUES(x), NULL, 2);
    assert_ok(b.status);
    add_output(&b, split->outputs[0]);
    assert_int_equal(count_ops(round_trip(&b), OP_GELU), 0);
}

static void an_output_may_be_an_input_a_constant_or_another_output(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = add_x(&b);
    value *negated = BUILD(&b, OP_NEG, x);
    graph_add_output(b.graph, "x", x);
    add_output(&b, x);
    add_output(&b, negated);
    add_output(&b, negated);
    add_output(&b, graph_scalar(b.graph, QRT_I64, 7));
    round_trip(&b);
}

static void a_weight_that_two_layers_share_is_stored_once(void **state)
{
    (void)state;
    builder b = new_builder();
    value *x = add_x(&b);
    tensor shared = randomized((tensor){QRT_F32, 2, {3000, WIDTH}});
    for (int i = 0; i < 2; i++)
        add_output(&b, BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_INT("transposed", 1)), x,
                                  graph_constant(b.graph, "w", &shared), NULL, NULL));
    assert_in_range(write_and_read(b.graph).bytes, tensor_bytes(&shared),
                    tensor_bytes(&shared) + 1000);
}

static graph *tiny_graph(void)
{
    model m;
    assert_ok(model_read(test_arena, tiny_model("tiny", TINY_ENCODER), &m, &test_error));
    return m.graph;
}

static void a_transformer_fuses_again_and_keeps_its_properties(void **state)
{
    (void)state;
    graph *g = tiny_graph();
    graph_set_property(g, "recipe", "static");
    graph *copy = write_and_read(g).graph;
    const named_tensor inputs[] = {
        {"input_ids", {QRT_I64, 2, {2, 3}, (int64_t[]){2, 9, 3, 2, 3, 0}}},
        {"attention_mask", {QRT_I64, 2, {2, 3}, (int64_t[]){1, 1, 1, 1, 1, 0}}},
        {"token_type_ids", {QRT_I64, 2, {2, 3}, (int64_t[]){0, 1, 1, 0, 0, 0}}}};
    assert_same_answers(g, copy, inputs, COUNT_OF(inputs));
    assert_ok(graph_optimize(copy, &test_error));
    assert_same_answers(g, copy, inputs, COUNT_OF(inputs));
    for (op_id op = 0; op < OP_COUNT; op++)
        if (count_ops(copy, op) != count_ops(g, op))
            fail_msg("%d of %s, not %d", count_ops(copy, op), op_row_of(op)->name,
                     count_ops(g, op));
    assert_string_equal(graph_get_property(copy, "recipe"), "static");
    assert_string_equal(graph_get_property(copy, "qrt.format_version"), "1");
    assert_null(graph_get_property(g, "qrt.format_version"));
}

static void the_same_graph_gives_the_same_bytes(void **state)
{
    (void)state;
    const graph *g = tiny_graph();
    bytes files[2];
    for (size_t i = 0; i < COUNT_OF(files); i++) {
        const char *path = test_path(i ? "a.onnx" : "b.onnx");
        assert_ok(onnx_write(i ? g : graph_clone(test_arena, g), path, &test_error));
        assert_ok(file_load(test_arena, path, &files[i], &test_error));
    }
    assert_int_equal(files[0].size, files[1].size);
    assert_memory_equal(files[0].data, files[1].data, files[0].size);
}

static void running_out_of_memory_leaves_no_file(void **state)
{
    (void)state;
    const graph *g = tiny_graph();
    const char *path = test_path("out.onnx");
    for (size_t nth = 1;; nth++) {
        memory_fail_nth(nth);
        qrt_status status = onnx_write(g, path, &test_error);
        if (memory_fail_nth(0))
            break;
        assert_int_equal(status, QRT_NO_MEMORY);
        assert_false(file_exists(path));
    }
    assert_true(file_exists(path));
}

static void extents_stay_tied_or_apart_whatever_their_names(void **state)
{
    (void)state;
    builder b = new_builder();
    const dim *shared = dim_symbol(b.graph->dims, "n");
    const dim *namesake = dim_symbol(b.graph->dims, "n");
    add_output(&b, BUILD(&b, OP_NEG, graph_add_input(b.graph, "a", QRT_F32, 1, &shared)));
    add_output(&b, BUILD(&b, OP_NEG, graph_add_input(b.graph, "b", QRT_F32, 1, &shared)));
    add_output(&b, BUILD(&b, OP_NEG, graph_add_input(b.graph, "c", QRT_F32, 1, &namesake)));
    value *const *inputs = write_and_read(b.graph).graph->inputs.items;
    assert_ptr_equal(inputs[0]->shape[0], inputs[1]->shape[0]);
    assert_ptr_not_equal(inputs[0]->shape[0], inputs[2]->shape[0]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(extents_stay_tied_or_apart_whatever_their_names),
        TEST(a_linear_keeps_its_epilogue),
        TEST(int8_linears_share_one_quantization_and_keep_their_names),
        TEST(negative_factors_on_a_matrix_are_kept_apart_from_its_quantization),
        TEST(every_form_of_linear_reads_back_with_the_same_annotations),
        TEST(what_cannot_be_written_leaves_the_old_file),
        TEST(weights_over_2_gib_go_to_a_second_file_or_nowhere),
        TEST(an_int8_table_is_gathered_before_it_is_scaled),
        TEST(attention_keeps_both_biases_and_unequal_depths),
        TEST(extents_are_computed_from_the_inputs_shapes),
        TEST(ops_newer_than_opset_17_keep_their_meaning),
        TEST(an_output_may_be_an_input_a_constant_or_another_output),
        TEST(a_weight_that_two_layers_share_is_stored_once),
        TEST(a_transformer_fuses_again_and_keeps_its_properties),
        TEST(the_same_graph_gives_the_same_bytes),
        TEST(running_out_of_memory_leaves_no_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
