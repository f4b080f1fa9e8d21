/* If and Loop. Each body has an executor of its own, so it is bound and run like a whole model. */
#include "core/runtime/execute/executor_state.h"

#include "core/base/system.h"

#include <inttypes.h>

#define SECONDS_BETWEEN_REPORTS 0.2

static qrt_status run_body(const sizing_step *s, const body_runner *body)
{
    executor *inner = body->executor;
    body->run->root = s->run->root;
    inner->device_is_sound = false;
    TRY(run_state_prepare(body->run, inner->frozen, s->call.error));
    const body_watcher *w = &s->run->root->body_watcher;
    if (w->see)
        w->see(w->user, inner->frozen->graph, body->run->inputs);
    const qrt_status status = run_steps(inner, body->run, s->team, s->call.error);
    s->executor->device_is_sound = inner->device_is_sound;
    return status;
}

static qrt_status give_output(const sizing_call *call, int index, const tensor *content)
{
    call->outputs[index] = *content;
    TRY(call->allocate(call, index));
    copy_elements(&call->outputs[index], 0, content, 0, tensor_count(content));
    return QRT_OK;
}

static size_t input_count(const body_runner *body)
{
    return body->executor->frozen->graph->inputs.count;
}

qrt_status run_if(const sizing_step *s)
{
    const sizing_call *call = &s->call;
    const bool holds = integer_at(call->inputs, 0) != 0;
    const body_runner *body = &s->bodies[!holds];
    const tensor *arguments = call->inputs + 1 + (holds ? 0 : input_count(s->bodies));
    for (size_t i = 0; i < input_count(body); i++)
        body->run->inputs[i] = arguments[i];
    TRY(run_body(s, body));
    for (int i = 0; i < call->node->output_count; i++)
        TRY(give_output(call, i, &body->run->outputs[i].tensor));
    return QRT_OK;
}

/* ---- Loop ---- */

static bool has_rows_like(const tensor *stack, const tensor *row)
{
    return memcmp(stack->shape + 1, row->shape, (size_t)row->rank * sizeof *row->shape) == 0;
}

/* Adds the bytes of `rows` after the `filled` bytes that are held for output `index`. */
static qrt_status append_bytes(const sizing_step *s, int index, size_t filled, const tensor *rows)
{
    run_state_output *held = &s->bodies->held[1 + index];
    const char *name = s->call.node->outputs[index]->name;
    const size_t total = filled + tensor_bytes(rows);
    if (total > held->capacity || !held->tensor.data) {
        /* The rows, their copy in the output, and its copy in the request exist together. */
        TRY(check_affordable(s->executor, name, 3 * total, s->call.error));
        void *larger = memory_alloc(2 * total);
        if (!larger)
            return FAIL(s->call.error, QRT_NO_MEMORY, "out of memory for the rows of \"%s\"", name);
        if (filled)
            memcpy(larger, held->tensor.data, filled);
        memory_free(held->tensor.data);
        *held = (run_state_output){{.data = larger}, 2 * total};
    }
    if (total > filled)
        memcpy((char *)held->tensor.data + filled, rows->data, total - filled);
    return QRT_OK;
}

static qrt_status stack_row(const sizing_step *s, int index, int64_t iteration)
{
    const tensor *row = &s->bodies->run->outputs[1 + index].tensor;
    tensor *layout = &s->call.outputs[index];
    if (iteration > 0 && !has_rows_like(layout, row))
        return FAIL(s->call.error, QRT_INVALID, "the rows of \"%s\" differ in shape: %s and %s",
                    s->call.node->outputs[index]->name,
                    shape_text(layout->shape + 1, (size_t)row->rank).text,
                    shape_text(row->shape, (size_t)row->rank).text);
    layout->shape[0] = iteration + 1;
    memcpy(layout->shape + 1, row->shape, (size_t)row->rank * sizeof *row->shape);
    return append_bytes(s, index, (size_t)iteration * tensor_bytes(row), row);
}

static qrt_status extend_carried(const sizing_step *s, int index, int64_t iteration)
{
    const body_runner *body = s->bodies;
    const tensor *rows = &body->run->outputs[1 + index].tensor;
    tensor *whole = &body->run->inputs[LOOP_FIRST_CARRIED + index];
    if (iteration == 0)
        TRY(append_bytes(s, index, 0, whole));
    TRY(append_bytes(s, index, tensor_bytes(whole), rows));
    whole->shape[0] += rows->shape[0];
    whole->data = body->held[1 + index].tensor.data;
    return QRT_OK;
}

/* The value changes places with the previous iteration's, and is not copied. */
static void replace_carried(const body_runner *body, int index)
{
    const run_state_output next = body->run->outputs[1 + index];
    body->run->outputs[1 + index] = body->held[1 + index];
    body->held[1 + index] = next;
    body->run->inputs[LOOP_FIRST_CARRIED + index] = next.tensor;
}

static qrt_status check_cancelled(run_state *root, int64_t iteration, qrt_error *error)
{
    if (atomic_load(&root->cancelled))
        return QRT_CANCELLED;
    const double now = root->loop_watcher.progress ? system_seconds() : 0;
    if (now <= root->next_report)
        return QRT_OK;
    const bool is_first = root->next_report == 0;
    root->next_report = now + SECONDS_BETWEEN_REPORTS;
    return is_first ? QRT_OK
                    : watcher_report(root->loop_watcher, "Looping", (size_t)iteration, 0, error);
}

static qrt_status run_iteration(const sizing_step *s, int carried, const attribute *appended,
                                int64_t iteration)
{
    TRY(check_cancelled(s->run->root, iteration, s->call.error));
    TRY(run_body(s, s->bodies));
    for (int i = 0; i < s->call.node->output_count; i++) {
        if (i >= carried)
            TRY(stack_row(s, i, iteration));
        else if (appended && ((const int64_t *)appended->data)[i])
            TRY(extend_carried(s, i, iteration));
        else
            replace_carried(s->bodies, i);
    }
    return QRT_OK;
}

qrt_status run_loop(const sizing_step *s)
{
    const sizing_call *call = &s->call;
    const body_runner *body = s->bodies;
    const graph *g = body->executor->frozen->graph;
    const tensor *trips = &call->inputs[LOOP_TRIPS], *condition = &call->inputs[LOOP_CONDITION];
    const int carried = (int)node_int(call->node, "carried", 0);
    const attribute *appended = node_attribute(call->node, "appended", ATTRIBUTE_INTS);
    const int64_t most = trips->type ? integer_at(trips, 0) : INT64_MAX;
    int64_t iteration = 0;
    uint8_t goes_on = !condition->type || integer_at(condition, 0);
    tensor *inputs = body->run->inputs;
    memcpy(inputs, call->inputs, g->inputs.count * sizeof *inputs);
    inputs[LOOP_TRIPS] = (tensor){QRT_I64, g->inputs.items[LOOP_TRIPS]->rank, {1}, &iteration};
    inputs[LOOP_CONDITION] =
        (tensor){QRT_BOOL, g->inputs.items[LOOP_CONDITION]->rank, {1}, &goes_on};
    for (int i = carried; i < call->node->output_count; i++)
        call->outputs[i].shape[0] = 0;
    for (; goes_on && iteration < most; iteration++) {
        const qrt_status status = run_iteration(s, carried, appended, iteration);
        if (status != QRT_OK)
            return FAIL_AT(call->error, status, "iteration %" PRId64, iteration);
        const tensor *next = &body->run->outputs[0].tensor;
        if (tensor_count(next) != 1)
            return FAIL(call->error, QRT_INVALID, "its body's condition is not one bool");
        goes_on = integer_at(next, 0) != 0;
    }
    for (int i = 0; i < call->node->output_count; i++) {
        tensor result = i < carried ? inputs[LOOP_FIRST_CARRIED + i] : call->outputs[i];
        result.data = i < carried ? result.data : body->held[1 + i].tensor.data;
        TRY(give_output(call, i, &result));
    }
    return QRT_OK;
}
