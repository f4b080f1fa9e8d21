#include "check/check.h"
#include "cli/command.h"
#include "cli/print.h"

static const option plugin_operand = {.name = "FILE.so", .is_path = true};

static void put_results(arena *a, json_t *object, const char *key, const check_results *results)
{
    json_t *list = put(object, key, json_array());
    for (size_t i = 0; i < results->count; i++) {
        json_t *entry = append(list, json_object());
        put(entry, "device", text_json(a, results->items[i].device));
        put(entry, "name", text_json(a, results->items[i].name));
        put(entry, "reason", text_json(a, results->items[i].detail));
    }
}

static void print_as_json(arena *a, const check_report *report)
{
    json_t *result = json_keep(a, json_object());
    put(result, "passed", count_json(report->passed.count));
    put(result, "failed", count_json(report->failed.count));
    put_results(a, result, "failures", &report->failed);
    put_results(a, result, "unclaimed", &report->unclaimed);
    print_json(result);
}

static void print_results(const char *verdict, const check_results *results)
{
    for (size_t i = 0; i < results->count; i++) {
        const check_result *r = &results->items[i];
        printf("%-10s %s  %s: %s\n", verdict, r->device, r->name, r->detail);
    }
}

static void print_as_text(const check_report *report)
{
    print_results("unclaimed", &report->unclaimed);
    print_results("FAILED", &report->failed);
    printf("%zu passed, %zu failed, %zu unclaimed\n", report->passed.count, report->failed.count,
           report->unclaimed.count);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    const char *path = option_text(args, &plugin_operand);
    check_report report = {0};
    TRY(check_plugin(a, path, &report, error));
    if (wants_json(args))
        print_as_json(a, &report);
    else
        print_as_text(&report);
    if (report.failed.count)
        return FAIL(error, QRT_DEVICE, "%s: failed %zu of %zu checks", path, report.failed.count,
                    report.failed.count + report.passed.count);
    if (report.passed.count == 0)
        return FAIL(error, QRT_DEVICE, "%s: claimed nothing, so nothing was checked", path);
    return QRT_OK;
}

const command check_plugin_command = {
    .name = "check-plugin",
    .summary = "Test a device plugin against the reference kernels",
    .usage = "check-plugin FILE.so",
    .operand = &plugin_operand,
    .groups = GROUPS(&general_group),
    .required = OPTIONS(&plugin_operand),
    .run = run,
};
