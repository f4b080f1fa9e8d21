/* Replaces nodes that depend only on constants with constants, and only on shapes with Dims. */
#include "core/ops/evaluate.h"
#include "core/passes/rewrite.h"

/* A larger result than this is folded only if it is not much larger than its inputs. */
enum { ALWAYS_FOLDED_ELEMENTS = 1 << 20, GREATEST_GROWTH = 2 };

static bool is_worth_folding(const node *n)
{
    int64_t read = 0;
    for (int i = 0; i < n->input_count; i++) {
        if (n->inputs[i] && !n->inputs[i]->data)
            return false;
        read += n->inputs[i] ? value_fixed_count(n->inputs[i]) : 0;
    }
    for (int i = 0; i < n->output_count; i++) {
        int64_t written = value_fixed_count(n->outputs[i]);
        if (written < 0 || (written > ALWAYS_FOLDED_ELEMENTS && written > GREATEST_GROWTH * read))
            return false;
    }
    return n->input_count > 0 && !op_has(n->op, TRAIT_OWN) && !op_sizes_outputs(n->op);
}

/* Such a Transpose is not folded: a Linear reads the weight as it is stored in the file. */
static bool is_transposed_weight(const node *n)
{
    const value *result = n->outputs[0];
    if (n->op != OP_TRANSPOSE || result->rank != 2 || result->output_count)
        return false;
    FOR_EACH_USE (u, result)
        if (u->node->op != OP_MATMUL || u->slot != 1 || u->node->inputs[0]->data)
            return false;
    return true;
}

/* Such a Transpose is not folded yet, so that a tied head can share the table's integers. */
static bool is_tied_head(const node *n)
{
    const value *table = n->inputs[0];
    if (n->op != OP_TRANSPOSE || table->rank != 2 || type_is_float(table->type))
        return false;
    FOR_EACH_USE (u, table)
        if (u->slot == 0 && (u->node->op == OP_GATHER || u->node->op == OP_EMBEDDING))
            return true;
    return false;
}

static void evaluate(builder *b, node *n)
{
    graph *g = b->graph;
    tensor *outputs = ARENA_NEW(g->arena, tensor, (size_t)n->output_count);
    if (op_has(n->op, TRAIT_VIEW)) {
        outputs[0] = value_layout(n->outputs[0]);
        outputs[0].data = (void *)n->inputs[0]->data;
        replace_value(b, n->outputs[0], graph_constant(g, n->inputs[0]->name, outputs));
        return;
    }
    for (int i = 0; i < n->output_count; i++) {
        outputs[i] = value_layout(n->outputs[i]);
        outputs[i].data = arena_alloc(g->arena, tensor_bytes(&outputs[i]), 1);
    }
    arena *scratch = arena_create(g->arena);
    tensor *inputs = ARENA_NEW(scratch, tensor, (size_t)n->input_count);
    for (int i = 0; i < n->input_count; i++)
        if (n->inputs[i])
            inputs[i] = constant_tensor(scratch, n->inputs[i]);
    const op_row *row = op_row_of(n->op);
    b->status = row->run(&(kernel_call){n, inputs, outputs, NULL, b->error, NULL});
    arena_destroy(scratch);
    if (b->status != QRT_OK)
        error_prefix(b->error, "%s: %s \"%s\"", g->source, row->name, n->name);
    for (int i = 0; i < n->output_count; i++)
        replace_value(b, n->outputs[i], graph_constant(g, n->outputs[i]->name, &outputs[i]));
}

/* A node that costs more than the graph's allowance is left to run time. Results add no
 * allowance. */
static bool fold(builder *b, node *n)
{
    const double cost = op_has(n->op, TRAIT_VIEW) ? 0 : node_cost(n, NULL);
    const double left = b->graph->allowance - cost;
    if (left < 0)
        return false;
    evaluate(b, n);
    b->graph->allowance = left;
    return true;
}

bool fold_constants(builder *b, node *n)
{
    bool changed = false;
    for (int i = 0; i < n->output_count && n->op != OP_DIMS; i++) {
        value *v = n->outputs[i];
        tensor layout = value_layout(v);
        if (v->elements && (v->use_count || v->output_count))
            changed = replace_value(b, v, build_elements(b, v->elements, &layout));
    }
    if (changed || n->op == OP_DEQUANTIZE || is_transposed_weight(n))
        return changed;
    return is_worth_folding(n) && !is_tied_head(n) && fold(b, n);
}

/* Runs after the fusions have taken the integer weights that they can use. */
bool fold_dequantized_constants(builder *b, node *n)
{
    return is_worth_folding(n) && (n->op == OP_DEQUANTIZE || is_tied_head(n)) && fold(b, n);
}
