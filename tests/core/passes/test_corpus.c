/* Real exporters' graphs against ONNX Runtime's outputs. */
#include "core/base/json.h"
#include "core/formats/numpy/npz.h"
#include "core/formats/onnx/onnx.h"
#include "core/passes/independence.h"
#include "core/passes/passes.h"
#include "tests/support/running.h"

static void check_placement(const qrt_request *request, const char *device_name)
{
    const profile_row *rows = NULL;
    size_t products = 0;
    for (size_t i = request_profile(request, &rows); i-- > 0;) {
        if (strcmp(rows[i].op, "Linear") != 0 && strcmp(rows[i].op, "Conv") != 0 &&
            strcmp(rows[i].op, "Attention") != 0)
            continue;
        assert_string_equal(rows[i].device, device_name);
        products++;
    }
    assert_true(products > 0);
}

static void check_set(const char *folder, const graph *g, const char *device_name, int set,
                      const json_t *facts)
{
    named_tensor *inputs = NULL;
    named_tensor *expected = NULL;
    size_t input_count = 0;
    size_t output_count = 0;
    assert_ok(npz_read(test_arena, arena_printf(test_arena, "%s/in_%d.npz", folder, set), &inputs,
                       &input_count, &test_error));
    assert_ok(npz_read(test_arena, arena_printf(test_arena, "%s/out_%d.npz", folder, set),
                       &expected, &output_count, &test_error));
    qrt_request *request =
        open_request(g, (session_options){.device = device_name, .profile = true});
    assert_ok(request_run_with(request, inputs, input_count, &test_error));
    check_placement(request, device_name);
    for (size_t i = 0; i < output_count; i++) {
        tensor got = output_named(request, expected[i].name);
        assert_close(&got, &expected[i].tensor, json_real_value(json_object_get(facts, "atol")),
                     json_real_value(json_object_get(facts, "rtol")));
    }
}

static void check_fusion(const graph *g, const char *name, const json_t *facts)
{
    assert_int_equal(count_ops(g, OP_ATTENTION),
                     json_real_value(json_object_get(facts, "attention_blocks")));
    static const op_id fused_away[] = {
        OP_MATMUL,      OP_MATMUL_INTEGER,  OP_GEMM, OP_SOFTMAX, OP_ERF,
        OP_REDUCE_MEAN, OP_DYNAMIC_QUANTIZE};
    for (size_t i = 0; i < COUNT_OF(fused_away); i++)
        assert_int_equal(count_ops(g, fused_away[i]), 0);
    /* A QDQ pair between a product and its activation keeps the two apart. */
    if (!strstr(name, "qdq"))
        assert_int_equal(count_ops(g, OP_GELU), 0);
    /* An image is made channels-last once; LeNet's has one channel, but is flattened later. */
    const bool sees_images = count_ops(g, OP_CONV) > 0;
    /* Keys and values that come in or go out do so with their heads apart. */
    if (!strstr(name, "with_past"))
        assert_int_equal(count_ops(g, OP_TRANSPOSE), sees_images);
    assert_int_equal(count_ops(g, OP_EMBEDDING), !sees_images);
    /* All that is left between convolutions is ViT's table of positions. */
    if (sees_images)
        assert_int_equal(count_ops(g, OP_ADD) + count_ops(g, OP_MUL) + count_ops(g, OP_RELU),
                         strcmp(name, "vit") == 0);
    const bool quantized = strstr(name, "dynamic") || strstr(name, "qdq") || strstr(name, "nncf") ||
                           strstr(name, "qoperator");
    FOR_EACH_NODE (n, g)
        assert_true((n->op != OP_LINEAR && n->op != OP_CONV) ||
                    quantized == (n->input_quant[LINEAR_X] != NULL));
}

static void case_matches_and_is_fused(void **state)
{
    const char *folder = path_join(test_arena, shared_path("corpus"), *state);
    json_t *facts = NULL;
    assert_ok(json_read_file(test_arena, path_join(test_arena, folder, "case.json"), &facts,
                             &test_error));
    const graph *g = optimized_model(folder);
    check_fusion(g, *state, facts);
    assert_true(graph_independence(test_arena, g).batches);
    for (int set = 0; set < 2; set++) {
        check_set(folder, g, "REFERENCE", set, facts);
        check_set(folder, g, "CPU", set, facts);
    }
    assert_ok(onnx_write(g, test_path("saved.onnx"), &test_error));
    g = optimized_model(test_path("saved.onnx"));
    check_fusion(g, *state, facts);
    assert_true(graph_independence(test_arena, g).batches);
    check_set(folder, g, "CPU", 0, facts);
}

static void an_exported_t5_encoder_skips_padding(void **state)
{
    (void)state;
    graph *g = optimized_model(shared_path("corpus/t5_encoder"));
    assert_ok(skip_padding(g, true, &test_error));
    FOR_EACH_NODE (n, g)
        if (n->op == OP_LINEAR)
            assert_string_equal(dim_text(n->outputs[0]->shape[1]).text, "tokens");
}

#define CASE(name)                                                                                 \
    {                                                                                              \
        name, case_matches_and_is_fused, test_begin, test_end, name                                \
    }

int main(void)
{
    require_shared("corpus");
    const struct CMUnitTest tests[] = {
        CASE("bert_eager_opset11"),
        CASE("bert_eager_opset17"),
        CASE("bert_sdpa_opset14"),
        CASE("bert_dynamo"),
        CASE("bert_external_data"),
        CASE("distilbert"),
        CASE("t5_encoder"),
        CASE("t5_decoder_with_past"),
        CASE("bert_qa_tf2onnx"),
        CASE("bert_matmulnbits"),
        CASE("bert_nncf"),
        CASE("bert_ort_dynamic"),
        CASE("bert_ort_static_qdq"),
        CASE("bert_ort_optimized"),
        CASE("bert_ort_optimized_dynamic"),
        CASE("bert_ort_optimized_fp16"),
        CASE("lenet_batchnorm"),
        CASE("resnet"),
        CASE("resnet_ort_qoperator"),
        CASE("vit"),
        TEST(an_exported_t5_encoder_skips_padding),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
