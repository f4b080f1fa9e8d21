/* qrt_predict_images, through libqrt.so. tests/python has the sweep over kinds of image. */
#include "core/formats/onnx/onnx.h"
#include "core/ops/builder.h"
#include "tests/api/calls.h"
#include "tests/cli/program.h"

enum { WIDTH = 4, HEIGHT = 2, AREA = WIDTH * HEIGHT, BYTES = AREA * 3 };

/* The model's output is the mean of each channel, so the right answer is a hand calculation. */
static qrt_model *channel_means(void)
{
    graph *g = graph_create(test_arena, "means");
    builder b = {.graph = g, .name = "mean", .error = &test_error};
    const dim *shape[] = {dim_symbol(g->dims, "batch"), dim_constant(g->dims, 3),
                          dim_constant(g->dims, HEIGHT), dim_constant(g->dims, WIDTH)};
    value *x = graph_add_input(g, "pixel_values", QRT_F32, 4, shape);
    graph_add_output(g, "means",
                     BUILD_WITH(&b, OP_REDUCE_MEAN, ATTRS(ATTR_INT("keepdims", 0)), x,
                                graph_int64s(g, (int64_t[]){2, 3}, 2)));
    assert_ok(b.status);
    assert_ok(onnx_write(g, test_path("m.onnx"), &test_error));
    return opened_model("m.onnx",
                        WORDS(ONE_THREAD, "task", "embedding", "mean", "10", "scale", "2"));
}

static void assert_means(const qrt_result *r, size_t index, const float pixel[3])
{
    const qrt_tensor *t = qrt_result_tensor(r, index, "embedding");
    assert_int_equal(t->shape[0], 3);
    for (size_t i = 0; i < 3; i++)
        assert_float_equal(((const float *)t->data)[i], (pixel[i] - 10) / 2, 1e-4);
}

static void pixels_of_each_depth_are_normalized_as_the_options_say(void **state)
{
    uint8_t grey[AREA], rgb[BYTES], rgba[AREA * 4];
    for (size_t i = 0; i < AREA; i++) {
        grey[i] = (uint8_t)(2 * i);
        memcpy(&rgb[3 * i], (uint8_t[]){10, 20, 200}, 3);
        memcpy(&rgba[4 * i], (uint8_t[]){90, 60, 30, 7}, 4);
    }
    const qrt_image images[] = {{sizeof(qrt_image), NULL, grey, sizeof grey, HEIGHT, WIDTH, 1},
                                {sizeof(qrt_image), NULL, rgb, sizeof rgb, HEIGHT, WIDTH, 3},
                                {sizeof(qrt_image), NULL, rgba, sizeof rgba, HEIGHT, WIDTH, 4}};
    qrt_model *model = channel_means();
    assert_string_equal(text_at(parse_json(qrt_model_json(model)), "takes"), "images");
    qrt_result *r;
    assert_ok(qrt_predict_images(model, images, 3, WORDS("batch", "2"), NULL, &r, &test_error));
    assert_means(kept_result(r), 0, (float[]){7, 7, 7});
    assert_means(r, 1, (float[]){10, 20, 200});
    assert_means(r, 2, (float[]){90, 60, 30});
}

static void a_wrong_image_is_named_by_its_index(void **state)
{
    static const uint8_t data[BYTES] = {0};
    const qrt_image good = {sizeof good, NULL, data, BYTES, HEIGHT, WIDTH, 3};
    const struct {
        qrt_image image;
        qrt_status status;
        const char *cause;
    } cases[] = {
        {{0, NULL, data, BYTES, HEIGHT, WIDTH, 3}, QRT_INVALID, "images[1]: its size"},
        {{sizeof good, .path = NULL}, QRT_INVALID, "images[1] needs either"},
        {{sizeof good, "a.png", .data = data}, QRT_INVALID, "images[1] needs either"},
        {{sizeof good, NULL, data, BYTES - 1, HEIGHT, WIDTH, 3}, QRT_INVALID, "images[1] has 23"},
        {{sizeof good, NULL, data, 16, HEIGHT, WIDTH, 2}, QRT_INVALID, "images[1] has shape"},
        {{sizeof good, NULL, data, 0, SIZE_MAX, 2, 1}, QRT_UNSUPPORTED, "over the limit"},
        {{sizeof good, NULL, data, .data_size = BYTES}, QRT_UNSUPPORTED, "images[1]: not a PNG"}};
    qrt_model *model = channel_means();
    for (size_t i = 0; i < COUNT_OF(cases); i++) {
        qrt_result *r;
        assert_fails(qrt_predict_images(model, (qrt_image[]){good, cases[i].image}, 2, NULL, NULL,
                                        &r, &test_error),
                     cases[i].status, cases[i].cause);
        assert_null(r);
    }
}

static void text_and_images_each_have_their_own_call(void **state)
{
    const qrt_image image = {sizeof image, .path = "a.png"};
    assert_fails(qrt_predict(channel_means(), WORDS("a"), NULL, 1, NULL, NULL, NULL, &test_error),
                 QRT_INVALID, "call qrt_predict_images");
    tiny_model("text", TINY_CLASSIFIER);
    assert_fails(qrt_predict_images(opened_model("text", WORDS(ONE_THREAD)), &image, 1, NULL, NULL,
                                    NULL, &test_error),
                 QRT_INVALID, "takes text, not images");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(pixels_of_each_depth_are_normalized_as_the_options_say),
        TEST(a_wrong_image_is_named_by_its_index),
        TEST(text_and_images_each_have_their_own_call),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
