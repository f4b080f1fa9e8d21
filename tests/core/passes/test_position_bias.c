/* Biases by query and key: exporters' spellings of them, and skipping padding around them. */
#include "core/passes/passes.h"
#include "tests/support/by_hand.h"
#include "tests/support/running.h"
#include "tests/support/tiny_t5.h"

enum { SENTENCES = 4, LENGTH = 9, TOKENS = SENTENCES * LENGTH };

static tensor result_of(const graph *g, session_options options, const named_tensor *inputs)
{
    options.device = "CPU";
    qrt_request *request = open_request(g, options);
    assert_ok(request_run_with(request, inputs, g->inputs.count, &test_error));
    return output_at(request, 0);
}

static bool encoder_is_packed(const graph *g)
{
    const node *first = g->first;
    while (first->op != OP_LINEAR || strncmp(first->name, "encoder.", strlen("encoder.")) != 0)
        first = first->next;
    return first->outputs[0]->shape[1] != g->inputs.items[0]->shape[1];
}

static void any_mask_gives_the_padded_answer(void **state)
{
    (void)state;
    const graph *g = optimized_model(tiny_t5("t5", TINY_FLAN_T5));
    graph *skipping = graph_clone(test_arena, g);
    assert_ok(skip_padding(skipping, false, &test_error));
    assert_true(encoder_is_packed(skipping));
    int64_t ids[TOKENS], mask[TOKENS];
    for (int i = 0; i < TOKENS; i++) {
        const int at = i % LENGTH;
        const int64_t right_left_holes_none[SENTENCES] = {at<4, at> 5, at % 3 != 1, 0};
        mask[i] = right_left_holes_none[i / LENGTH];
        ids[i] = test_random(TINY_T5_VOCABULARY);
    }
    const named_tensor inputs[] = {{"input_ids", {QRT_I64, 2, {SENTENCES, LENGTH}, ids}},
                                   {"attention_mask", {QRT_I64, 2, {SENTENCES, LENGTH}, mask}},
                                   {"decoder_input_ids", {QRT_I64, 2, {SENTENCES, 2}, ids}}};
    const tensor padded = result_of(g, (session_options){.keep_padding = true}, inputs);
    const tensor packed = result_of(g, (session_options){0}, inputs);
    assert_close(&packed, &padded, 1e-5, 1e-5);
}

static void a_bias_that_could_outweigh_the_mask_keeps_the_padding(void **state)
{
    (void)state;
    graph *g = optimized_model(tiny_t5("t5", TINY_T5));
    node *lookup = g->first;
    while (lookup->op != OP_GATHER)
        lookup = lookup->next;
    const tensor table = random_tensor(2, value_layout(lookup->inputs[0]).shape);
    *(float *)table.data = 2e4F;
    node_set_input(lookup, 0, graph_constant(g, "table", &table));
    assert_ok(skip_padding(g, false, &test_error));
    assert_false(encoder_is_packed(g));
}

/* y scattered over zeros at the positions (row, column), or with `swapped` at (column, row). */
static int scatters_left(bool swapped, const char *expected)
{
    builder b = new_builder();
    graph *g = b.graph;
    value *y = hand_input(&b, QRT_F32, "[n,n]");
    value *shape = BUILD(&b, OP_SHAPE, y);
    value *numbers = BUILD(&b, OP_RANGE, graph_scalar(g, QRT_I64, 0),
                           build_dim(&b, y->shape[0], QRT_I64), graph_scalar(g, QRT_I64, 1));
    value *last = hand_constant(&b, QRT_I64, "[1] -1");
    value *rows = BUILD(&b, OP_EXPAND, BUILD(&b, OP_UNSQUEEZE, numbers, last), shape);
    value *axes[] = {BUILD(&b, OP_UNSQUEEZE, rows, last),
                     BUILD(&b, OP_UNSQUEEZE, BUILD(&b, OP_EXPAND, numbers, shape), last)};
    value *indices =
        BUILD_WITH(&b, OP_CONCAT, ATTRS(ATTR_INT("axis", -1)), axes[swapped], axes[!swapped]);
    graph_add_output(g, "z",
                     BUILD(&b, OP_SCATTER_ND, BUILD(&b, OP_CONSTANT_OF_SHAPE, shape), indices, y));
    assert_ok(b.status);
    assert_ok(graph_optimize(g, &test_error));
    const named_tensor input = {y->name, {QRT_F32, 2, {2, 2}, (float[]){1, 2, 3, 4}}};
    const tensor z = result_of(g, (session_options){0}, &input);
    assert_tensor(&z, expected);
    return count_ops(g, OP_SCATTER_ND);
}

static void only_a_scatter_over_every_position_in_order_is_dropped(void **state)
{
    (void)state;
    assert_int_equal(scatters_left(false, "[2,2] 1 2 3 4"), 0);
    assert_int_equal(scatters_left(true, "[2,2] 1 3 2 4"), 1);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(any_mask_gives_the_padded_answer),
        TEST(a_bias_that_could_outweigh_the_mask_keeps_the_padding),
        TEST(only_a_scatter_over_every_position_in_order_is_dropped),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
