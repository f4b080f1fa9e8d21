#include "cli/common_options.h"
#include "cli/difference.h"
#include "cli/interrupt.h"
#include "cli/print.h"
#include "cli/progress.h"
#include "core/base/file.h"
#include "core/base/order.h"
#include "jobs/options/task.h"
#include "jobs/report/compare_page.h"
#include "jobs/report/difference.h"
#include "jobs/save/protect.h"

enum { LAYERS_PRINTED = 10 };

static const option other_operand = {.name = "OTHER", .is_path = true};
static const option html_option = {
    .name = "--html",
    .placeholder = "FILE",
    .help = "Also write one self-contained page, with charts and each layer's histogram.",
    .is_path = true};
static const option samples_option = {
    .name = "--samples",
    .kind = OPTION_INTEGER,
    .placeholder = "N",
    .help = "Measure the layers on N samples, drawn by a fixed seed. Default: 64.",
    .min = 1,
    .max = MAX_COUNT};

/* ---- JSON ---- */

static json_t *model_json(arena *a, const compared_model *m, json_t *object)
{
    const evaluation *e = &m->scores.evaluation;
    put(object, "path", text_json(a, m->path));
    put(object, "bytes", count_json(m->bytes));
    put(object, "samples_per_second", number_json(e->samples_per_second));
    json_t *metrics = put(object, "metrics", json_object());
    for (size_t i = 0; i < e->metric_count; i++)
        put(metrics, e->metrics[i].name, number_json(e->metrics[i].value));
    return object;
}

static void print_as_json(arena *a, const comparison *c)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, c->device));
    put(result, "samples", count_json(c->samples));
    model_json(a, &c->models[0], put(result, "a", json_object()));
    model_json(a, &c->models[1], put(result, "b", json_object()));
    put_difference(a, &c->outputs, result);
    json_t *layers = put(result, "layers", json_array());
    for (size_t i = 0; i < c->layers.layers.count; i++) {
        const layer_error *layer = c->worst_first[i];
        json_t *row = append(layers, json_object());
        put(row, "node", text_json(a, layer->node));
        put(row, "op", text_json(a, layer->op));
        put(row, "approach", text_json(a, approach_names[layer->approach]));
        put(row, "sqnr_db", number_json(layer_sqnr_db(layer)));
    }
    print_json(result);
}

/* ---- Text ---- */

static void print_side_by_side(arena *a, const comparison *c)
{
    const compared_model *m = c->models;
    const evaluation *first = &m[0].scores.evaluation, *second = &m[1].scores.evaluation;
    table t = {.arena = a, .layout = "lrrl"};
    TABLE_ROW(&t, "", "A", "B", "Change");
    for (const metric *own = first->metrics; own < first->metrics + first->metric_count; own++) {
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
        printf("No metric: %s\n", c->no_labels);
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

/* ---- The command ---- */

static qrt_status run(arena *a, const arguments *args, qrt_error *error)
{
    const char *html = option_text(args, &html_option);
    model models[2] = {0};
    compare_job job = {
        .paths = {option_text(args, &model_operand), option_text(args, &other_operand)},
        .models = models,
        .data = option_text(args, &data_option),
        .samples = (size_t)option_integer(args, &samples_option, 0),
        .histograms = html != NULL,
        .common = job_options_from(args)};
    job.common.watcher.progress = watch_job;
    for (size_t i = 0; i < 2; i++) {
        TRY(load_model(a, job.paths[i], norm_folding_from(args), &models[i], error));
        TRY(protect_inputs(args, &html_option, &models[i], error));
    }
    output_file *page = NULL;
    if (html) {
        interrupt_defer();
        TRY(output_file_open(a, html, &page, error));
    }
    comparison result;
    TRY(compare_job_run(a, &job, &result, error));
    if (page) {
        compare_page_write(a, &result, page->stream);
        TRY(output_file_commit(page, error));
    }
    if (wants_json(args))
        print_as_json(a, &result);
    else
        print_as_text(a, &result);
    return QRT_OK;
}

static qrt_status check(const arguments *args, qrt_error *error)
{
    TRY(require_option(args, &model_operand, error));
    TRY(require_option(args, &other_operand, error));
    return require_option(args, &data_option, error);
}

static const option_group own_group = {
    "Comparison", OPTIONS(&data_option, &labels_option, &label_map_option, &limit_option,
                          &batch_option, &samples_option, &html_option)};

const command compare_command = {
    .name = "compare",
    .summary = "Show what changed between two models, and which layers add the error",
    .usage = "compare MODEL OTHER --data FILE [--html FILE]",
    .operand = &model_operand,
    .second_operand = &other_operand,
    .groups = GROUPS(&own_group, &task_group, &column_group, &device_group, &general_group),
    .check = check,
    .run = run,
};
