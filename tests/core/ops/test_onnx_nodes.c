/* ONNX's own node tests, from the package libonnx-testdata. */
#include "core/base/protobuf.h"
#include "core/formats/onnx/onnx.h"
#include "core/formats/onnx/schema.h"
#include "core/ops/kernel.h"
#include "tests/support/by_hand.h"
#include "tests/support/tensor_file.h"
#include "tests/support/test.h"

#include <glob.h>
#include <math.h>

#define NODE_TESTS "/usr/share/libonnx-testdata/data/node"

enum { FEWEST_PASSED = 834, SKIPPED = 77 };

static bool agrees(const tensor *got, const tensor *expected)
{
    const double absolute = 1e-6, relative = 1e-3;
    if (got->type != expected->type || got->rank != expected->rank ||
        memcmp(got->shape, expected->shape, got->rank * sizeof got->shape[0]) != 0)
        return false;
    for (int64_t i = 0; i < tensor_count(got); i++) {
        double a = real_at(got, i), b = real_at(expected, i);
        bool close =
            a == b || (isnan(a) && isnan(b)) || fabs(a - b) <= absolute + relative * fabs(b);
        if (type_is_float(got->type) ? !close : integer_at(got, i) != integer_at(expected, i))
            return false;
    }
    return true;
}

static const char *data_path(const char *folder, const char *role, size_t index)
{
    return arena_printf(test_arena, "%s/test_data_set_0/%s_%zu.pb", folder, role, index);
}

/* A field's key and its length, the latter padded to four bytes. */
enum { HEADER_BYTES = 5 };
static void put_header(FILE *out, int field, size_t length)
{
    const int delimited = 2, more = 0x80;
    fputc(field << 3 | delimited, out);
    for (int i = 1; i < HEADER_BYTES; i++, length >>= 7)
        fputc((int)(length % more) | (i + 1 < HEADER_BYTES ? more : 0), out);
}

static void put_field(FILE *out, int field, bytes content)
{
    put_header(out, field, content.size);
    fwrite(content.data, 1, content.size, out);
}

/* The tests pass axes and shapes as inputs, where models have constants. This writes a copy of the
 * model with an initializer for each input. */
static qrt_status freeze_inputs(const char *folder, const char **path)
{
    LIST(bytes) inputs = {0};
    size_t added = 0;
    bytes content;
    while (file_load(test_arena, data_path(folder, "input", inputs.count), &content, NULL) ==
           QRT_OK) {
        LIST_PUSH(test_arena, inputs, content);
        added += HEADER_BYTES + content.size;
    }
    TRY(file_load(test_arena, *path, &content, &test_error));
    *path = test_path(strrchr(folder, '/') + 1);
    FILE *out = fopen(*path, "wb");
    assert_non_null(out);
    bool damaged = false;
    for (message m = wire_open(content, &damaged); wire_next(&m);) {
        if (m.field == MODEL_IR_VERSION)
            fprintf(out, "%c%c", MODEL_IR_VERSION << 3, (int)m.varint);
        if (m.field == MODEL_OPSET_IMPORT)
            put_field(out, MODEL_OPSET_IMPORT, m.content);
        if (m.field != MODEL_GRAPH)
            continue;
        put_header(out, MODEL_GRAPH, m.content.size + added);
        fwrite(m.content.data, 1, m.content.size, out);
        for (size_t i = 0; i < inputs.count; i++)
            put_field(out, GRAPH_INITIALIZER, inputs.items[i]);
    }
    assert_int_equal(fclose(out), 0);
    return QRT_OK;
}

/* hand_run cannot size outputs. tests/python/test_onnx_nodes.py runs such graphs. */
static bool needs_a_session(const graph *g)
{
    FOR_EACH_NODE (n, g)
        if (op_sizes_outputs(n->op))
            return true;
    return false;
}

static qrt_status run_case(const char *folder)
{
    const char *path = path_join(test_arena, folder, "model.onnx");
    model m = {0};
    qrt_status status = onnx_read(test_arena, path, &m, &test_error);
    if (status == QRT_OK ? needs_a_session(m.graph)
                         : strstr(test_error.message, "depends on tensor data") != NULL) {
        m = (model){0};
        TRY(freeze_inputs(folder, &path));
        status = onnx_read(test_arena, path, &m, &test_error);
    }
    TRY(status);
    const graph *g = m.graph;
    if (needs_a_session(g))
        return FAIL(&test_error, QRT_UNSUPPORTED, "%s: needs a session", folder);
    tensor *inputs = ARENA_NEW(test_arena, tensor, g->inputs.count), *values;
    named_tensor data;
    for (size_t i = 0; i < g->inputs.count; i++) {
        TRY(read_tensor_file(data_path(folder, "input", i), &data));
        inputs[i] = data.tensor;
    }
    TRY(hand_run(g, inputs, 0, &values));
    for (size_t i = 0; i < g->outputs.count; i++) {
        TRY(read_tensor_file(data_path(folder, "output", i), &data));
        if (!agrees(&values[g->outputs.items[i].value->id], &data.tensor))
            return FAIL(&test_error, QRT_INVALID, "output %zu is wrong", i);
    }
    return QRT_OK;
}

static bool is_left_out(const char *folder)
{
    static const char *const words[] = {
        "BFLOAT16", /* its data is stored as uint16 */
        "adagrad",
        "adam",
        "momentum", /* optimizers for training */
        "bernoulli",
        "training_dropout",                   /* random */
        "maxunpool_export_with_output_shape", /* ONNX has since changed its answer */
        "downsample_scales_cubic_align",
        "downsample_scales_linear_align" /* runtimes disagree */
    };
    for (size_t i = 0; i < COUNT_OF(words); i++)
        if (strstr(folder, words[i]))
            return true;
    return false;
}

/* An unknown op, or one of the limits that docs/operators.md lists. */
static bool is_documented_refusal(void)
{
    static const char *const causes[] = {"unsupported op",  "string is not", "element type 8 ",
                                         "only tensors",    "is uint64",     "training",
                                         "needs a session", "needs opset 9"};
    const char *cause = strstr(test_error.message, ": ");
    for (size_t i = 0; cause && i < COUNT_OF(causes); i++)
        if (strstr(cause, causes[i]))
            return true;
    return false;
}

static void each_test_passes_or_is_refused_as_unsupported(void **state)
{
    (void)state;
    glob_t found;
    assert_int_equal(glob(NODE_TESTS "/test_*", 0, NULL, &found), 0);
    size_t passed = 0, wrong = 0, total = found.gl_pathc;
    for (size_t i = 0; i < total; i++) {
        if (is_left_out(found.gl_pathv[i]))
            continue;
        qrt_status status = run_case(found.gl_pathv[i]);
        passed += status == QRT_OK;
        if (status != QRT_OK && (status != QRT_UNSUPPORTED || !is_documented_refusal())) {
            print_error("%s: %s\n", found.gl_pathv[i], test_error.message);
            wrong++;
        }
    }
    globfree(&found);
    print_message("%zu of %zu passed\n", passed, total);
    assert_int_equal(wrong, 0);
    assert_in_range(passed, FEWEST_PASSED, total);
}

int main(void)
{
    if (!folder_exists(NODE_TESTS)) {
        print_message("skipped: %s is absent; install libonnx-testdata\n", NODE_TESTS);
        return SKIPPED;
    }
    const struct CMUnitTest tests[] = {TEST(each_test_passes_or_is_refused_as_unsupported)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
