#include "check/case.h"

#include "check/watch.h"
#include "core/ops/kernel.h"
#include "core/runtime/session.h"

#include <math.h>

/* One session runs these in turn, so it has to grow, shrink and handle empty inputs. */
static const batch_shape shapes[] = {{2, 7, 0}, {1, 1, 0}, {3, 150, 0}, {3, 37, 0},
                                     {0, 3, 0}, {2, 0, 0}, {1, 64, 0}};
enum { SHAPE_COUNT = COUNT_OF(shapes), SMALL_SHAPE = 0, LARGEST_SHAPE = 2 };

enum { ODD_THREADS = 3, STREAMS = 3, CONCURRENT_ROUNDS = 2 };

typedef struct trial {
    arena *arena;
    const check_case *subject;
    const graph *graph;
    watch *watch;
    named_tensor *inputs[SHAPE_COUNT];
    tensor *results[SHAPE_COUNT]; /* the device's, on one thread */
    qrt_error *error;
} trial;

static qrt_status open_session(const trial *t, arena *owner, session_options options,
                               qrt_session **session)
{
    options.verbatim = options.keep_padding = options.keep_dead_rows = true;
    if (!options.sole_device)
        options.sole_device = &t->watch->device;
    return session_create(owner, t->graph, &options, session, t->error);
}

static qrt_status open_request(const trial *t, arena *owner, session_options options,
                               qrt_request **request)
{
    qrt_session *session;
    TRY(open_session(t, owner, options, &session));
    return request_create(owner, session, request, t->error);
}

static batch_shape fed_shape(const trial *t, int shape)
{
    batch_shape fed = shapes[shape];
    if (t->subject->cache)
        fed.length = greatest_int(least_int(fed.length, MOST_DECODED_STEPS), 1);
    return fed;
}

/* Empties the shape's cache, and runs each length below the shape's. The full length can then be
 * run any number of times, since that run stores only its own entries. */
static qrt_status fill_cache(const trial *t, qrt_request *request, int shape)
{
    size_t slot = 0;
    while (t->graph->inputs.items[slot] != t->subject->cache)
        slot++;
    tensor *cache = &t->inputs[shape][slot].tensor;
    if (!cache->data)
        cache->data = arena_alloc(t->arena, tensor_bytes(cache), 1);
    memset(cache->data, UINT8_MAX, tensor_bytes(cache));
    batch_shape step = fed_shape(t, shape);
    int64_t last = step.length;
    for (step.length = 1; step.length < last; step.length++) {
        named_tensor *inputs = case_inputs(t->arena, t->subject, step);
        inputs[slot].tensor = *cache;
        TRY(request_run_with(request, inputs, t->graph->inputs.count, t->error));
    }
    return QRT_OK;
}

static qrt_status run_shape(const trial *t, qrt_request *request, int shape)
{
    if (t->subject->cache)
        TRY(fill_cache(t, request, shape));
    return request_run_with(request, t->inputs[shape], t->graph->inputs.count, t->error);
}

static tensor output_of(const qrt_request *request, size_t index)
{
    const qrt_tensor *output = qrt_request_output(request, index);
    tensor t = {.type = output->type, .rank = (int)output->rank, .data = (void *)output->data};
    for (int axis = 0; axis < t.rank; axis++)
        t.shape[axis] = output->shape[axis];
    return t;
}

static tensor *copy_outputs(const trial *t, const qrt_request *request)
{
    tensor *outputs = ARENA_NEW(t->arena, tensor, t->graph->outputs.count);
    for (size_t i = 0; i < t->graph->outputs.count; i++) {
        outputs[i] = output_of(request, i);
        outputs[i].data = arena_copy(t->arena, outputs[i].data, tensor_bytes(&outputs[i]));
    }
    return outputs;
}

/* Compares output `index` with as many elements of `expected`, from `start` on. */
static qrt_status compare(const trial *t, const qrt_request *request, size_t index,
                          const tensor *expected, int64_t start, double tolerance)
{
    tensor got = output_of(request, index);
    int64_t count = tensor_count(&got);
    size_t width = type_bytes(got.type);
    if (count == 0 || memcmp(got.data, (char *)expected->data + start * width, count * width) == 0)
        return QRT_OK;
    for (int64_t i = 0; i < count; i++) {
        double a = element_real(got.data, got.type, i);
        double b = element_real(expected->data, got.type, start + i);
        double allowed = type_is_float(got.type) && isfinite(b) ? tolerance * (1 + fabs(b)) : 0;
        if (a != b && !(isnan(a) && isnan(b)) && !(fabs(a - b) <= allowed))
            return FAIL(t->error, QRT_DEVICE, "element %lld of output %zu %s is %.9g, not %.9g",
                        (long long)i, index, shape_text(got.shape, got.rank).text, a, b);
    }
    return QRT_OK;
}

static qrt_status compare_all(const trial *t, const qrt_request *request, const tensor *expected,
                              double tolerance)
{
    for (size_t i = 0; i < t->graph->outputs.count; i++)
        TRY(compare(t, request, i, &expected[i], 0, tolerance));
    return QRT_OK;
}

static qrt_status repeats_result(const trial *t, qrt_request *request, int shape)
{
    TRY(run_shape(t, request, shape));
    return compare_all(t, request, t->results[shape], EXACT);
}

static qrt_status at_shape(const trial *t, int shape, qrt_status status)
{
    if (status == QRT_OK)
        return QRT_OK;
    return FAIL_AT(t->error, status, "batch %lld, length %lld", (long long)shapes[shape].batch,
                   (long long)fed_shape(t, shape).length);
}

static qrt_status matches_reference(trial *t, qrt_request *request)
{
    qrt_request *reference;
    TRY(open_request(t, t->arena,
                     (session_options){.threads = 1, .sole_device = reference_device()},
                     &reference));
    for (int shape = 0; shape < SHAPE_COUNT; shape++) {
        TRY(at_shape(t, shape, run_shape(t, reference, shape)));
        TRY(at_shape(t, shape, run_shape(t, request, shape)));
        const tensor *expected = copy_outputs(t, reference);
        TRY(at_shape(t, shape, compare_all(t, request, expected, t->subject->tolerance)));
        t->results[shape] = copy_outputs(t, request);
    }
    return QRT_OK;
}

static qrt_status ignores_batch_mates_and_padding(trial *t, qrt_request *request)
{
    int64_t batch = t->subject->samples_independent ? shapes[LARGEST_SHAPE].batch : 0;
    for (int64_t sample = 0; sample < batch; sample++) {
        batch_shape alone = {1, real_length(sample), sample};
        TRY(request_run_with(request, case_inputs(t->arena, t->subject, alone),
                             t->graph->inputs.count, t->error));
        for (size_t i = 0; i < t->graph->outputs.count; i++) {
            const tensor *together = &t->results[LARGEST_SHAPE][i];
            TRY(compare(t, request, i, together, tensor_count(together) / batch * sample, EXACT));
        }
    }
    return QRT_OK;
}

static qrt_status ignores_thread_count(trial *t, qrt_request *single)
{
    (void)single;
    qrt_request *request;
    TRY(open_request(t, t->arena, (session_options){.threads = ODD_THREADS, .profile = true},
                     &request));
    for (int shape = 0; shape < SHAPE_COUNT; shape++)
        TRY(at_shape(t, shape, repeats_result(t, request, shape)));
    return QRT_OK;
}

static qrt_status start_shape(const trial *t, qrt_request *request, int shape)
{
    for (size_t i = 0; i < t->graph->inputs.count; i++) {
        const named_tensor *input = &t->inputs[shape][i];
        TRY(qrt_request_set_input(request, input->name, input->tensor.type, input->tensor.rank,
                                  input->tensor.shape, input->tensor.data, t->error));
    }
    return qrt_request_start(request, NULL, NULL, t->error);
}

static qrt_status runs_concurrently(trial *t, qrt_request *single)
{
    (void)single;
    t->watch->starved = CALL_NONE;
    qrt_session *session;
    TRY(open_session(
        t, t->arena,
        (session_options){.threads = STREAMS, .streams = STREAMS, .queue_limit = SHAPE_COUNT},
        &session));
    qrt_request *requests[SHAPE_COUNT];
    for (int shape = 0; shape < SHAPE_COUNT; shape++)
        TRY(request_create(t->arena, session, &requests[shape], t->error));
    for (int round = 0; round < CONCURRENT_ROUNDS; round++) {
        for (int shape = 0; shape < SHAPE_COUNT; shape++)
            TRY(start_shape(t, requests[shape], shape));
        for (int shape = 0; shape < SHAPE_COUNT; shape++) {
            TRY(at_shape(t, shape, qrt_request_wait(requests[shape], t->error)));
            TRY(at_shape(t, shape, compare_all(t, requests[shape], t->results[shape], EXACT)));
        }
    }
    return QRT_OK;
}

/* Fails the nth allocation of `call`. The plugin must give QRT_NO_MEMORY or the right answer. */
static qrt_status run_starved(const trial *t, plugin_call call, size_t nth)
{
    t->watch->starved = call;
    t->watch->nth = nth;
    t->watch->allocation_failed = false;
    arena *owner = arena_create(t->arena);
    qrt_request *request;
    qrt_status status = open_request(t, owner, (session_options){.threads = 1}, &request);
    if (status == QRT_OK)
        status = repeats_result(t, request, SMALL_SHAPE);
    arena_destroy(owner);
    if (status == QRT_OK || (status == QRT_NO_MEMORY && t->watch->allocation_failed))
        return QRT_OK;
    return FAIL_AT(t->error, status, "allocation %zu of %s", nth,
                   call == CALL_COMPILE ? "compile" : "bind");
}

static qrt_status survives_failed_allocations(trial *t, qrt_request *single)
{
    (void)single;
    for (plugin_call call = CALL_COMPILE; call <= CALL_BIND; call++) {
        size_t nth = 0;
        do
            TRY(run_starved(t, call, ++nth));
        while (t->watch->allocation_failed);
    }
    return QRT_OK;
}

qrt_status trial_run(arena *scratch, const check_case *c, const device *d, const char **refusal,
                     qrt_error *error)
{
    static const struct {
        const char *name;
        qrt_status (*run)(trial *t, qrt_request *single_threaded);
    } stages[] = {
        {"against the reference", matches_reference},
        {"a sample alone against itself in a padded batch", ignores_batch_mates_and_padding},
        {"three threads against one", ignores_thread_count},
        {"concurrent instances", runs_concurrently},
        {"failed allocations", survives_failed_allocations},
    };
    trial t = {.arena = scratch,
               .subject = c,
               .graph = c->builder.graph,
               .watch = watch_create(scratch, d),
               .error = error};
    t.watch->starved = CALL_RUN;
    t.watch->nth = 1;
    qrt_request *request;
    *refusal = NULL;
    TRY(open_request(&t, scratch, (session_options){.threads = 1}, &request));
    if (*t.watch->overclaim.message)
        return FAIL(error, QRT_DEVICE, "a later version: %s", t.watch->overclaim.message);
    if (!t.watch->subject_compiled) {
        *refusal = t.watch->refusal ? t.watch->refusal : "core runs it itself";
        return QRT_OK;
    }
    for (int shape = 0; shape < SHAPE_COUNT; shape++)
        t.inputs[shape] = case_inputs(scratch, c, fed_shape(&t, shape));
    for (size_t i = 0; i < COUNT_OF(stages); i++) {
        qrt_status status = stages[i].run(&t, request);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s", stages[i].name);
    }
    return QRT_OK;
}
