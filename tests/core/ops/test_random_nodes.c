/* Random nodes, mostly nonsense. Whatever a shape rule accepts, the kernel must run or refuse
 * without a fault, which the sanitizers watch for; and elements derived as dims must be the ones
 * that the kernel computes. */
#include "core/ops/kernel.h"
#include "tests/support/by_hand.h"
#include "tests/support/test.h"

enum { TRIALS_FOR_AN_OP = 1500, LARGEST_RESULT = 4096, FEWEST_COMPARED = 10000 };

static int64_t random_number(void)
{
    static const int64_t extremes[] = {INT64_MIN, INT32_MIN, INT32_MAX, INT64_MAX};
    return test_random(12) ? (int64_t)test_random(6) - 2
                           : extremes[test_random(COUNT_OF(extremes))];
}

static value *random_operand(builder *b, qrt_type usual_type)
{
    static const qrt_type types[] = {QRT_I64, QRT_I64, QRT_I32, QRT_F32, QRT_BOOL, QRT_I8};
    tensor t = {.type = test_random(3) ? usual_type : types[test_random(COUNT_OF(types))],
                .rank = (int)(test_random(2) ? test_random(2) : test_random(4))};
    for (int axis = 0; axis < t.rank; axis++)
        t.shape[axis] = test_random(2) ? 1 : test_random(4);
    const dim **elements = ARENA_NEW(b->graph->arena, const dim *, tensor_count(&t));
    for (int64_t i = 0; i < tensor_count(&t); i++) {
        int64_t number = random_number();
        elements[i] = dim_constant(b->graph->dims, number);
        if (t.type == QRT_I64 && number >= -2 && number <= 2 && test_random(4) == 0)
            elements[i] = dim_mul(elements[i], hand_symbol(b, "n"));
    }
    return build_elements(b, elements, &t);
}

static node *random_node(builder *b, op_id op)
{
    const op_row *row = op_row_of(op);
    qrt_type usual_type = test_random(3) ? QRT_I64 : test_random(3) ? QRT_F32 : QRT_BOOL;
    value *inputs[ATTENTION_INPUTS] = {0};
    int count = (int)least_int(row->min_inputs + test_random(3), row->max_inputs);
    for (int i = 0; i < count; i++)
        inputs[i] = i < row->min_inputs || test_random(4) ? random_operand(b, usual_type) : NULL;
    node *n = graph_add_node(b->graph, NULL, op, "node", inputs, count,
                             (int)least_int(1 + test_random(3), row->max_outputs));
    char *rest = arena_printf(b->graph->arena, "%s", row->attributes ? row->attributes : "");
    for (char *name; (name = strtok_r(rest, " ", &rest));)
        if (test_random(2))
            node_set_attribute(
                b->graph, n,
                ATTR_INT(name, strcmp(name, "to") ? random_number() : test_random(17)));
    return n;
}

static int64_t *extents_at(const graph *g, int64_t symbol)
{
    int64_t *extents = ARENA_NEW(g->arena, int64_t, g->dims->all.count);
    for (size_t i = 0; i < g->dims->all.count; i++)
        extents[i] = symbol;
    dim_evaluate(g->dims, extents);
    return extents;
}

/* Leaves out the values that the rule has ruled out for the symbol, and huge results. */
static bool can_run(const graph *g, const node *n, const int64_t *extents)
{
    for (size_t i = 0; i < g->dims->all.count; i++) {
        const dim *d = g->dims->all.items[i];
        if (d->kind == DIM_SYMBOL && (d->substitute || extents[i] > d->limit))
            return false;
    }
    for (int i = 0; i < n->output_count; i++) {
        int64_t count = 1;
        for (int axis = 0; axis < n->outputs[i]->rank && count <= LARGEST_RESULT; axis++)
            count *= greatest_int(
                least_int(extents[n->outputs[i]->shape[axis]->id], LARGEST_RESULT + 1), 1);
        if (count > LARGEST_RESULT)
            return false;
    }
    return true;
}

/* Returns how many elements it could compare. */
static int64_t try_node(op_id op)
{
    builder b = new_builder();
    node *n = random_node(&b, op);
    int64_t symbol = test_random(4), compared = 0;
    tensor *values;
    if (node_infer(b.graph, n, NULL) != QRT_OK)
        return 0;
    const int64_t *extents = extents_at(b.graph, symbol);
    if (!can_run(b.graph, n, extents) || hand_run(b.graph, NULL, symbol, &values) != QRT_OK)
        return 0;
    for (int i = 0; i < n->output_count; i++) {
        const value *v = n->outputs[i];
        for (int64_t k = 0; v->elements && k < tensor_count(&values[v->id]); k++, compared++) {
            int64_t derived = extents[v->elements[k]->id], computed = integer_at(&values[v->id], k);
            bool overflows = v->elements[k]->kind != DIM_CONSTANT &&
                             (derived > INT32_MAX || derived < INT32_MIN);
            if (derived != computed && !overflows)
                fail_msg("%s: %s is not %lld when n is %lld", op_row_of(op)->name,
                         dim_text(v->elements[k]).text, (long long)computed, (long long)symbol);
        }
    }
    return compared;
}

static void derived_elements_are_those_that_kernels_compute(void **state)
{
    (void)state;
    arena *whole = test_arena;
    int64_t compared = 0;
    for (op_id op = 0; op < OP_COUNT; op++)
        for (int trial = 0; trial < TRIALS_FOR_AN_OP && op != OP_IF && op != OP_LOOP; trial++) {
            test_arena = arena_create(whole);
            compared += try_node(op);
            arena_destroy(test_arena);
        }
    test_arena = whole;
    assert_in_range(compared, FEWEST_COMPARED, INT64_MAX);
}

int main(void)
{
    const struct CMUnitTest tests[] = {TEST(derived_elements_are_those_that_kernels_compute)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
