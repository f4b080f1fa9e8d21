#include "tests/support/cnn.h"

#include "core/formats/lower/source_node.h"

#include <math.h>

value *cnn_input(builder *b, int64_t channels)
{
    dim_table *dims = b->graph->dims;
    const dim *shape[] = {dim_symbol(dims, "batch"), dim_constant(dims, channels),
                          dim_symbol(dims, "height"), dim_symbol(dims, "width")};
    return graph_add_input(b->graph, "x", QRT_F32, 4, shape);
}

static value *uniform(graph *g, int rank, const int64_t *shape, float low, float high)
{
    const tensor t = random_tensor(rank, shape);
    for (int64_t i = 0; i < tensor_count(&t); i++)
        ((float *)t.data)[i] = test_uniform(low, high);
    return graph_constant(g, "constant", &t);
}

value *cnn_conv(builder *b, const char *name, value *x, int64_t outputs, int64_t size,
                int64_t groups)
{
    const int64_t inputs = dim_fixed(x->shape[1]) / groups, pad = size / 2;
    const float reach = 2 / sqrtf((float)(inputs * size * size));
    value *weight = uniform(b->graph, 4, (int64_t[]){outputs, inputs, size, size}, -reach, reach);
    value *bias = uniform(b->graph, 1, &outputs, -0.25F, 0.25F);
    b->name = name;
    return build_onnx(b, "Conv", ATTRS(ATTR_INT("group", groups), INTS("pads", pad, pad, pad, pad)),
                      VALUES(x, weight, bias));
}

value *cnn_batch_norm(builder *b, value *x)
{
    const int64_t channels = dim_fixed(x->shape[1]);
    value *inputs[] = {x, NULL, NULL, NULL, NULL};
    for (size_t i = 1; i < COUNT_OF(inputs); i++) {
        const bool positive = i == 1 || i == 4;
        inputs[i] =
            uniform(b->graph, 1, &channels, positive ? 0.5F : -0.5F, positive ? 1.5F : 0.5F);
    }
    return build_onnx(b, "BatchNormalization", NULL, inputs, COUNT_OF(inputs));
}

graph *tiny_resnet(void)
{
    enum { WIDTH = 16, CLASSES = 10 };
    builder b = new_builder();
    value *x =
        BUILD(&b, OP_RELU, cnn_batch_norm(&b, cnn_conv(&b, "stem", cnn_input(&b, 3), WIDTH, 3, 1)));
    x = build_onnx(&b, "MaxPool", ATTRS(INTS("kernel_shape", 2, 2), INTS("strides", 2, 2)),
                   VALUES(x));
    for (int block = 0; block < 2; block++) {
        value *y = cnn_conv(&b, block ? "depthwise" : "spread", x, WIDTH, 3, block ? WIDTH : 1);
        y = BUILD(&b, OP_RELU, cnn_batch_norm(&b, y));
        y = cnn_batch_norm(&b, cnn_conv(&b, block ? "last" : "mix", y, WIDTH, 1, 1));
        x = BUILD(&b, OP_RELU, BUILD(&b, OP_ADD, y, x));
    }
    b.name = "head";
    x = BUILD(&b, OP_FLATTEN, build_onnx(&b, "GlobalAveragePool", NULL, VALUES(x)));
    x = BUILD(&b, OP_MATMUL, x, random_constant(b.graph, 2, (int64_t[]){WIDTH, CLASSES}));
    graph_add_output(b.graph, "y", cnn_batch_norm(&b, x));
    assert_ok(b.status);
    return b.graph;
}

tensor cnn_run(const graph *g, const char *device_name, size_t threads, tensor x)
{
    qrt_request *request =
        open_request(g, (session_options){.device = device_name, .threads = threads});
    assert_ok(request_run_with(request, &(named_tensor){"x", x}, 1, &test_error));
    return output_at(request, 0);
}
