#include "tests/tasks/fixture.h"

#include "core/ops/builder.h"
#include "core/passes/passes.h"

enum { FULL_WIDTH = 3 };

static const float vectors[ID_COUNT][FULL_WIDTH] = {
    [ID_PAD] = {100, 100, 100}, [ID_A] = {2, 0, -1}, [ID_B] = {0, 1, -1}, [ID_C] = {-1, -2, 3}};

static value *add_table(graph *g, int64_t width)
{
    float *rows = ARENA_NEW(test_arena, float, ID_COUNT *width);
    for (int id = 0; id < ID_COUNT; id++)
        memcpy(rows + id * width, vectors[id], width * sizeof(float));
    return graph_constant(g, "table", &(tensor){QRT_F32, 2, {ID_COUNT, width}, rows});
}

static void add_inputs(graph *g, lookup_spec spec)
{
    const dim *shape[] = {
        spec.batch ? dim_constant(g->dims, spec.batch) : dim_symbol(g->dims, "batch"),
        spec.length ? dim_constant(g->dims, spec.length) : dim_symbol(g->dims, "sequence")};
    if (spec.limit)
        assert_true(dim_require_at_most(shape[1], dim_constant(g->dims, spec.limit), "positions"));
    if (!spec.inputs[0]) {
        spec.inputs[0] = "input_ids";
        spec.inputs[1] = "attention_mask";
    }
    for (size_t i = 0; i < COUNT_OF(spec.inputs) && spec.inputs[i]; i++)
        graph_add_input(g, spec.inputs[i], spec.type ? spec.type : QRT_I64, 2, shape);
}

/* The end comes first, as in TensorFlow's BERT. */
static void add_span_outputs(builder *b)
{
    static float scores[][ID_COUNT] = {{[ID_PAD] = 100, [ID_SEP] = 100, [ID_CLS] = 1, [ID_B] = 5},
                                       {[ID_PAD] = 100, [ID_SEP] = 100, [ID_CLS] = 1, [ID_A] = 5}};
    graph *g = b->graph;
    for (size_t i = 0; i < COUNT_OF(scores); i++) {
        value *table = graph_constant(g, "scores", &(tensor){QRT_F32, 1, {ID_COUNT}, scores[i]});
        graph_add_output(
            g, i ? "unstack:0" : "unstack:1",
            BUILD_WITH(b, OP_GATHER, ATTRS(ATTR_INT("axis", 0)), table, g->inputs.items[0]));
    }
}

model lookup_model(lookup_spec spec)
{
    const char *vocabulary =
        test_write_text("vocab.txt", "[PAD]\n[UNK]\n[CLS]\n[SEP]\n[MASK]\na\nb\nc\n");
    test_write_text("config.json", spec.config ? spec.config : "{}");
    graph *g = graph_create(test_arena, "lookup");
    add_inputs(g, spec);
    builder b = {.graph = g, .name = "lookup", .error = &test_error};
    value *ids = g->inputs.items[0];
    if (type_is_float(ids->type))
        ids = BUILD_WITH(&b, OP_CAST, ATTRS(ATTR_INT("to", QRT_I64)), ids);
    value *y = BUILD_WITH(&b, OP_GATHER, ATTRS(ATTR_INT("axis", 0)),
                          add_table(g, spec.width ? spec.width : 2), ids);
    if (!spec.per_token)
        y = BUILD_WITH(&b, OP_GATHER, ATTRS(ATTR_INT("axis", 1)), y, graph_scalar(g, QRT_I64, 1));
    if (spec.softmax)
        y = BUILD_WITH(&b, OP_SOFTMAX, ATTRS(ATTR_INT("axis", -1)), y);
    assert_ok(b.status);
    if (spec.spans)
        add_span_outputs(&b);
    else
        graph_add_output(g, spec.output ? spec.output : "logits", y);
    assert_ok(graph_optimize(g, &test_error));
    return (model){.graph = g,
                   .folder = model_folder_at(test_arena, path_folder(test_arena, vocabulary))};
}

dataset *dataset_from(const char *name, const char *content, data_options options)
{
    dataset *data = NULL;
    assert_ok(
        dataset_read(test_arena, test_write_text(name, content), &options, &data, &test_error));
    return data;
}

const arguments *type_options(const char *const *pairs)
{
    arguments *given = ARENA_NEW(test_arena, arguments, 1);
    *given = (arguments){test_arena, .command = "the test"};
    const option_group all = {.more = task_type_options};
    assert_ok(arguments_add_pairs(given, GROUPS(&all), pairs, &test_error));
    return given;
}

task *task_for(const model *m, task_options options, const dataset *data)
{
    task *t = NULL;
    assert_ok(task_open(test_arena, m, &options, (dataset *)data, &t, &test_error));
    return t;
}

qrt_request *request_for(const model *m, const task *t, const char *device)
{
    const session_options options = {.device = device, .threads = 1};
    qrt_request *request = NULL;
    assert_ok(task_request(test_arena, t, m->graph, &options, &request, &test_error));
    return request;
}

qrt_request *reference_request(const model *m)
{
    return request_for(m, &(task){.type = &unknown_task}, "REFERENCE");
}

qrt_status keep_prediction(void *user, const prediction *p, qrt_error *error)
{
    (void)error;
    prediction_list *list = user;
    assert_int_equal(p->index, list->count);
    prediction copy = *p;
    copy.values = arena_copy(test_arena, p->values, p->count * sizeof(float));
    copy.text = p->text ? arena_printf(test_arena, "%s", p->text) : NULL;
    LIST_PUSH(test_arena, *list, copy);
    return QRT_OK;
}

static char warnings[4096];

static void keep_warning(void *user, qrt_log_level level, const char *message)
{
    (void)user;
    size_t used = strlen(warnings);
    if (level == QRT_LOG_WARNING)
        snprintf(warnings + used, sizeof warnings - used, "%s\n", message);
}

const char *watch_warnings(void)
{
    warnings[0] = '\0';
    qrt_set_log_handler(keep_warning, NULL);
    return warnings;
}
