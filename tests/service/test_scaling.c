/* Each stage's work grows in step with a graph's nodes. Work is counted in allocations and in
 * instructions, which do not depend on the machine's load. Valgrind's Callgrind counts the
 * instructions, those of the plugin and of the C library too; the program starts itself under it.
 *
 *     service.scaling [NODES [FAMILY]] */
#include "core/formats/onnx/onnx.h"
#include "quant/quantize.h"
#include "tests/service/big_graphs.h"

#include <stdlib.h>
#include <unistd.h>
#include <valgrind/callgrind.h>

/* Ten times the nodes may take 12 times the work, which leaves room for some sorting. */
enum { GROWTH = 10, MOST_GROWTH = 12, STAGES = 9 };

/* Callgrind adds ".PID.N" to this for its Nth dump. */
#define DUMPS BUILD_DIR "/tests/callgrind"

static size_t most_nodes = 1000;
static const char *only_family;

typedef struct stage_work {
    size_t allocations[STAGES], instructions[STAGES], stage;
    const char *names[STAGES];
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

/* Returns the number of instructions since the last call. */
static size_t take_instruction_count(void)
{
    static int dumps;
    CALLGRIND_DUMP_STATS;
    char path[BUFSIZ], line[BUFSIZ];
    snprintf(path, sizeof path, DUMPS ".%d.%d", getpid(), ++dumps);
    FILE *stream = fopen(path, "re");
    assert_non_null(stream);
    size_t count = 0;
    while (count == 0 && fgets(line, sizeof line, stream))
        if (strncmp(line, "summary:", strlen("summary:")) == 0)
            count = strtoull(line + strlen("summary:"), NULL, 10);
    fclose(stream);
    unlink(path);
    CALLGRIND_ZERO_STATS;
    return count;
}

static void end_stage(const char *name)
{
    work.names[work.stage] = name;
    work.instructions[work.stage++] = take_instruction_count();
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

static graph *load(const char *path)
{
    model m = {0};
    assert_ok(model_read(test_arena, path, &m, &test_error));
    end_stage("load");
    assert_ok(graph_optimize(m.graph, &test_error));
    end_stage("optimize");
    return m.graph;
}

static void compile_and_run(const graph *g, const sample *s)
{
    qrt_request *request = open_request(g, (session_options){.device = "CPU", .threads = 1});
    assert_ok(request_run_with(request, s->inputs, s->count, &test_error));
    end_stage("compile");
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
    assert_ok(quantizer_apply(q, test_arena, NULL, (watcher){0}, &result, &report, &test_error));
    return result;
}

static stage_work go_through_stages(const graph_family *family, size_t nodes)
{
    builder b = new_builder();
    family->build(&b, nodes);
    assert_ok(b.status);
    work = (stage_work){0};
    memory_set_veto(count_allocation);
    CALLGRIND_ZERO_STATS;
    assert_ok(onnx_write(b.graph, test_path("fp32.onnx"), &test_error));
    end_stage("write");
    const graph *g = load(test_path("fp32.onnx"));
    sample s = sample_for(g);
    compile_and_run(g, &s);
    g = quantize(g, &s);
    end_stage("quantize");
    assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
    end_stage("write");
    compile_and_run(load(test_path("int8.onnx")), &s);
    test_end(NULL);
    test_begin(NULL);
    return work;
}

static bool grows_in_step(const graph_family *family)
{
    const stage_work small = go_through_stages(family, most_nodes / GROWTH);
    const stage_work large = go_through_stages(family, most_nodes);
    assert_int_equal(large.stage, STAGES);
    bool in_step = true;
    printf("%-12s", family->name);
    for (size_t i = 0; i < STAGES; i++) {
        assert_in_range(large.allocations[i], 1, MOST_GROWTH * small.allocations[i]);
        assert_true(small.instructions[i] > 0);
        const double growth = (double)large.instructions[i] / (double)small.instructions[i];
        printf("  %s %4.1f%s", large.names[i], growth, growth > MOST_GROWTH ? " (!)" : "");
        in_step &= growth <= MOST_GROWTH;
    }
    printf("\n");
    return in_step;
}

static void every_stage_does_work_in_step_with_the_nodes(void **state)
{
    /* Loading the plugin must not count as the work of the first small graph. */
    go_through_stages(graph_families, GROWTH);
    printf("Instructions for %zu nodes, as a multiple of those for %zu; FP32, then INT8:\n",
           most_nodes, most_nodes / GROWTH);
    bool in_step = true;
    for (const graph_family *family = graph_families; family->name; family++)
        if (!only_family || strcmp(family->name, only_family) == 0)
            in_step &= grows_in_step(family);
    assert_true(in_step);
}

int main(int argc, char **argv)
{
    if (!RUNNING_ON_VALGRIND) {
        execlp("valgrind", "valgrind", "--quiet", "--tool=callgrind",
               "--callgrind-out-file=" DUMPS ".%p", argv[0], argv[1], argc > 1 ? argv[2] : NULL,
               NULL);
        perror("valgrind");
        return EXIT_FAILURE;
    }
    most_nodes = argc > 1 ? strtoul(argv[1], NULL, 10) : most_nodes;
    only_family = argc > 2 ? argv[2] : NULL;
    const struct CMUnitTest tests[] = {TEST(every_stage_does_work_in_step_with_the_nodes)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
