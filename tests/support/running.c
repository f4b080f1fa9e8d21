#include "tests/support/running.h"

#include "core/formats/model.h"
#include "core/passes/passes.h"

#include <math.h>

builder new_builder(void)
{
    return (builder){
        .graph = graph_create(test_arena, "test"), .name = "node", .error = &test_error};
}

tensor random_tensor(int rank, const int64_t *shape)
{
    tensor t = {.type = QRT_F32, .rank = rank};
    memcpy(t.shape, shape, (size_t)rank * sizeof *shape);
    float *elements = t.data = arena_alloc(test_arena, tensor_bytes(&t), 1);
    for (int64_t i = 0; i < tensor_count(&t); i++)
        elements[i] = test_uniform(-1, 1);
    return t;
}

value *random_constant(graph *g, int rank, const int64_t *shape)
{
    tensor t = random_tensor(rank, shape);
    return graph_constant(g, "constant", &t);
}

graph *optimized_model(const char *path)
{
    model m = {0};
    assert_ok(model_read(test_arena, path, &m, &test_error));
    assert_ok(graph_optimize(m.graph, &test_error));
    return m.graph;
}

int count_ops(const graph *g, op_id op)
{
    int count = 0;
    FOR_EACH_NODE (n, g)
        count += n->op == op;
    return count;
}

qrt_request *open_request(const graph *g, session_options options)
{
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    assert_ok(session_create(test_arena, g, &options, &session, &test_error));
    assert_ok(request_create(test_arena, session, &request, &test_error));
    return request;
}

tensor output_at(const qrt_request *request, size_t index)
{
    const qrt_tensor *output = qrt_request_output(request, index);
    assert_non_null(output);
    tensor t = {.type = output->type, .rank = (int)output->rank};
    memcpy(t.shape, output->shape, output->rank * sizeof *t.shape);
    t.data = arena_copy(test_arena, output->data, tensor_bytes(&t));
    return t;
}

tensor output_named(const qrt_request *request, const char *name)
{
    size_t index = 0;
    while (qrt_request_output(request, index) &&
           strcmp(qrt_request_output(request, index)->name, name) != 0)
        index++;
    return output_at(request, index);
}

void assert_close(const tensor *got, const tensor *expected, double absolute, double relative)
{
    assert_int_equal(got->type, expected->type);
    assert_string_equal(shape_text(got->shape, (size_t)got->rank).text,
                        shape_text(expected->shape, (size_t)expected->rank).text);
    for (int64_t i = 0; i < tensor_count(got); i++) {
        double a = element_real(got->data, got->type, i);
        double b = element_real(expected->data, expected->type, i);
        if (a != b && !(fabs(a - b) <= absolute + relative * fabs(b)))
            fail_msg("element %lld is %.9g, not %.9g", (long long)i, a, b);
    }
}
