/* `qrt run -i`: runs the graph on the arrays of an .npz file, with no task around it. */
#include "cli/commands/run/run.h"

#include "cli/interrupt.h"
#include "core/formats/numpy/npz.h"
#include "jobs/save/protect.h"

enum { VALUES_SHOWN = 8 };

typedef LIST(named_tensor) tensor_list;

static tensor_list outputs_of(const run_context *c)
{
    tensor_list outputs = {0};
    for (const qrt_tensor *out; (out = qrt_request_output(c->run.request, outputs.count));) {
        tensor t = {.type = out->type, .rank = (int)out->rank, .data = (void *)out->data};
        for (size_t axis = 0; axis < out->rank; axis++)
            t.shape[axis] = out->shape[axis];
        LIST_PUSH(c->arena, outputs, (named_tensor){out->name, t});
    }
    return outputs;
}

static void describe_array(arena *a, const named_tensor *array, bool with_values, json_t *entry)
{
    const tensor *t = &array->tensor;
    put(entry, "name", text_json(a, array->name));
    put(entry, "type", json_string(type_name(t->type)));
    json_t *shape = put(entry, "shape", json_array());
    for (int axis = 0; axis < t->rank; axis++)
        append(shape, json_integer(t->shape[axis]));
    if (!with_values)
        return;
    json_t *values = put(entry, "values", json_array());
    for (int64_t i = 0, count = tensor_count(t); i < count; i++)
        append(values, type_is_float(t->type) ? number_json(element_real(t->data, t->type, i))
                                              : json_integer(element_integer(t->data, t->type, i)));
}

static void print_array(const named_tensor *array)
{
    const tensor *t = &array->tensor;
    const int64_t count = tensor_count(t);
    printf("%s %s %s:", array->name, type_name(t->type), shape_text(t->shape, t->rank).text);
    for (int64_t i = 0; i < count && i < VALUES_SHOWN; i++) {
        if (type_is_float(t->type))
            printf(" %g", element_real(t->data, t->type, i));
        else
            printf(" %lld", (long long)element_integer(t->data, t->type, i));
    }
    puts(count > VALUES_SHOWN ? " ..." : "");
}

static void print_arrays(const run_context *c, const tensor_list *arrays, bool saved)
{
    if (!wants_json(c->args)) {
        for (size_t i = 0; i < arrays->count; i++)
            print_array(&arrays->items[i]);
        print_profile_table(c);
        return;
    }
    json_t *result = new_result(c);
    json_t *outputs = put(result, "outputs", json_array());
    for (size_t i = 0; i < arrays->count; i++)
        describe_array(c->arena, &arrays->items[i], !saved, append(outputs, json_object()));
    print_with_profile(c, result);
}

qrt_status run_arrays(run_context *c, qrt_error *error)
{
    const char *input_path = option_text(c->args, &npz_input_option);
    const char *output_path = option_text(c->args, &npz_output_option);
    named_tensor *inputs;
    size_t input_count;
    TRY(load_model(c->arena, option_text(c->args, &model_operand), c->options.session.norm_folding,
                   &c->runner.model, error));
    TRY(npz_read(c->arena, input_path, &inputs, &input_count, error));
    TRY(protect_inputs(c->args, &npz_output_option, &c->runner.model, error));
    c->options.session.origin = &c->runner.model.origin;
    TRY(session_create(c->arena, c->runner.model.graph, &c->options.session, &c->runner.session,
                       error));
    TRY(request_create(c->arena, c->runner.session, &c->run.request, error));
    const qrt_status status = request_run_with(c->run.request, inputs, input_count, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", input_path);

    const tensor_list outputs = outputs_of(c);
    if (output_path) {
        interrupt_defer();
        TRY(npz_write(output_path, outputs.items, outputs.count, error));
    }
    print_arrays(c, &outputs, output_path != NULL);
    return QRT_OK;
}
