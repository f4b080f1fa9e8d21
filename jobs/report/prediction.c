#include "jobs/report/parts.h"

json_t *prediction_report(arena *a, const task_run *run, const char *device_name,
                          const prediction *p, bool with_values)
{
    const task_type *type = run->task->type;
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, device_name));
    if (dataset_file(run->data, p->index))
        put(result, "file", text_json(a, dataset_file(run->data, p->index)));
    if (type->report)
        type->report(a, run->task, run->data, p, result);
    json_t *values = type->values_key ? put(result, type->values_key, json_array()) : NULL;
    for (size_t i = 0; values && with_values && i < p->count; i++)
        append(values, number_json(p->values[i]));
    if (run->data->text)
        put(result, INPUT_TRUNCATED, json_boolean(p->input_truncated));
    return result;
}
