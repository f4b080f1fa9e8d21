/* Trained networks, calibrated on real digits, are the same function once saved and read back. */
#include "core/formats/onnx/onnx.h"
#include "tests/support/quantizing.h"
#include "tests/support/running.h"

#include <zlib.h>

#define DIGITS "data/mnist/t10k-images-idx3-ubyte.gz"

enum { IDX_HEADER = 16, SIDE = 28, AREA = SIDE * SIDE, CALIBRATION = 100, COMPARED = 100 };

typedef struct digits {
    named_tensor input;
    float *pixels;
    size_t given;
} digits;

static digits read_digits(const graph *g)
{
    static uint8_t bytes[IDX_HEADER + (CALIBRATION + COMPARED) * AREA];
    gzFile file = gzopen(shared_path(DIGITS), "rb");
    assert_int_equal(gzread(file, bytes, sizeof bytes), sizeof bytes);
    gzclose(file);
    float *pixels = ARENA_NEW(test_arena, float, sizeof bytes);
    for (size_t i = IDX_HEADER; i < sizeof bytes; i++)
        pixels[i - IDX_HEADER] = ((float)bytes[i] / 255 - 0.1307F) / 0.3081F;
    return (digits){{g->inputs.items[0]->name, {QRT_F32, 4, {1, 1, SIDE, SIDE}, NULL}}, pixels, 0};
}

static const named_tensor *next_digit(digits *d)
{
    d->input.tensor.data = d->pixels + d->given++ * AREA;
    return &d->input;
}

static qrt_status next_batch(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    digits *d = user;
    if (d->given < CALIBRATION)
        *batch = (calibration_batch){next_digit(d), 1, .samples = 1};
    return QRT_OK;
}

static void check_model(const char *path, const char *calibrator_name)
{
    graph *g = optimized_model(shared_path(path));
    digits d = read_digits(g);
    quantize_options options = {.session = {.device = "CPU", .threads = 1}};
    assert_ok(rules_add(test_arena, &options.rules,
                        (layer_rule){.key = "calibrator", .value = calibrator_name}, &test_error));
    quantize_report report;
    assert_ok(
        quantize_graph(g, &options, &(quantize_callbacks){&d, next_batch}, &report, &test_error));
    assert_int_equal(report.kept_float.count, 0);
    assert_ok(onnx_write(g, test_path("int8.onnx"), &test_error));
    qrt_request *kept = open_request(g, options.session);
    qrt_request *saved = open_request(optimized_model(test_path("int8.onnx")), options.session);
    for (int i = 0; i < COMPARED; i++) {
        const named_tensor *x = next_digit(&d);
        assert_ok(request_run_with(kept, x, 1, &test_error));
        assert_ok(request_run_with(saved, x, 1, &test_error));
        const tensor expected = output_at(kept, 0), got = output_at(saved, 0);
        assert_close(&got, &expected, 0, 0);
    }
}

static void a_saved_network_gives_the_same_bits_under_each_calibrator(void **state)
{
    (void)state;
    static const char *const names[] = {"absmax", "hist", "kl"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        check_model("data/models/mnist/lenet.onnx", names[i]);
        check_model("data/models/mnist/burn_mnist_bn.onnx", names[i]);
    }
}

int main(void)
{
    require_shared(DIGITS);
    const struct CMUnitTest tests[] = {
        TEST(a_saved_network_gives_the_same_bits_under_each_calibrator),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
