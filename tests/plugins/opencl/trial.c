#include "tests/plugins/opencl/trial.h"

#include <math.h>
#include <stdlib.h>

enum { EXIT_SKIPPED = 77, LOG_BYTES = 1 << 16 };

const device *require_opencl(void)
{
    static arena *lasting;
    lasting = arena_create(NULL);
    const device *d = NULL;
    qrt_error why;
    if (device_open(lasting, "OPENCL", &d, &why) != QRT_OK) {
        printf("skipped: %s\n", why.message);
        exit(EXIT_SKIPPED);
    }
    return d;
}

const device *fresh_opencl(void)
{
    const device *d = NULL;
    assert_ok(device_open(test_arena, "OPENCL", &d, &test_error));
    return d;
}

trial trial_begin(void)
{
    return (trial){
        .b = {.graph = graph_create(test_arena, "trial"), .name = "node", .error = &test_error}};
}

tensor seeded_tensor(qrt_type type, const char *shape)
{
    tensor t = {.type = type};
    for (char *end = NULL; *shape; shape = end + (*end == ','))
        t.shape[t.rank++] = strtol(shape, &end, 10);
    t.data = arena_alloc(test_arena, tensor_count(&t), type_bytes(type));
    for (int64_t i = 0; i < tensor_count(&t); i++) {
        if (type_is_float(type))
            element_set_real(t.data, type, i, test_uniform(-2, 2));
        else if (type_bytes(type) == 1)
            element_set_integer(t.data, type, i, test_random(type == QRT_BOOL ? 2 : 256));
        else
            element_set_integer(t.data, type, i, (int64_t)test_random(19) - 9);
    }
    return t;
}

value *trial_input_of(trial *t, tensor content)
{
    const char *name = arena_printf(test_arena, "input%zu", t->inputs.count);
    const dim *shape[QRT_MAX_RANK] = {0};
    for (int axis = 0; axis < content.rank; axis++)
        shape[axis] = dim_constant(t->b.graph->dims, content.shape[axis]);
    LIST_PUSH(test_arena, t->inputs, (named_tensor){name, content});
    return graph_add_input(t->b.graph, name, content.type, content.rank, shape);
}

value *trial_input(trial *t, qrt_type type, const char *shape)
{
    return trial_input_of(t, seeded_tensor(type, shape));
}

value *trial_constant_of(trial *t, tensor content)
{
    return graph_constant(t->b.graph, "constant", &content);
}

value *trial_constant(trial *t, qrt_type type, const char *shape)
{
    return trial_constant_of(t, seeded_tensor(type, shape));
}

qrt_quant *random_quant(qrt_type type, qrt_granularity granularity, int axis, size_t count)
{
    float *scales = ARENA_NEW(test_arena, float, count);
    for (size_t i = 0; i < count; i++)
        scales[i] = test_uniform(0.005F, 0.02F);
    const qrt_quant quant = {sizeof quant, type, granularity, axis,
                             .scales = count ? scales : NULL};
    return arena_copy(test_arena, &quant, sizeof quant);
}

value *trial_int8_linear(trial *t, value *x, const qrt_quant *x_quant, value *weight,
                         const qrt_quant *weight_quant)
{
    const qrt_quant *quants[LINEAR_INPUTS] = {x_quant, weight_quant};
    const node *n = build_node(&t->b, OP_LINEAR, NULL, VALUES(x, weight, NULL, NULL), quants, 1);
    assert_ok(t->b.status);
    return n->outputs[0];
}

value *trial_output(trial *t, value *v)
{
    assert_ok(t->b.status);
    graph *g = t->b.graph;
    const char *op = op_row_of(v->producer->op)->name;
    graph_add_output(g, arena_printf(test_arena, "%s #%zu", op, g->outputs.count), v);
    return v;
}

trial softmax_trial(void)
{
    trial t = trial_begin();
    trial_output(&t, BUILD(&t.b, OP_SOFTMAX, trial_input(&t, QRT_F32, "3,200")));
    return t;
}

qrt_status trial_run_on(trial *t, arena *a, const device *d, qrt_request **request)
{
    qrt_session *session = NULL;
    const session_options options = {
        .sole_device = d, .verbatim = true, .threads = 1, .profile = true};
    TRY(session_create(a, t->b.graph, &options, &session, &test_error));
    TRY(request_create(a, session, request, &test_error));
    TRY(request_run_with(*request, t->inputs.items, t->inputs.count, &test_error));
    t->profile_count = request_profile(*request, &t->profile);
    return QRT_OK;
}

static bool elements_agree(const qrt_tensor *a, const qrt_tensor *b, int64_t i, double tolerance)
{
    if (!type_is_float(a->type))
        return element_integer(a->data, a->type, i) == element_integer(b->data, b->type, i);
    const double got = element_real(a->data, a->type, i);
    const double expected = element_real(b->data, b->type, i);
    if (!isfinite(expected))
        return isnan(expected) ? isnan(got) : got == expected;
    return fabs(got - expected) <= tolerance * fmax(1, fabs(expected));
}

void assert_outputs_agree(const qrt_request *got, const qrt_request *expected, double tolerance)
{
    assert_non_null(qrt_request_output(expected, 0));
    for (size_t index = 0; qrt_request_output(expected, index); index++) {
        const qrt_tensor *a = qrt_request_output(got, index);
        const qrt_tensor *b = qrt_request_output(expected, index);
        for (int64_t i = 0; i < shape_count(b->shape, b->rank); i++)
            if (!elements_agree(a, b, i, tolerance))
                fail_msg("element %lld of %s is %.9g, not %.9g", (long long)i, b->name,
                         element_real(a->data, a->type, i), element_real(b->data, b->type, i));
    }
}

void trial_check(trial *t, const device *d, double tolerance)
{
    qrt_request *expected = NULL;
    qrt_request *got = NULL;
    assert_ok(trial_run_on(t, test_arena, reference_device(), &expected));
    assert_ok(trial_run_on(t, test_arena, d, &got));
    assert_true(t->profile_count > 0);
    for (size_t i = 0; i < t->profile_count; i++)
        if (strcmp(t->profile[i].device, d->name) != 0)
            fail_msg("%s ran on %s", t->profile[i].op, t->profile[i].device);
    assert_outputs_agree(got, expected, tolerance);
}

size_t products_on_opencl(const qrt_request *request)
{
    static const char *const ops[] = {"Linear", "Conv", "Attention", "CachedAttention",
                                      "TopTokens"};
    const profile_row *rows = NULL;
    size_t count = 0;
    for (size_t i = request_profile(request, &rows); i-- > 0;) {
        for (size_t op = 0; op < COUNT_OF(ops); op++) {
            if (strcmp(rows[i].op, ops[op]) != 0)
                continue;
            if (!strstr(rows[i].device, "OPENCL"))
                fail_msg("%s ran on %s", rows[i].op, rows[i].device);
            count++;
        }
    }
    return count;
}

static char log_text[LOG_BYTES];

static void keep_line(void *user, qrt_log_level level, const char *message)
{
    (void)user;
    (void)level;
    const size_t used = strlen(log_text);
    snprintf(log_text + used, sizeof log_text - used, "%s\n", message);
}

void log_restart(void)
{
    log_text[0] = '\0';
    qrt_set_log_handler(keep_line, NULL);
}

size_t log_count(const char *phrase)
{
    size_t count = 0;
    for (const char *at = strstr(log_text, phrase); at; at = strstr(at + 1, phrase))
        count++;
    return count;
}
