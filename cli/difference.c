/* The difference between two models as text, for `quantize` and `compare`. */
#include "cli/print.h"

#include "jobs/measure/difference.h"

#include <math.h>

static const char *percent(arena *a, double share)
{
    return arena_printf(a, "%.2f%%", 100 * share);
}

/* The measures after MEASURE_COSINE appear in the table of outputs instead. */
void print_difference(arena *a, const output_difference *d)
{
    table measures = {.arena = a, .layout = "lrl"};
    for (measure m = 0; m <= MEASURE_COSINE; m++)
        if (!isnan(d->measures[m]))
            TABLE_ROW(&measures, measure_rows[m].title, measure_text(a, m, d->measures[m]),
                      measure_rows[m].meaning);
    if (!d->mismatch)
        TABLE_ROW(&measures, "Output error", arena_printf(a, "%.3g", d->rms_error),
                  arena_printf(a, "RMS, and at most %.3g", d->max_error));
    table_print(&measures);
    if (d->outputs.count == 0)
        return;
    table outputs = {.arena = a, .layout = "lrrr"};
    TABLE_ROW(&outputs, "Relative error", "All samples", "Worst sample", "Balanced");
    for (const output_error *e = d->outputs.items; e < d->outputs.items + d->outputs.count; e++)
        TABLE_ROW(&outputs, output_title(a, e), percent(a, e->relative), percent(a, e->worst),
                  percent(a, e->balanced));
    putchar('\n');
    table_print(&outputs);
}
