/* A device that is compiled for after the model's file has changed. tests/python has the rest. */
#include "core/formats/onnx/onnx.h"
#include "tests/core/runtime/mocks.h"

#include <unistd.h>

enum { WIDTH = 1100 }; /* a file of over 4 MiB is not simply copied */

/* The mock device runs once, and then the CPU must take over. */
static qrt_request *run_once_on_mock(const char *path, tensor *first)
{
    use_plugins("[MOCK]\n" MOCK_FILE "fail = 1\n");
    builder b = new_builder();
    const dim *shape[] = {dim_constant(b.graph->dims, 1), dim_constant(b.graph->dims, WIDTH)};
    value *x = graph_add_input(b.graph, "x", QRT_F32, 2, shape);
    value *weight = random_constant(b.graph, 2, (int64_t[]){WIDTH, WIDTH});
    graph_add_output(b.graph, "y", BUILD(&b, OP_MATMUL, x, weight));
    assert_ok(onnx_write(b.graph, path, &test_error));

    model m;
    assert_ok(onnx_read(test_arena, path, &m, &test_error));
    /* The mock declines this Linear, whose weights the CPU reads each time that it compiles. */
    const node *product = m.graph->first;
    b.graph = m.graph;
    graph_add_output(m.graph, "z", BUILD(&b, OP_LINEAR, product->outputs[0], product->inputs[1]));
    qrt_request *request =
        open_request(m.graph, (session_options){.device = "AUTO:MOCK", .threads = 1});
    const tensor input = random_tensor(2, (int64_t[]){1, WIDTH});
    assert_ok(
        qrt_request_set_input(request, "x", QRT_F32, 2, input.shape, input.data, &test_error));
    assert_ok(qrt_request_run(request, &test_error));
    *first = output_at(request, 0);
    return request;
}

static void the_cpu_takes_over_with_the_weights_of_a_deleted_file(void **state)
{
    tensor first;
    qrt_request *request = run_once_on_mock(test_path("m.onnx"), &first);
    assert_int_equal(unlink(test_path("m.onnx")), 0);
    assert_ok(qrt_request_run(request, &test_error));
    const tensor second = output_at(request, 0);
    assert_close(&second, &first, 1e-3, 0);
    assert_true(has_logged("CPU takes over"));
}

static void the_cpu_cannot_take_over_from_a_truncated_file(void **state)
{
    tensor first;
    qrt_request *request = run_once_on_mock(test_path("m.onnx"), &first);
    assert_int_equal(truncate(test_path("m.onnx"), 0), 0);
    assert_int_equal(qrt_request_run(request, &test_error), QRT_DEVICE);
    assert_true(has_logged("m.onnx: the file was overwritten"));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(the_cpu_takes_over_with_the_weights_of_a_deleted_file),
        TEST(the_cpu_cannot_take_over_from_a_truncated_file),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
