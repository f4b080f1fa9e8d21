/* Runs a node that computes extents, and checks everything that was waiting for them. */
#include "core/runtime/execute/executor_state.h"
#include "core/runtime/execute/inputs.h"

#include <inttypes.h>

static qrt_status allocate_output(const sizing_call *call, int index)
{
    executor *e = ((const sizing_step *)call)->executor;
    const value *v = call->node->outputs[index];
    tensor *t = &call->outputs[index];
    if (tensor_count(t) < 0)
        return FAIL(call->error, QRT_INVALID, "\"%s\" would have over 2^36 elements", v->name);
    TRY(reserve_late(e, 0, v, tensor_bytes(t), call->error));
    t->data = e->host[v->id];
    late_storage_of(e, 0, v)->layout = *t;
    return QRT_OK;
}

static void evaluate_decided(const executor *e, const step *s, int64_t *extents)
{
    for (size_t i = 0; i < s->decides.count; i++)
        dim_evaluate_one(e->frozen->graph->dims->all.items[s->decides.items[i]], extents);
}

/* A node's results are visited twice: to enter the symbols, and then to check every dim. */
typedef struct visit {
    const frozen_graph *frozen;
    const node *node;
    int64_t *extents;
    bool enters;
    qrt_error *error;
} visit;

static qrt_status visit_extent(const visit *w, const dim *d, int64_t found)
{
    if (w->enters) {
        if (d->kind == DIM_SYMBOL && w->frozen->decider[d->id] == w->node)
            w->extents[d->id] = found;
        return QRT_OK;
    }
    if (found > d->high && d->limited_by)
        return FAIL(w->error, QRT_INVALID,
                    "%s is %" PRId64 ", but can be at most %" PRId64 ", to fit %s", d->name, found,
                    d->high, d->limited_by);
    if (found != w->extents[d->id])
        return FAIL(w->error, QRT_INVALID,
                    "it gives the extent %" PRId64 " where the rest of the model needs %" PRId64,
                    found, w->extents[d->id]);
    if (found < d->low || found > d->high)
        return FAIL(w->error, QRT_INVALID, "%s is %" PRId64 ", which cannot be an extent",
                    extent_text(d).text, found);
    return QRT_OK;
}

static qrt_status visit_results(const visit *w, const tensor *outputs)
{
    const node *n = w->node;
    if (n->op == OP_MEASURE) {
        for (int64_t i = 0; i < tensor_count(outputs); i++)
            TRY(visit_extent(w, n->outputs[0]->elements[i], integer_at(outputs, i)));
        return QRT_OK;
    }
    for (int i = 0; i < n->output_count; i++)
        for (int axis = 0; !n->outputs[i]->rank_varies && axis < outputs[i].rank; axis++)
            TRY(visit_extent(w, n->outputs[i]->shape[axis], outputs[i].shape[axis]));
    return QRT_OK;
}

qrt_status run_sizing_step(executor *e, size_t index, run_state *run, qrt_team *team,
                           qrt_error *error)
{
    const step *s = &e->plan->steps.items[index];
    const node *n = s->nodes[0];
    for (size_t i = 0; i < s->decides.count; i++)
        run->extents[s->decides.items[i]] = 0;
    tensor *outputs = e->tensors + n->input_count;
    for (int i = 0; i < n->output_count; i++)
        outputs[i] = tensor_at(n->outputs[i], run->extents, NULL);
    const sizing_step call = {
        {n, e->tensors, outputs, allocate_output, error}, e, e->steps[index].bodies, run, team};
    TRY(n->op == OP_IF     ? run_if(&call)
        : n->op == OP_LOOP ? run_loop(&call)
                           : op_row_of(n->op)->size_and_run(&call.call));
    TRY(visit_results(&(visit){e->frozen, n, run->extents, true, error}, outputs));
    evaluate_decided(e, s, run->extents);
    TRY(visit_results(&(visit){e->frozen, n, run->extents, false, error}, outputs));
    TRY(check_extents(e->frozen, &s->checks, &s->sizes, run->extents, error));
    for (size_t i = 0; i < s->large_tensors.count; i++) {
        const value *v = s->large_tensors.items[i];
        TRY(check_affordable(e, v->name, value_bytes(e->frozen, v, run->extents), error));
    }
    return QRT_OK;
}
