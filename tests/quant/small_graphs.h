/* Small float graphs, and the means to quantize and run them. */
#ifndef QRT_TESTS_QUANT_SMALL_GRAPHS_H
#define QRT_TESTS_QUANT_SMALL_GRAPHS_H

#include "tests/support/quantizing.h"
#include "tests/support/running.h"

#include <math.h>

enum { WIDTH = 32, SEQUENCE = 6, SAMPLES = 60, ROWS = SAMPLES * SEQUENCE, ELEMENTS = ROWS * WIDTH };

/* ---- Graphs: x [batch, sequence, WIDTH] through square layers ---- */

static inline float *random_floats(size_t count)
{
    return random_tensor(1, (int64_t[]){(int64_t)count}).data;
}

static inline graph *empty_graph(void)
{
    graph *g = graph_create(test_arena, "model.onnx");
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_symbol(g->dims, "sequence"),
                          dim_constant(g->dims, WIDTH)};
    graph_add_input(g, "x", QRT_F32, 3, shape);
    return g;
}

static inline value *square(graph *g, float *numbers)
{
    return graph_constant(g, "weight", &(tensor){QRT_F32, 2, {WIDTH, WIDTH}, numbers});
}

static inline value *random_square(graph *g)
{
    return square(g, random_floats((size_t)WIDTH * WIDTH));
}

static inline node *add_linear(graph *g, const char *name, value *x, value *weight, bool transposed)
{
    builder b = {.graph = g, .name = name, .error = &test_error};
    value *y =
        BUILD_WITH(&b, OP_LINEAR, ATTRS(ATTR_INT("transposed", transposed)), x, weight, NULL, NULL);
    assert_ok(b.status);
    return y->producer;
}

static inline graph *one_layer(float *weight)
{
    graph *g = empty_graph();
    node *layer = add_linear(g, "layer", g->inputs.items[0], square(g, weight), false);
    graph_add_output(g, "y", layer->outputs[0]);
    return g;
}

/* The sum of "query" and "key", which both read x, goes through "head". */
static inline graph *three_layers(void)
{
    graph *g = empty_graph();
    builder b = {.graph = g, .name = "sum", .error = &test_error};
    const node *query = add_linear(g, "query", g->inputs.items[0], random_square(g), false);
    const node *key = add_linear(g, "key", g->inputs.items[0], random_square(g), true);
    value *sum = BUILD(&b, OP_ADD, query->outputs[0], key->outputs[0]);
    assert_ok(b.status);
    graph_add_output(g, "y", add_linear(g, "head[0]", sum, random_square(g), false)->outputs[0]);
    return g;
}

/* ---- Quantizing and running ---- */

typedef struct feed {
    float *data;
    const uint8_t *mask;
    size_t samples, batch, done;
    size_t cancel_at; /* the call of the progress callback that says to stop; 0 for none */
    quantize_options options;
    named_tensor input;
    quantize_report report;
} feed;

static inline feed feed_of(float *data)
{
    return (feed){data, .samples = SAMPLES, .batch = 8, .options.session.device = "REFERENCE"};
}

static inline void add_rule(feed *f, const char *pattern, const char *key, const char *value)
{
    const layer_rule rule = {pattern, key, .value = value};
    assert_ok(rules_add(test_arena, &f->options.rules, rule, &test_error));
}

static inline named_tensor input_of(float *data, size_t samples)
{
    return (named_tensor){"x", {QRT_F32, 3, {(int64_t)samples, SEQUENCE, WIDTH}, data}};
}

static inline qrt_status next_batch(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    feed *f = user;
    size_t samples = f->samples - f->done < f->batch ? f->samples - f->done : f->batch;
    f->input = input_of(f->data + f->done * SEQUENCE * WIDTH, samples);
    const uint8_t *mask = f->mask ? f->mask + f->done * SEQUENCE : NULL;
    *batch = (calibration_batch){&f->input, 1, samples, mask, SEQUENCE};
    f->done += samples;
    return QRT_OK;
}

static inline bool progress(void *user, const char *stage, size_t done, size_t total)
{
    feed *f = user;
    if (strcmp(stage, "Calibrating") == 0)
        assert_int_equal(done, f->done);
    else
        assert_in_range(done, 1, total);
    return f->cancel_at == 0 || --f->cancel_at > 0;
}

static inline qrt_status quantize_with(graph *g, feed *f)
{
    const quantize_callbacks callbacks = {
        f, f->data ? next_batch : NULL, {f, progress}, "Calibrating"};
    f->done = 0;
    return quantize_graph(g, &f->options, &callbacks, &f->report, &test_error);
}

static inline graph *quantized_copy(const graph *g, feed f)
{
    graph *copy = graph_clone(test_arena, g);
    assert_ok(quantize_with(copy, &f));
    assert_ok(graph_infer(copy, &test_error));
    return copy;
}

static inline const float *output_of(const graph *g, named_tensor input)
{
    qrt_request *request = open_request(g, (session_options){.device = "REFERENCE", .threads = 1});
    assert_ok(request_run_with(request, &input, 1, &test_error));
    return qrt_request_output(request, 0)->data;
}

static inline const float *run(const graph *g, float *data)
{
    return output_of(g, input_of(data, SAMPLES));
}

static inline double rms_error(const graph *exact, const graph *quantized, float *data)
{
    const float *expected = run(exact, data);
    const float *got = run(quantized, data);
    double squares = 0;
    for (size_t i = 0; i < ELEMENTS; i++)
        squares += pow(got[i] - expected[i], 2);
    return sqrt(squares / ELEMENTS);
}

/* Of a layer whose inputs and weights are uniform in -1 to 1: each of WIDTH products carries two
 * errors, of variance step^2 / 12 times the other factor's 1/3. */
static inline double ideal_error(void)
{
    return sqrt(WIDTH * 2 / (127.0 * 127.0) / 12 / 3);
}

/* Channel 3 is -100 at the first position. Unsmoothed, the error is 36 times the ideal. */
static inline float *with_outliers(void)
{
    float *data = random_floats(ELEMENTS);
    for (size_t sample = 0; sample < SAMPLES; sample++)
        data[sample * SEQUENCE * WIDTH + 3] = -100;
    return data;
}

static inline void assert_same_outputs(const graph *a, const graph *b)
{
    float *data = random_floats(ELEMENTS);
    assert_memory_equal(run(a, data), run(b, data), ELEMENTS * sizeof(float));
}

#endif
