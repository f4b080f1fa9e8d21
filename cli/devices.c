#include "cli/common_options.h"
#include "cli/print.h"
#include "core/runtime/registry.h"

static const char *kind_name(qrt_device_kind kind)
{
    return kind == QRT_KIND_CPU ? "cpu" : kind == QRT_KIND_GPU ? "gpu" : "accelerator";
}

static void print_as_json(arena *a, const device_list *list)
{
    json_t *result = json_keep(a, json_object());
    json_t *devices = put(result, "devices", json_array());
    for (size_t i = 0; i < list->devices.count; i++) {
        const device *d = list->devices.items[i];
        json_t *entry = append(devices, json_object());
        put(entry, "name", text_json(a, d->name));
        put(entry, "full_name", text_json(a, d->info.full_name));
        put(entry, "kind", json_string(kind_name(d->info.kind)));
        put(entry, "plugin", text_json(a, d->file));
        put(entry, "isa", text_json(a, d->info.isa));
        put(entry, "precisions", text_json(a, d->info.precisions));
        put(entry, "memory_bytes", count_json(d->info.memory_bytes));
    }
    json_t *problems = put(result, "problems", json_array());
    for (size_t i = 0; i < list->problems.count; i++)
        append(problems, text_json(a, list->problems.items[i]));
    print_json(result);
}

static void print_field(const char *label, const char *text)
{
    if (text && text[0])
        printf("  %-14s%s\n", label, text);
}

static void print_device(arena *a, const device *d)
{
    const double mib = (double)d->info.memory_bytes / BYTES_PER_MIB;
    puts(d->name);
    print_field("Hardware", d->info.full_name);
    print_field("Kind", kind_name(d->info.kind));
    print_field("Instructions", d->info.isa);
    print_field("Precisions", d->info.precisions);
    print_field("Memory", mib > 0 ? arena_printf(a, "%.0f MiB", mib) : "the host's");
    print_field("Plugin", d->file ? d->file : "none: part of qrt");
}

static qrt_status list_devices(arena *a, const arguments *args, qrt_error *error)
{
    device_list list = {0};
    TRY(devices_list(a, &list, error));
    if (wants_json(args)) {
        print_as_json(a, &list);
        return QRT_OK;
    }
    for (size_t i = 0; i < list.devices.count; i++)
        print_device(a, list.devices.items[i]);
    if (list.problems.count)
        puts("\nPlugins that gave no device:");
    for (size_t i = 0; i < list.problems.count; i++)
        printf("  %s\n", list.problems.items[i]);
    return QRT_OK;
}

const command devices_command = {
    .name = "devices",
    .summary = "List the devices, and the plugins that did not load",
    .usage = "devices",
    .groups = GROUPS(&general_group),
    .run = list_devices,
};
