#include "jobs/compare.h"
#include "cli/command.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "core/base/order.h"

enum { LAYERS_PRINTED = 10 };

static void print_side_by_side(arena *a, const comparison *c)
{
    const compared_model *m = c->models;
    const evaluation *first = &m[0].scores.evaluation, *second = &m[1].scores.evaluation;
    table t = {.arena = a, .layout = "lrrl"};
    TABLE_ROW(&t, "", "A", "B", "Change");
    FOR_EACH_METRIC (own, first) {
        const double other = scores_metric(&m[1].scores, own->name);
        TABLE_ROW(&t, own->name, arena_printf(a, "%.4f", own->value),
                  arena_printf(a, "%.4f", other), arena_printf(a, "%+.4f", other - own->value));
    }
    TABLE_ROW(&t, "Size", arena_printf(a, "%.1f MiB", (double)m[0].bytes / BYTES_PER_MIB),
              arena_printf(a, "%.1f MiB", (double)m[1].bytes / BYTES_PER_MIB),
              arena_printf(a, "%.1f%% of the size", 100 * (double)m[1].bytes / (double)m[0].bytes));
    TABLE_ROW(
        &t, "Samples/s", arena_printf(a, "%.1f", first->samples_per_second),
        arena_printf(a, "%.1f", second->samples_per_second),
        arena_printf(a, "%.2fx the speed", second->samples_per_second / first->samples_per_second));
    table_print(&t);
    if (c->no_labels)
        printf("No metric: %s\n", message_spelled(c->no_labels, spell_as_flag).message);
}

static void print_layers(arena *a, const comparison *c)
{
    const size_t count = c->layers.layers.count, shown = least_size(count, LAYERS_PRINTED);
    printf("\nThe %zu of %zu layers that add the most error of their own, on %zu samples:\n", shown,
           count, c->layer_samples);
    table t = {.arena = a, .layout = "rll"};
    TABLE_ROW(&t, "SQNR", "In B", "Layer");
    for (size_t i = 0; i < shown; i++) {
        const layer_error *layer = c->worst_first[i];
        TABLE_ROW(&t, arena_printf(a, "%.1f dB", layer_sqnr_db(layer)),
                  approach_names[layer->approach], layer->node);
    }
    table_print(&t);
}

static void print_as_text(arena *a, const comparison *c)
{
    progress_erase();
    printf("A is %s and B is %s, on %zu samples, run on %s.\n\n", c->models[0].path,
           c->models[1].path, c->samples, c->device);
    print_side_by_side(a, c);
    putchar('\n');
    print_difference(a, &c->outputs);
    if (c->layers.layers.count > 0)
        print_layers(a, c);
}

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    comparison result;
    interrupt_at_once();
    TRY(compare_run(a, args, terminal_watcher, &result, error));
    if (wants_json(args))
        print_json(compare_report(a, &result));
    else
        print_as_text(a, &result);
    return QRT_OK;
}

const command compare_command = {
    .name = "compare",
    .summary = "Show what changed between two models, and which layers add the error",
    .usage = "compare MODEL OTHER --data FILE [--html FILE]",
    .operand = &model_operand,
    .second_operand = &other_operand,
    .groups = GROUPS(&compare_group, &task_group, &column_group, &device_group, &general_group),
    .required = OPTIONS(&model_operand, &other_operand, &data_option),
    .run = run,
};
