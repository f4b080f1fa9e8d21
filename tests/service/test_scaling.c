/* Each stage's work grows in step with a graph's nodes. Work is counted in allocations, which do
 * not depend on the machine. Loops that allocate nothing show only in the times that this prints:
 *
 *     service.scaling [NODES [FAMILY]] */
#include "core/formats/onnx/onnx.h"
#include "quant/quantize.h"
#include "tests/service/big_graphs.h"

#include <stdlib.h>
#include <time.h>

enum { GROWTH = 10, MOST_GROWTH = 12, STAGES = 9 };

static size_t most_nodes = 1000;
static const char *only_family;

typedef struct stage_work {
    size_t allocations[STAGES], stage;
} stage_work;

static stage_work work;

static bool count_allocation(bool in_arena)
{
    work.allocations[work.stage % STAGES] += in_arena;
    return false;
}

typedef struct sample {
    named_tensor inputs[2];
    size_t count;
    bool given;
} sample;

static double cpu_seconds(void)
{
    return (double)clock() / CLOCKS_PER_SEC;
}

static void end_stage(const char *name, double *start)
{
    const double seconds = cpu_seconds() - *start;
    printf("  %s %6.3f", name, seconds);
    fflush(stdout);
    work.stage++;
    *start = cpu_seconds();
}

/* Each free extent is 2, and each integer 1. */
static sample sample_for(const graph *g)
{
    sample s = {.count = g->inputs.count};
    for (size_t i = 0; i < s.count; i++) {
        tensor t = value_layout(g->inputs.items[i]);
        for (int axis = 0; axis < t.rank; axis++)
            t.shape[axis] = t.shape[axis] < 0 ? 2 : t.shape[axis];
        t.data = arena_alloc(test_arena, tensor_bytes(&t), 1);
        for (int64_t at = 0; at < tensor_count(&t); at++)
            element_set_real(t.data, t.type, at, t.type == QRT_F32 ? test_uniform(-1, 1) : 1);
        s.inputs[i] = (named_tensor){g->inputs.items[i]->name, t};
    }
    return s;
}

static qrt_status give_once(void *user, calibration_batch *batch, qrt_error *error)
{
    sample *s = user;
    if (!s->given)
        *batch = (calibration_batch){.inputs = s->inputs, .input_count = s->count, .samples = 2};
    s->given = true;
    return QRT_OK;
}

static graph *load(const char *path, double *start)
{
    model m = {0};
    assert_ok(model_read(test_arena, path, &m, &test_error));
    end_stage("load", start);
    assert_ok(graph_optimize(m.graph, &test_error));
    end_stage("optimize", start);
    return m.graph;
}

static void compile_and_run(const graph *g, const sample *s, double *start)
{
    qrt_request *request = open_request(g, (session_options){.device = "CPU", .threads = 1});
    assert_ok(request_run_with(request, s->inputs, s->count, &test_error));
    end_stage("compile", start);
}

static graph *quantize(const graph *g, sample *s)
{
    const quantize_options options = {.session = {.device = "CPU", .threads = 1}};
    const quantize_callbacks callbacks = {.user = s, .next_batch = give_once};
    quantizer *q = NULL;
    graph *result = NULL;
    quantize_report report = {0};
    assert_ok(quantizer_create(test_arena, g, &options, &q, &test_error));
    assert_ok(quantizer_calibrate(q, &callbacks, &test_error));
    assert_ok(quantizer_apply(q, test_arena, NULL, NULL, &result, &report, &test_error));
    return result;
}

static stage_work go_through_stages(const graph_family *family, size_t nodes)
{
    builder b = new_builder();
    family->build(&b, nodes);
    assert_ok(b.status);
    printf("%-12s %6u\n  FP32:", family->name, b.graph->node_ids);
    work = (stage_work){0};
    memory_set_veto(count_allocation);
    double start = cpu_seconds();
    assert_ok(onnx_write(b.graph, test_path("fp32.onnx"), &test_error));
    end_stage("write", &start);
    const graph *g = load(test_path("fp32.onnx"), &start);
    sample s = sample_for(g);
    compile_and_run(g, &s, &start);
    g = quantize(g, &s);
    end_stage("quantize", &start);
    printf("\n  INT8:");
    assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
    end_stage("write", &start);
    compile_and_run(load(test_path("int8.onnx"), &start), &s, &start);
    printf("\n");
    test_end(NULL);
    test_begin(NULL);
    return work;
}

static void every_stage_does_work_in_step_with_the_nodes(void **state)
{
    for (const graph_family *family = graph_families; family->name; family++) {
        if (only_family && strcmp(family->name, only_family) != 0)
            continue;
        const stage_work small = go_through_stages(family, most_nodes / GROWTH);
        const stage_work large = go_through_stages(family, most_nodes);
        assert_int_equal(large.stage, STAGES);
        for (size_t i = 0; i < STAGES; i++)
            assert_in_range(large.allocations[i], 1, MOST_GROWTH * small.allocations[i]);
    }
}

int main(int argc, char **argv)
{
    most_nodes = argc > 1 ? strtoul(argv[1], NULL, 10) : most_nodes;
    only_family = argc > 2 ? argv[2] : NULL;
    const struct CMUnitTest tests[] = {TEST(every_stage_does_work_in_step_with_the_nodes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
