#include "cli/command.h"
#include "cli/print.h"
#include "jobs/report/parts.h"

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
    print_field("Kind", device_kind_name(d->info.kind));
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
        print_json(devices_report(a, &list));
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
