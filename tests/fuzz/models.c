#include "tests/fuzz/models.h"

#include "core/formats/onnx/onnx.h"
#include "core/runtime/execute/inputs.h"
#include "core/runtime/execute/run_state.h"
#include "quant/quantize.h"

/* A small file may rightly describe a long run, and that is no finding. */
enum { MOST_ELEMENTS_TO_RUN = 1 << 16, MOST_BODY_RUNS = 200 };
enum { STEPS = 3, MOST_SAMPLES = 8 };

static const session_options on_cpu = {.device = "CPU", .threads = 1};

/* By dim id. The free extents are small, and differ so that a mix-up of two shows. */
static const int64_t *choose_extents(arena *a, const graph *g)
{
    static const int64_t firsts[] = {0, 1, 2, 2, 2, 7, 17};
    int64_t *extents = ARENA_NEW(a, int64_t, g->dims->all.count);
    for (size_t i = 0; i < g->inputs.count; i++)
        for (int axis = 0; axis < g->inputs.items[i]->rank; axis++) {
            const dim *d = g->inputs.items[i]->shape[axis];
            const int64_t wanted = firsts[choice_below(COUNT_OF(firsts))] + axis;
            if (d->kind == DIM_SYMBOL && !extents[d->id])
                extents[d->id] = wanted < d->limit ? wanted : d->limit;
        }
    dim_evaluate(g->dims, extents);
    return extents;
}

static tensor layout_with(const value *v, const int64_t *extents)
{
    tensor t = {.type = v->type, .rank = v->rank};
    for (int axis = 0; axis < v->rank; axis++)
        t.shape[axis] = extents[v->shape[axis]->id];
    return t;
}

static double elements_of(const value *v, const int64_t *extents)
{
    const tensor t = layout_with(v, extents);
    const int64_t count = tensor_count(&t);
    return count < 0 ? (double)MAX_ELEMENTS : (double)count;
}

static bool is_quick_to_run(const graph *g, const int64_t *extents)
{
    double elements = 0;
    for (size_t i = 0; i < g->inputs.count; i++)
        elements += elements_of(g->inputs.items[i], extents);
    FOR_EACH_NODE (n, g)
        for (int i = 0; i < n->output_count; i++)
            elements += elements_of(n->outputs[i], extents);
    return elements <= MOST_ELEMENTS_TO_RUN;
}

/* Integers are ones and a last zero, which suits a mask as well as ids. */
static named_tensor make_input(arena *a, const value *v, const int64_t *extents)
{
    tensor t = layout_with(v, extents);
    t.data = arena_alloc(a, tensor_bytes(&t), 1);
    const int64_t count = tensor_count(&t);
    for (int64_t i = 0; i < count; i++)
        element_set_real(t.data, t.type, i,
                         type_is_float(t.type) ? (double)(i % 7) / 2 - 1 : i == 0 || i < count - 1);
    return (named_tensor){v->name, t};
}

/* NULL if the model is too large to run. */
static const named_tensor *make_inputs(arena *a, const graph *g)
{
    const int64_t *extents = choose_extents(a, g);
    if (!is_quick_to_run(g, extents))
        return NULL;
    named_tensor *inputs = ARENA_NEW(a, named_tensor, g->inputs.count);
    for (size_t i = 0; i < g->inputs.count; i++)
        inputs[i] = make_input(a, g->inputs.items[i], extents);
    return inputs;
}

/* ---- Runs that turn out to be long ---- The linker sends the executor here. */

static size_t body_runs;

static qrt_status check_small(const dim_id_list *sizes, const int64_t *extents, qrt_error *error)
{
    for (size_t i = 0; i < sizes->count; i++)
        if (extents[sizes->items[i]] > MOST_ELEMENTS_TO_RUN)
            return FAIL(error, QRT_INVALID, "too large for a fuzzer");
    return QRT_OK;
}

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker chooses the names */
__typeof__(run_state_prepare) __real_run_state_prepare, __wrap_run_state_prepare;
__typeof__(check_extents) __real_check_extents, __wrap_check_extents;

qrt_status __wrap_run_state_prepare(run_state *run, const frozen_graph *f, qrt_error *error)
{
    if (!f->graph->body_id)
        return __real_run_state_prepare(run, f, error);
    if (body_runs++ >= MOST_BODY_RUNS)
        return FAIL(error, QRT_INVALID, "too long for a fuzzer");
    TRY(inputs_measure(f, run->inputs, run->extents, error));
    TRY(check_small(&f->sizes, run->extents, error));
    return __real_run_state_prepare(run, f, error);
}

qrt_status __wrap_check_extents(const frozen_graph *f, const check_list *checks,
                                const dim_id_list *sizes, const int64_t *extents, qrt_error *error)
{
    TRY(__real_check_extents(f, checks, sizes, extents, error));
    return check_small(sizes, extents, error);
}
/* NOLINTEND(bugprone-reserved-identifier) */

/* ---- A greedy search ---- */

typedef struct search {
    size_t steps_taken;
    decoding_step step;
    int32_t tokens[MOST_SAMPLES], origins[MOST_SAMPLES], offsets[MOST_SAMPLES + 1];
} search;

static decoding_limits begin_search(void *user, const decoding_sources *sources)
{
    const size_t samples = sources->samples;
    search *s = user;
    *s = (search){.step = {samples, s->tokens, s->origins, s->offsets, .bans = 0}};
    for (size_t i = 0; i <= samples; i++)
        s->offsets[i] = (int32_t)i;
    return (decoding_limits){.rows = samples, .steps = STEPS, .choices = 1};
}

static qrt_status next_step(void *user, const token_choices *choices, const decoding_step **step,
                            qrt_error *error)
{
    (void)error;
    search *s = user;
    for (size_t row = 0; row < s->step.rows; row++) {
        s->tokens[row] = choices && choices->ids[row] > 0 ? choices->ids[row] : 0;
        s->origins[row] = choices ? (int32_t)row : -1;
    }
    *step = s->steps_taken++ < STEPS ? &s->step : NULL;
    return QRT_OK;
}

/* ---- Running ---- */

static qrt_status compile_and_run(arena *a, const graph *g, bool generates, qrt_error *error)
{
    session_options options = on_cpu;
    options.generates = generates;
    qrt_session *session = NULL;
    TRY(session_create(a, g, &options, &session, error));
    const named_tensor *inputs = make_inputs(a, g);
    if (!inputs || (generates && inputs[0].tensor.shape[0] > MOST_SAMPLES))
        return QRT_OK;
    const size_t count = generates ? SEQ2SEQ_DECODER_IDS : g->inputs.count;
    const decoding_driver driver = {begin_search, next_step, ARENA_NEW(a, search, 1)};
    qrt_request *request = NULL;
    TRY(request_create(a, session, &request, error));
    if (generates)
        request_set_driver(request, &driver);
    TRY(request_run_with(request, inputs, count, error));
    const qrt_tensor *output = NULL;
    for (size_t i = 0; (output = qrt_request_output(request, i)); i++)
        require_readable(output->data,
                         shape_count(output->shape, output->rank) * type_bytes(output->type));
    return QRT_OK;
}

static qrt_status optimize_and_run(arena *a, graph *g, qrt_error *error)
{
    TRY(graph_optimize(g, error));
    if (graph_is_seq2seq(g))
        succeeded(compile_and_run(a, g, true, error), error);
    return compile_and_run(a, g, false, error);
}

/* ---- Quantizing and saving ---- */

static qrt_status give_batch_once(void *user, calibration_batch *batch, qrt_error *error)
{
    (void)error;
    calibration_batch *only = user;
    *batch = *only;
    only->samples = 0;
    return QRT_OK;
}

static qrt_status quantize(arena *a, graph *g, graph **result, qrt_error *error)
{
    const quantize_options options = {.session = on_cpu};
    calibration_batch batch = {make_inputs(a, g), g->inputs.count, .samples = 1};
    const quantize_callbacks callbacks = {&batch, .next_batch = give_batch_once};
    quantizer *q = NULL;
    TRY(quantizer_create(a, g, &options, &q, error));
    if (batch.inputs && choice_below(2))
        TRY(quantizer_calibrate(q, &callbacks, error));
    quantize_report report;
    return quantizer_apply(q, a, NULL, (watcher){0}, result, &report, error);
}

qrt_status exercise_model(arena *a, const char *folder, const char *path, qrt_error *error)
{
    body_runs = 0;
    model m;
    TRY(model_read(a, path, &m, error));
    TRY(optimize_and_run(a, m.graph, error));
    if (choice_below(3) > 0)
        return QRT_OK;
    graph *quantized = NULL;
    if (!succeeded(quantize(a, m.graph, &quantized, error), error))
        quantized = m.graph;
    const char *saved = path_join(a, folder, "saved.onnx");
    TRY(onnx_write(quantized, saved, error));
    require(succeeded(onnx_read(a, saved, &m, error), error), "a saved model can be read");
    return optimize_and_run(a, m.graph, error);
}
