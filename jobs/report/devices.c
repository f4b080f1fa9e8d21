#include "jobs/report/parts.h"

const char *device_kind_name(qrt_device_kind kind)
{
    return kind == QRT_KIND_CPU ? "cpu" : kind == QRT_KIND_GPU ? "gpu" : "accelerator";
}

json_t *devices_report(arena *a, const device_list *list)
{
    json_t *result = json_keep(a, json_object());
    json_t *devices = put(result, "devices", json_array());
    for (size_t i = 0; i < list->devices.count; i++) {
        const device *d = list->devices.items[i];
        json_t *entry = append(devices, json_object());
        put(entry, "name", text_json(a, d->name));
        put(entry, "full_name", text_json(a, d->info.full_name));
        put(entry, "kind", json_string(device_kind_name(d->info.kind)));
        put(entry, "plugin", text_json(a, d->file));
        put(entry, "isa", text_json(a, d->info.isa));
        put(entry, "precisions", text_json(a, d->info.precisions));
        put(entry, "memory_bytes", count_json(d->info.memory_bytes));
    }
    json_t *problems = put(result, "problems", json_array());
    for (size_t i = 0; i < list->problems.count; i++)
        append(problems, text_json(a, list->problems.items[i]));
    return result;
}
