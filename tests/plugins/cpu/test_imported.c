/* Chains of elementwise nodes, and the quantization that only other tools' files have. */
#include "core/ops/kernel.h"
#include "tests/support/instruction_sets.h"
#include "tests/support/running.h"

#include <stdlib.h>

static value *add_input(builder *b, const tensor *like)
{
    const dim *shape[QRT_MAX_RANK] = {dim_symbol(b->graph->dims, "rows")};
    for (int axis = 1; axis < like->rank; axis++)
        shape[axis] = dim_constant(b->graph->dims, like->shape[axis]);
    return graph_add_input(b->graph, "x", QRT_F32, like->rank, shape);
}

static qrt_request *run_on(const graph *g, const char *device_name, size_t threads, const tensor *x)
{
    qrt_request *request = open_request(
        g, (session_options){.device = device_name, .threads = threads, .profile = true});
    assert_ok(request_run_with(request, &(named_tensor){"x", *x}, 1, &test_error));
    return request;
}

static void assert_cpu_agrees(builder *b, const tensor *x, double tolerance)
{
    assert_ok(b->status);
    assert_ok(graph_infer(b->graph, &test_error));
    const qrt_request *expected = run_on(b->graph, "REFERENCE", 1, x);
    setenv("QRT_CPU_ISA", isa_names[test_random(COUNT_OF(isa_names))], 1);
    const qrt_request *got = run_on(b->graph, "CPU", 1 + test_random(3), x);
    for (size_t i = 0; i < b->graph->outputs.count; i++) {
        const tensor a = output_at(got, i), e = output_at(expected, i);
        assert_close(&a, &e, tolerance, tolerance);
    }
    const profile_row *rows = NULL;
    const size_t count = request_profile(got, &rows);
    for (size_t i = 0; i < count; i++)
        assert_string_equal(rows[i].device, "CPU");
}

/* The scale is a power of two, so that a reciprocal rounds as a division does. */
static value *random_rounding(builder *b, value *x)
{
    value *scale = graph_scalar(b->graph, QRT_F32, 1.0 / 128);
    value *zero_point = graph_scalar(b->graph, test_random(2) ? QRT_U8 : QRT_I8, test_random(100));
    value *integers = BUILD(b, OP_QUANTIZE, x, scale, zero_point);
    if (test_random(4) == 0)
        graph_add_output(b->graph, arena_printf(test_arena, "bytes %u", integers->id), integers);
    return BUILD(b, OP_DEQUANTIZE, integers, scale, zero_point);
}

/* Only ops that are exact, so that the two devices must agree to the bit. */
static value *random_link(builder *b, value *x, value *other)
{
    static const op_id unaries[] = {OP_RELU, OP_NEG, OP_ABS, OP_ROUND};
    static const op_id binaries[] = {OP_ADD, OP_SUB, OP_MUL, OP_MIN, OP_MAX, OP_PRELU};
    graph *g = b->graph;
    const uint32_t kind = test_random(8);
    if (kind == 0)
        return BUILD(b, unaries[test_random(COUNT_OF(unaries))], x);
    if (kind == 1)
        return BUILD(b, OP_CLIP, x, graph_scalar(g, QRT_F32, -0.5), graph_scalar(g, QRT_F32, 2));
    if (kind == 2)
        return random_rounding(b, x);
    int64_t shape[QRT_MAX_RANK] = {1};
    for (int axis = 1; axis < x->rank; axis++)
        shape[axis] = test_random(2) ? 1 : x->shape[axis]->value;
    if (kind < 6)
        other = random_constant(g, x->rank, shape);
    const bool swapped = test_random(2);
    return BUILD(b, binaries[test_random(COUNT_OF(binaries))], swapped ? other : x,
                 swapped ? x : other);
}

static value *integer_linear(builder *b, value *x, const qrt_quant *quant, qrt_type type)
{
    static const float scale = 1.0F / 1024;
    static const int32_t zero_point = 101;
    tensor weights = {type, 2, {x->shape[x->rank - 1]->value, 1 + test_random(150)}};
    weights.data = arena_alloc(test_arena, tensor_bytes(&weights), 1);
    for (int64_t i = 0; i < tensor_count(&weights); i++)
        set_integer(&weights, i, test_random(256));
    const qrt_quant stored = {sizeof stored, type, .scales = &scale,
                              .zero_points = type == QRT_U8 ? &zero_point : NULL};
    const qrt_quant *quants[LINEAR_INPUTS] = {quant,
                                              arena_copy(test_arena, &stored, sizeof stored)};
    const node *n =
        build_node(b, OP_LINEAR, NULL,
                   VALUES(x, graph_constant(b->graph, "w", &weights), NULL, NULL), quants, 1);
    assert_ok(b->status);
    return n->outputs[0];
}

static void random_chains_are_exact(void **state)
{
    enum { TRIALS = 80, MOST_NODES = 40 };
    static const float step = 1.0F / 64;
    static const qrt_quant fixed = {sizeof fixed, QRT_I8, .scales = &step};
    (void)state;
    for (int trial = 0; trial < TRIALS; trial++) {
        builder b = new_builder();
        const int64_t width = 1 + test_random(trial % 2 ? 20 : 700);
        const tensor x = random_tensor(3, (int64_t[]){test_random(9), 1 + test_random(9), width});
        value *made[MOST_NODES + 1] = {add_input(&b, &x)};
        const uint32_t count = 1 + test_random(MOST_NODES);
        for (uint32_t i = 1; i <= count; i++) {
            made[i] = random_link(&b, made[i - 1], made[test_random(i)]);
            if (i < count && test_random(8) == 0)
                graph_add_output(b.graph, arena_printf(test_arena, "part %u", i), made[i]);
        }
        value *y = trial % 3 ? made[count] : integer_linear(&b, made[count], &fixed, QRT_I8);
        graph_add_output(b.graph, "y", y);
        assert_cpu_agrees(&b, &x, 0);
    }
}

/* The numbers span 255 steps of 1/128, so the run's scale is exact wherever the range lies. */
static void a_run_scale_spans_every_row(void **state)
{
    static const qrt_quant per_run = {sizeof per_run, QRT_U8, .granularity = QRT_PER_RUN};
    static const int zero_points[] = {0, 1, 77, 200, 255};
    (void)state;
    for (size_t trial = 0; trial < 4 * COUNT_OF(zero_points); trial++) {
        builder b = new_builder();
        const tensor x = random_tensor(2, (int64_t[]){2 + test_random(200), 1 + test_random(130)});
        const int64_t last = tensor_count(&x) - 1;
        for (int64_t i = 0; i <= last; i++) {
            const double q = i == 0 ? 0 : i == last ? UINT8_MAX : 100 + 50 * real_at(&x, i);
            set_real(&x, i, (q - zero_points[trial % COUNT_OF(zero_points)]) / 128);
        }
        value *input = BUILD(&b, OP_NEG, BUILD(&b, OP_NEG, add_input(&b, &x)));
        graph_add_output(b.graph, "signed", integer_linear(&b, input, &per_run, QRT_I8));
        graph_add_output(b.graph, "unsigned", integer_linear(&b, input, &per_run, QRT_U8));
        assert_cpu_agrees(&b, &x, 0);
    }
}

/* With one head of depth 1, the keys 0, 1 and 2 score 0, 1 and 2 against the query 1. Those round
 * to 0, 0.9 and 0.9 (the top of their range); the weights 0.169, 0.416 and 0.416 to 0.2, 0.4 and
 * 0.4. */
static void attention_rounds_its_scores_and_weights(void **state)
{
    static const char *const device_names[] = {"REFERENCE", "CPU"};
    (void)state;
    builder b = new_builder();
    const tensor x = {QRT_F32, 3, {1, 3, 1}, (float[]){0, 1, 2}};
    value *input = add_input(&b, &x);
    const attribute *attributes =
        ATTRS(ATTR_INT("heads", 1), {"score_grid", ATTRIBUTE_FLOATS, 2, (float[]){0.9F, 254}},
              {"weight_grid", ATTRIBUTE_FLOATS, 2, (float[]){0.1F, 0}});
    value *inputs[ATTENTION_INPUTS] = {input, input, input};
    graph_add_output(b.graph, "y", build(&b, OP_ATTENTION, attributes, inputs, ATTENTION_INPUTS));
    assert_ok(b.status);
    for (size_t i = 0; i < COUNT_OF(device_names); i++) {
        const tensor y = output_at(run_on(b.graph, device_names[i], 1, &x), 0);
        assert_close(&y, &(tensor){QRT_F32, 3, {1, 3, 1}, (float[]){0.9F, 1.2F, 1.2F}}, 1e-6, 0);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(random_chains_are_exact),
        TEST(a_run_scale_spans_every_row),
        TEST(attention_rounds_its_scores_and_weights),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
