/* Detection: the rows that a model selects, such as boxes with their scores and labels. The answer
 * gives each row's numbers under the names of the outputs, since exporters agree on no layout. */
#include "tasks/head.h"
#include "tasks/predict.h"
#include "tasks/roles.h"

#include <math.h>

/* An output with more numbers in a row, such as masks, is left out of the answer. */
enum { MOST_COLUMNS = 256 };

static bool lists_rows(const task *t)
{
    return t->forms[t->output].kind == FORM_ROWS;
}

static bool detect(const task_setup *s)
{
    return lists_rows(s->task) && !role_input(s->task, ROLE_IDS);
}

static qrt_status open_detector(const task_setup *s, qrt_error *error)
{
    task *t = s->task;
    if (!lists_rows(t))
        return FAIL(error, QRT_INVALID,
                    "%s: the output \"%s\" is not a list of rows that the model selects, as with "
                    "NonMaxSuppression; see {task} and {bind} output=NAME",
                    t->source, s->graph->outputs.items[t->output].name);
    t->most_batch = 1; /* nothing says which sample a row belongs to */
    if (t->fixed_batch > 1)
        t->refusal = arena_printf(s->arena, "%s fixes its batch at %zu, and detection needs 1",
                                  t->source, t->fixed_batch);
    return QRT_OK;
}

/* Adds one row of an output to `into`, and clears `*is_padding` unless the row may be padding. */
static void put_row(const qrt_tensor *output, output_form form, int64_t row, json_t *into,
                    bool *is_padding)
{
    const size_t axis = (size_t)form.axis;
    const int64_t inner = shape_count(output->shape + axis + 1, output->rank - axis - 1);
    const int64_t width = shape_count(output->shape, axis) * inner;
    if (width > MOST_COLUMNS)
        return;
    json_t *list = width == 1 ? NULL : put(into, output->name, json_array());
    for (int64_t i = 0; i < width; i++) {
        const int64_t at = (i / inner * output->shape[axis] + row) * inner + i % inner;
        const double x = element_real(output->data, output->type, at);
        json_t *number = type_is_float(output->type) ? number_json(x) : json_integer(llround(x));
        if (list)
            append(list, number);
        else
            put(into, output->name, number);
        *is_padding &= may_be_padding(form, x);
    }
}

static qrt_status read_rows(const task_run *run, const batch_row *r, qrt_error *error)
{
    (void)error;
    const task *t = run->task;
    const output_form own = t->forms[t->output];
    const int64_t count = qrt_request_output(run->request, t->output)->shape[own.axis];
    json_t *rows = json_keep(r->arena, json_array());
    for (int64_t row = 0; row < count; row++) {
        json_t *object = append(rows, json_object());
        bool is_padding = own.is_padded;
        for (size_t i = 0; i < t->output_count; i++) {
            const qrt_tensor *output = qrt_request_output(run->request, i);
            if (t->forms[i].kind == FORM_ROWS && output->shape[t->forms[i].axis] == count)
                put_row(output, t->forms[i], row, object, &is_padding);
        }
        if (is_padding)
            json_array_remove(rows, json_array_size(rows) - 1);
    }
    r->answer->details = rows;
    return QRT_OK;
}

static qrt_status predict(const task_run *run, qrt_error *error)
{
    return predict_rows(run, read_rows, NULL, error);
}

static void report(arena *a, const task *t, const dataset *data, const prediction *p, json_t *into)
{
    (void)a, (void)t, (void)data;
    put(into, "detections", json_deep_copy(p->details));
}

static void describe(arena *a, const task *t, const prediction *p, char_list *lines)
{
    (void)t;
    for (size_t row = 0; row < json_array_size(p->details); row++) {
        const char *name, *gap = "";
        json_t *numbers;
        json_object_foreach (json_array_get(p->details, row), name, numbers) {
            chars_printf(a, lines, "%s%s", gap, name);
            if (!json_is_array(numbers))
                chars_printf(a, lines, " %g", json_number_value(numbers));
            for (size_t i = 0; i < json_array_size(numbers); i++)
                chars_printf(a, lines, " %g", json_number_value(json_array_get(numbers, i)));
            gap = ", ";
        }
        chars_printf(a, lines, "\n");
    }
    if (json_array_size(p->details) == 0)
        chars_printf(a, lines, "No detections.\n");
}

const task_type detection_task = {.name = "detection",
                                  .detect = detect,
                                  .open = open_detector,
                                  .predict = predict,
                                  .report = report,
                                  .describe = describe};
