#include "core/runtime/devices/registry.h"

#include "core/base/settings.h"
#include "core/runtime/devices/loader.h"

#include <strings.h>
#include <sys/stat.h>

enum { MAX_DEVICES_OF_PLUGIN = 256 };

const device *reference_device(void)
{
    static const device reference = {
        .name = "REFERENCE",
        .info = {.size = sizeof(qrt_device_info),
                 .kind = QRT_KIND_CPU,
                 .full_name = "Plain reference kernels",
                 .isa = "portable",
                 .precisions = "fp32 int8",
                 .fingerprint = QRT_VERSION,
                 .only_when_named = true},
    };
    return &reference;
}

static void close_device(void *resource)
{
    const device *d = resource;
    d->plugin->close(d->handle);
}

static qrt_status open_index(arena *a, const catalog_entry *entry, const qrt_plugin *plugin,
                             size_t index, const device **opened, qrt_error *error)
{
    const char *family = entry->name ? entry->name : plugin->name;
    device *d = ARENA_NEW(a, device, 1);
    d->name = index ? arena_printf(a, "%s.%zu", family, index) : family;
    d->file = entry->file;
    d->plugin = plugin;
    d->info.size = sizeof d->info;

    qrt_error why = {"the plugin has no such device"};
    signal_handlers handlers;
    signal_handlers_save(&handlers);
    qrt_status status = plugin->open(index, entry->options.items, &d->info, &d->handle, &why);
    signal_handlers_restore(&handlers, (const void *)plugin->open);
    if (status != QRT_OK)
        return FAIL(error, status, "%s", why.message);
    arena_defer(a, close_device, d);

    const char **texts[] = {&d->info.full_name, &d->info.isa, &d->info.precisions,
                            &d->info.fingerprint};
    for (size_t i = 0; i < COUNT_OF(texts); i++)
        *texts[i] = *texts[i] ? *texts[i] : "";
    *opened = d;
    return QRT_OK;
}

static bool has_device(const device_list *list, const char *name)
{
    for (size_t i = 0; i < list->devices.count; i++)
        if (strcasecmp(list->devices.items[i]->name, name) == 0)
            return true;
    return false;
}

static qrt_status open_all(arena *a, const catalog_entry *entry, device_list *list,
                           qrt_error *error)
{
    const qrt_plugin *plugin = NULL;
    TRY(plugin_load(entry->file, &plugin, error));
    const char *family = entry->name ? entry->name : plugin->name;
    if (has_device(list, family))
        return FAIL(error, QRT_INVALID, "%s: an earlier plugin is already called %s", entry->file,
                    family);
    for (size_t index = 0; index < MAX_DEVICES_OF_PLUGIN; index++) {
        const device *d = NULL;
        qrt_status status = open_index(a, entry, plugin, index, &d, error);
        if (status == QRT_NOT_FOUND && index > 0)
            break;
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s", entry->file);
        LIST_PUSH(a, list->devices, d);
    }
    return QRT_OK;
}

qrt_status devices_list(arena *a, device_list *list, qrt_error *error)
{
    catalog c;
    TRY(catalog_read(a, &c, error));
    *list = (device_list){0};
    for (size_t i = 0; i < c.problems.count; i++)
        LIST_PUSH(a, list->problems, c.problems.items[i]);
    for (size_t i = 0; i < c.entries.count; i++) {
        const catalog_entry *entry = &c.entries.items[i];
        qrt_error why;
        if (open_all(a, entry, list, &why) == QRT_OK)
            continue;
        if (entry->name)
            error_prefix(&why, "%s", entry->name);
        LIST_PUSH(a, list->problems, arena_printf(a, "%s", why.message));
    }
    LIST_PUSH(a, list->devices, reference_device());
    return QRT_OK;
}

qrt_status devices_of_file(arena *a, const char *path, device_list *list, qrt_error *error)
{
    /* dlopen would search the system's folders for a name that has no slash. */
    catalog_entry entry = {.file = arena_printf(a, "%s%s", strchr(path, '/') ? "" : "./", path)};
    LIST_PUSH(a, entry.options, NULL);
    *list = (device_list){0};
    return open_all(a, &entry, list, error);
}

typedef struct device_name {
    const char *whole, *family;
    size_t index;
} device_name;

static device_name split_name(arena *a, const char *name)
{
    const char *dot = strrchr(name, '.');
    int64_t index = 0;
    if (!dot || parse_integer("", dot + 1, 0, MAX_DEVICES_OF_PLUGIN, &index, NULL) != QRT_OK)
        return (device_name){name, name, 0};
    return (device_name){name, arena_text(a, name, (size_t)(dot - name)), (size_t)index};
}

static qrt_status fail_unknown(arena *a, const char *name, qrt_error *error)
{
    device_list list;
    if (devices_list(a, &list, error) != QRT_OK)
        return QRT_NOT_FOUND;
    const char *available = "";
    for (size_t i = 0; i < list.devices.count; i++)
        available =
            arena_printf(a, "%s%s%s", available, i ? ", " : "", list.devices.items[i]->name);
    if (list.problems.count)
        available = arena_printf(a, "%s. Not loaded: %s", available,
                                 list.problems.items[list.problems.count - 1]);
    return FAIL(error, QRT_NOT_FOUND,
                "no device \"%s\". Available: %s. Run `qrt devices` for details.", name, available);
}

static qrt_status find_entry(arena *a, device_name name, const catalog_entry **found,
                             qrt_error *error)
{
    catalog c;
    TRY(catalog_read(a, &c, error));
    for (size_t i = 0; i < c.entries.count; i++) {
        *found = &c.entries.items[i];
        const char *family = (*found)->name;
        const qrt_plugin *plugin = NULL;
        if (!family && plugin_load((*found)->file, &plugin, NULL) == QRT_OK)
            family = plugin->name;
        if (family && strcasecmp(family, name.family) == 0)
            return QRT_OK;
    }
    *found = NULL;
    return fail_unknown(a, name.whole, error);
}

static qrt_status open_gpu(arena *a, device_name name, const device **opened, qrt_error *error)
{
    device_list list;
    TRY(devices_list(a, &list, error));
    size_t seen = 0;
    for (size_t i = 0; i < list.devices.count; i++) {
        *opened = list.devices.items[i];
        if ((*opened)->info.kind == QRT_KIND_GPU && seen++ == name.index)
            return QRT_OK;
    }
    return fail_unknown(a, name.whole, error);
}

qrt_status device_open(arena *a, const char *name, const device **opened, qrt_error *error)
{
    if (strcasecmp(name, reference_device()->name) == 0) {
        *opened = reference_device();
        return QRT_OK;
    }
    device_name parts = split_name(a, name);
    if (strcasecmp(parts.family, "GPU") == 0)
        return open_gpu(a, parts, opened, error);
    const catalog_entry *entry = NULL;
    TRY(find_entry(a, parts, &entry, error));
    const qrt_plugin *plugin = NULL;
    qrt_status status = plugin_load(entry->file, &plugin, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "the plugin for device \"%s\" did not load", name);
    status = open_index(a, entry, plugin, parts.index, opened, error);
    if (status == QRT_NOT_FOUND && parts.index > 0)
        return fail_unknown(a, name, error);
    return status == QRT_OK ? QRT_OK : FAIL_AT(error, status, "cannot open device \"%s\"", name);
}

qrt_status device_name_check(arena *a, const char *name, qrt_error *error)
{
    device_name parts = split_name(a, name);
    if (strcasecmp(name, reference_device()->name) == 0 || strcasecmp(parts.family, "GPU") == 0)
        return QRT_OK;
    const catalog_entry *entry = NULL;
    return find_entry(a, parts, &entry, error);
}

qrt_status plugins_signature(arena *a, const char **signature, qrt_error *error)
{
    catalog c;
    TRY(catalog_read(a, &c, error));
    *signature = "";
    for (size_t i = 0; i < c.entries.count; i++) {
        const catalog_entry *entry = &c.entries.items[i];
        struct stat info = {0};
        stat(entry->file, &info);
        *signature =
            arena_printf(a, "%s%s %lld %lld.%ld", *signature, entry->file, (long long)info.st_size,
                         (long long)info.st_mtime, info.st_mtim.tv_nsec);
        for (const char **option = entry->options.items; *option; option++)
            *signature = arena_printf(a, "%s %s", *signature, *option);
    }
    return QRT_OK;
}
