#include "cli/print.h"

void print_fusions(arena *a, json_t *report)
{
    const char *list = "", *op;
    json_t *item;
    json_object_foreach (json_object_get(report, "fused"), op, item)
        list =
            arena_printf(a, "%s%s%lld %s", list, *list ? ", " : "", json_integer_value(item), op);
    printf("Fused: %s\n", *list ? list : "nothing");
    table misses = {.arena = a, .layout = "ll"};
    size_t i;
    json_array_foreach (json_object_get(report, "not_fused"), i, item)
        TABLE_ROW(&misses, arena_printf(a, "Not fused as %s:", text_at(item, "as")),
                  arena_printf(a, "%s \"%s\": %s", text_at(item, "op"), text_at(item, "node"),
                               text_at(item, "reason")));
    if (misses.cells.count)
        table_print(&misses);
}
