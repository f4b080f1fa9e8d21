#include "cli/profile.h"

#include "cli/print.h"

#include <stdlib.h>

profile profile_of(arena *a, const qrt_request *request)
{
    const profile_row *rows;
    const size_t count = request_profile(request, &rows);
    profile p = {0};
    for (size_t i = 0; i < count; i++)
        LIST_PUSH(a, p, rows[i]);
    return p;
}

static int slowest_first(const void *left, const void *right)
{
    const profile_row *l = left, *r = right;
    return (l->seconds < r->seconds) - (l->seconds > r->seconds);
}

void profile_sort_by_time(profile *p)
{
    if (p->count)
        qsort(p->items, p->count, sizeof(profile_row), slowest_first);
}

void profile_put(arena *a, const profile *p, json_t *object)
{
    json_t *rows = put(object, "profile", json_array());
    for (size_t i = 0; i < p->count; i++) {
        const profile_row *row = &p->items[i];
        json_t *entry = append(rows, json_object());
        put(entry, "node", text_json(a, row->node));
        put(entry, "op", text_json(a, row->op));
        put(entry, "device", text_json(a, row->device));
        put(entry, "precision", text_json(a, row->precision));
        put(entry, "kernel", text_json(a, row->kernel));
        put(entry, "ms", number_json(row->seconds * MS_PER_SECOND));
    }
}

static const char *ms_text(arena *a, double seconds)
{
    return arena_printf(a, "%.3f", seconds * MS_PER_SECOND);
}

static bool same_kind(const profile_row *l, const profile_row *r)
{
    return strcmp(l->op, r->op) == 0 && strcmp(l->device, r->device) == 0 &&
           strcmp(l->precision, r->precision) == 0;
}

static void print_totals(arena *a, const profile *p)
{
    profile kinds = {0};
    double total = 0;
    for (size_t i = 0; i < p->count; i++) {
        const profile_row *row = &p->items[i];
        size_t kind = 0;
        while (kind < kinds.count && !same_kind(&kinds.items[kind], row))
            kind++;
        if (kind == kinds.count)
            LIST_PUSH(a, kinds, *row);
        else
            kinds.items[kind].seconds += row->seconds;
        total += row->seconds;
    }
    profile_sort_by_time(&kinds);

    table t = {.arena = a, .layout = "lllrr"};
    TABLE_ROW(&t, "Op", "Device", "Precision", "ms", "Share");
    for (size_t i = 0; i < kinds.count; i++) {
        const profile_row *kind = &kinds.items[i];
        TABLE_ROW(&t, kind->op, kind->device, kind->precision, ms_text(a, kind->seconds),
                  arena_printf(a, "%.1f%%", total > 0 ? 100 * kind->seconds / total : 0));
    }
    TABLE_ROW(&t, "Total", "", "", ms_text(a, total), "100.0%");
    table_print(&t);
}

void profile_print(arena *a, const profile *p)
{
    table t = {.arena = a, .layout = "lllllr"};
    TABLE_ROW(&t, "Node", "Op", "Device", "Precision", "Kernel", "ms");
    for (size_t i = 0; i < p->count; i++) {
        const profile_row *row = &p->items[i];
        TABLE_ROW(&t, row->node, row->op, row->device, row->precision, row->kernel,
                  ms_text(a, row->seconds));
    }
    table_print(&t);
    putchar('\n');
    print_totals(a, p);
}
