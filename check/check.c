#include "check/check.h"

#include "check/case.h"

static void check_device(arena *a, const suite *s, const device *d, check_report *report)
{
    const char *device_name = arena_printf(a, "%s", d->name);
    for (size_t i = 0; i < s->cases.count; i++) {
        const check_case *c = s->cases.items[i];
        log_info("%s: %s", d->name, c->name);
        arena *scratch = arena_create(s->arena);
        qrt_error fault;
        const char *refusal;
        qrt_status status = trial_run(scratch, c, d, &refusal, &fault);
        arena_destroy(scratch);

        check_result result = {device_name, arena_printf(a, "%s", c->name), NULL};
        check_results *list = &report->passed;
        if (status != QRT_OK || refusal) {
            list = status != QRT_OK ? &report->failed : &report->unclaimed;
            result.detail = arena_printf(a, "%s", status != QRT_OK ? fault.message : refusal);
        }
        if (status != QRT_OK)
            log_info("%s: %s: failed: %s", d->name, c->name, fault.message);
        LIST_PUSH(a, *list, result);
    }
}

static qrt_status check_devices(arena *a, suite *s, const char *path, check_report *report)
{
    device_list list = {0};
    TRY(devices_of_file(s->arena, path, &list, s->error));
    add_own_cases(s);
    add_window_cases(s);
    add_sampling_cases(s);
    add_decoding_cases(s);
    add_recurrence_cases(s);
    add_onnx_cases(s);
    for (size_t i = 0; i < s->cases.count; i++)
        TRY(s->cases.items[i]->builder.status);
    for (size_t i = 0; i < list.devices.count; i++)
        check_device(a, s, list.devices.items[i], report);
    return QRT_OK;
}

qrt_status check_plugin(arena *a, const char *path, check_report *report, qrt_error *error)
{
    *report = (check_report){0};
    suite s = {.arena = arena_create(a), .error = error};
    qrt_status status = check_devices(a, &s, path, report);
    arena_destroy(s.arena);
    return status;
}
