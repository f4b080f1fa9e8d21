#include "tests/support/by_hand.h"

#include "tests/support/test.h"

#include <ctype.h>
#include <math.h>
#include <stdlib.h>

static tensor parse_tensor(qrt_type type, const char *text)
{
    tensor t = {.type = type};
    char *rest = (char *)text + 1;
    while (*rest != ']')
        t.shape[t.rank++] = strtoll(rest + (*rest == ','), &rest, 10);
    rest++;
    t.data = arena_alloc(test_arena, tensor_count(&t), type_bytes(type));
    for (int64_t i = 0; i < tensor_count(&t); i++) {
        assert_int_equal(*rest, ' ');
        if (type_is_float(type))
            element_set_real(t.data, type, i, strtod(rest, &rest));
        else
            element_set_integer(t.data, type, i, strtoll(rest, &rest, 10));
    }
    assert_string_equal(rest, "");
    return t;
}

value *hand_constant(builder *b, qrt_type type, const char *text)
{
    tensor t = parse_tensor(type, text);
    return graph_constant(b->graph, "constant", &t);
}

const dim *hand_symbol(builder *b, const char *name)
{
    dim_table *table = b->graph->dims;
    for (size_t i = 0; i < table->all.count; i++)
        if (table->all.items[i]->name && strcmp(table->all.items[i]->name, name) == 0)
            return table->all.items[i];
    return dim_symbol(table, name);
}

value *hand_input(builder *b, qrt_type type, const char *shape)
{
    const dim *dims[QRT_MAX_RANK];
    int rank = 0;
    char *rest = arena_printf(test_arena, "%s", shape);
    for (char *word; (word = strtok_r(rest, "[,]", &rest));)
        dims[rank++] = isdigit((unsigned char)*word)
                           ? dim_constant(b->graph->dims, strtoll(word, NULL, 10))
                           : hand_symbol(b, word);
    const char *name = arena_printf(test_arena, "input%zu", b->graph->inputs.count);
    return graph_add_input(b->graph, name, type, rank, dims);
}

static qrt_status find_extents(const graph *g, const tensor *inputs, int64_t spare,
                               int64_t *extents)
{
    for (size_t i = 0; i < g->dims->all.count; i++)
        extents[i] = spare;
    for (size_t i = 0; i < g->inputs.count; i++)
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++)
            extents[g->inputs.items[i]->shape[axis]->id] = inputs[i].shape[axis];
    dim_evaluate(g->dims, extents);
    for (size_t i = 0; i < g->dims->checks.count; i++) {
        const dim_check *check = &g->dims->checks.items[i];
        int64_t left = extents[check->left->id], right = extents[check->right->id];
        if (check->equal ? left != right : left > right)
            return FAIL(&test_error, QRT_INVALID, "%s: a check of extents failed", check->where);
    }
    return QRT_OK;
}

static qrt_status run_node(const node *n, const int64_t *extents, tensor *values)
{
    tensor *inputs = ARENA_NEW(test_arena, tensor, n->input_count);
    for (int i = 0; i < n->input_count; i++) {
        const value *v = n->inputs[i];
        if (v)
            inputs[i] = v->data ? constant_tensor(test_arena, v) : values[v->id];
    }
    tensor *outputs = ARENA_NEW(test_arena, tensor, n->output_count);
    for (int i = 0; i < n->output_count; i++) {
        const value *v = n->outputs[i];
        outputs[i] = (tensor){.type = v->type, .rank = v->rank};
        for (int axis = 0; axis < v->rank; axis++)
            outputs[i].shape[axis] = extents[v->shape[axis]->id];
        outputs[i].data = arena_alloc(test_arena, tensor_bytes(&outputs[i]), 1);
        memset(outputs[i].data, 'x', tensor_bytes(&outputs[i]));
        values[v->id] = outputs[i];
    }
    return op_row_of(n->op)->run(&(kernel_call){n, inputs, outputs, extents, &test_error, NULL});
}

qrt_status hand_run(const graph *g, const tensor *inputs, int64_t spare_extent, tensor **values)
{
    int64_t *extents = ARENA_NEW(test_arena, int64_t, g->dims->all.count);
    *values = ARENA_NEW(test_arena, tensor, g->value_ids);
    TRY(find_extents(g, inputs, spare_extent, extents));
    for (size_t i = 0; i < g->inputs.count; i++)
        (*values)[g->inputs.items[i]->id] = inputs[i];
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value;
        if (v->data)
            (*values)[v->id] = constant_tensor(test_arena, v);
    }
    FOR_EACH_NODE (n, g)
        TRY(run_node(n, extents, *values));
    return QRT_OK;
}

void check_tensor_is(const tensor *t, const char *text, const char *file, int line)
{
    const double tolerance = 1e-6;
    tensor expected = parse_tensor(t->type, text);
    _assert_string_equal(shape_text(t->shape, t->rank).text,
                         shape_text(expected.shape, expected.rank).text, file, line);
    for (int64_t i = 0; i < tensor_count(t); i++) {
        double got = element_real(t->data, t->type, i);
        double wanted = element_real(expected.data, t->type, i);
        bool same = type_is_float(t->type) ? got == wanted || fabs(got - wanted) <= tolerance
                                           : element_integer(t->data, t->type, i) ==
                                                 element_integer(expected.data, t->type, i);
        if (!same) {
            print_error("element %lld is %.17g, not %.17g\n", (long long)i, got, wanted);
            _fail(file, line);
        }
    }
}

void check_result_is(builder *b, const value *v, const char *text, const char *file, int line)
{
    tensor *values;
    check_status(b->status, QRT_OK, NULL, file, line);
    const tensor *empty_inputs = ARENA_NEW(test_arena, tensor, b->graph->inputs.count);
    check_status(hand_run(b->graph, empty_inputs, 0, &values), QRT_OK, NULL, file, line);
    check_tensor_is(&values[v->id], text, file, line);
}
