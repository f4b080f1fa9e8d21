/* The tables of ops that the readers know: docs/operators.md lists them, and no input crashes one.
 * With QRT_UPDATE_DOCS set, the first test rewrites the lists. */
#include "core/formats/lower/sequence.h"
#include "core/formats/openvino/layers.h"
#include "tests/support/by_hand.h"
#include "tests/support/test.h"

#include <stdlib.h>

#define DOCUMENT SOURCE_DIR "/docs/operators.md"
#define MARK "<!-- The rest is generated: QRT_UPDATE_DOCS=1 build/bin/core.formats.operators -->\n"

enum { LINE_WIDTH = 110 };

typedef LIST(lowered_op) op_list;

static int by_name(const void *a, const void *b)
{
    return strcmp(((const lowered_op *)a)->name, ((const lowered_op *)b)->name);
}

static void print_list(FILE *out, const char *title, op_list ops)
{
    qsort(ops.items, ops.count, sizeof *ops.items, by_name);
    fprintf(out, "\n## %s (%zu)\n", title, ops.count);
    for (size_t i = 0, column = LINE_WIDTH; i < ops.count; i++) {
        const bool wraps = column + strlen(ops.items[i].name) >= LINE_WIDTH;
        column = (wraps ? 0 : column) + (size_t)fprintf(out, "%s%s%c", wraps ? "\n" : " ",
                                                        ops.items[i].name,
                                                        i + 1 < ops.count ? ',' : '.');
    }
    const char *header = "\n\n| Op | Limits |\n|---|---|";
    for (size_t i = 0; i < ops.count; i++) {
        if (ops.items[i].limits) {
            fprintf(out, "%s\n| %s | %s |", header, ops.items[i].name, ops.items[i].limits);
            header = "";
        }
    }
    fputc('\n', out);
}

/* Those of ONNX Runtime's domain, without its name, or the others. */
static op_list rows_of(const lowered_op *const *families, bool microsoft)
{
    op_list ops = {0};
    for (; *families; families++) {
        for (const lowered_op *row = *families; row->name; row++) {
            if ((strstr(row->name, MICROSOFT) != NULL) != microsoft)
                continue;
            LIST_PUSH(test_arena, ops, *row);
            ops.items[ops.count - 1].name += microsoft ? strlen(MICROSOFT) : 0;
        }
    }
    return ops;
}

static void the_document_lists_the_tables(void **state)
{
    (void)state;
    char *document = NULL, *made = NULL;
    size_t size = 0;
    assert_ok(file_read_text(test_arena, DOCUMENT, 1 << 20, &document, &size, &test_error));
    const char *mark = strstr(document, MARK);
    assert_non_null(mark);
    FILE *out = open_memstream(&made, &size);
    fprintf(out, "%.*s" MARK, (int)(mark - document), document);
    op_list own = {0};
    for (op_id op = 0; op < OP_COUNT; op++)
        if (!op_has(op, TRAIT_OWN) && !find_lowered(lowered_families, op_row_of(op)->name))
            LIST_PUSH(test_arena, own, (lowered_op){.name = op_row_of(op)->name});
    LIST_PUSH(test_arena, own, (lowered_op){.name = "If"});
    LIST_PUSH(test_arena, own, (lowered_op){.name = "Loop"});
    print_list(out, "ONNX ops that the graph has", own);
    op_list lowered = rows_of(lowered_families, false);
    LIST_PUSH(test_arena, lowered, (lowered_op){.name = "Scan", .limits = "from opset 9"});
    for (size_t i = 0; sequence_op_name(i); i++)
        LIST_PUSH(test_arena, lowered, (lowered_op){.name = sequence_op_name(i)});
    print_list(out, "ONNX ops that are lowered to other ops", lowered);
    print_list(out, "ONNX Runtime's ops, in the domain com.microsoft",
               rows_of(lowered_families, true));
    print_list(out, "OpenVINO's layers", rows_of(layer_families, false));
    assert_int_equal(fclose(out), 0);
    arena_defer(test_arena, free, made);
    if (getenv("QRT_UPDATE_DOCS")) {
        output_file *file = NULL;
        assert_ok(output_file_open(test_arena, DOCUMENT, &file, &test_error));
        fputs(made, file->stream);
        assert_ok(output_file_commit(file, &test_error));
    } else if (strcmp(made, document) != 0) {
        fail_msg("%s is out of date; run this test with QRT_UPDATE_DOCS=1", DOCUMENT);
    }
}

static value *random_operand(builder *b, qrt_type usual_type, int usual_rank)
{
    static const qrt_type types[] = {QRT_F32, QRT_I64, QRT_I64, QRT_U8, QRT_BOOL};
    tensor t = {.type = test_random(3) ? usual_type : types[test_random(COUNT_OF(types))],
                .rank = test_random(2) ? usual_rank : (int)test_random(3)};
    const dim *shape[QRT_MAX_RANK];
    for (int axis = 0; axis < t.rank; axis++) {
        t.shape[axis] = test_random(4) ? 2 : test_random(4);
        shape[axis] =
            test_random(4) ? dim_constant(b->graph->dims, t.shape[axis]) : hand_symbol(b, "n");
    }
    if (test_random(3) == 0)
        return graph_add_input(b->graph, "x", t.type, t.rank, shape);
    t.data = arena_alloc(test_arena, tensor_bytes(&t), 1);
    for (int64_t i = 0; i < tensor_count(&t); i++)
        element_set_real(t.data, t.type, i, (double)test_random(5) - 1);
    return graph_constant(b->graph, "constant", &t);
}

/* Attributes that many ops need before they get far. The source node's row lets the others pass. */
static void add_attributes(source_node *src, bool as_text)
{
    static const char *const names[] = {"axis",       "num_heads", "q_num_heads", "kv_num_heads",
                                        "num_groups", "blocksize", "levels",      "is_causal"};
    static const char *const equations[] = {"ab,bc", "...a,...a->...", "aa->a", "abc,c,a->b"};
    for (size_t i = 0; i < COUNT_OF(names); i++) {
        const int64_t number = test_random(3);
        const char *text = arena_printf(test_arena, "%d", (int)number);
        const attribute whole = {names[i], ATTRIBUTE_INT, 1,
                                 arena_copy(test_arena, &number, sizeof number)};
        if (test_random(4))
            LIST_PUSH(test_arena, src->attributes, as_text ? ATTR_TEXT(names[i], text) : whole);
    }
    const char *equation = equations[test_random(COUNT_OF(equations))];
    LIST_PUSH(test_arena, src->attributes, ATTR_TEXT("equation", equation));
}

/* Returns whether the node was accepted. */
static bool try_row(const lowered_op *row, bool as_text)
{
    value *outputs[2] = {0};
    source_node src = {.builder = new_builder(),
                       .scratch = test_arena,
                       .row = row,
                       .opset = 1 + test_random(24),
                       .op = row->name,
                       .name = "node",
                       .output_count = 1 + (test_random(4) == 0),
                       .outputs = outputs};
    const qrt_type type = test_random(4) ? QRT_F32 : QRT_U8;
    const int rank = (int)test_random(test_random(8) ? 5 : QRT_MAX_RANK + 1);
    const int most = row->max_inputs < 20 ? row->max_inputs : row->min_inputs + 3;
    const int count = row->min_inputs + (int)test_random((uint32_t)(most - row->min_inputs + 1));
    for (int i = 0; i < count; i++)
        LIST_PUSH(test_arena, src.inputs,
                  as_text || test_random(12) ? random_operand(&src.builder, type, rank) : NULL);
    add_attributes(&src, as_text);
    if (add_source_node(&src) != QRT_OK) {
        assert_non_null(strstr(test_error.message, "\"node"));
        return false;
    }
    assert_non_null(outputs[0]);
    return true;
}

static void random_nodes_are_built_or_refused(void **state)
{
    enum { TRIALS_FOR_AN_OP = 300, FEWEST_BUILT = 5000 };
    (void)state;
    arena *whole = test_arena;
    int built = 0;
    for (int as_text = 0; as_text < 2; as_text++) {
        for (const lowered_op *const *f = as_text ? layer_families : lowered_families; *f; f++) {
            for (const lowered_op *row = *f; row->name; row++) {
                for (int trial = 0; trial < TRIALS_FOR_AN_OP; trial++) {
                    test_arena = arena_create(whole);
                    built += try_row(row, as_text);
                    arena_destroy(test_arena);
                }
            }
        }
    }
    test_arena = whole;
    assert_in_range(built, FEWEST_BUILT, INT_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(the_document_lists_the_tables),
                                       TEST(random_nodes_are_built_or_refused)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
