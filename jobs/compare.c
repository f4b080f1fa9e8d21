#include "jobs/compare.h"

#include "core/base/file.h"
#include "jobs/eval.h"
#include "jobs/feed.h"
#include "jobs/options/task.h"
#include "jobs/refit.h"
#include "jobs/report/parts.h"
#include "jobs/save/protect.h"
#include "tasks/data/arrays.h"
#include "tasks/data/taken_columns.h"
#include "tasks/folders.h"
#include "tasks/image/saved_options.h"

#include <math.h>

enum { DEFAULT_LAYER_SAMPLES = 64 };

const option other_operand = {.name = "OTHER", .is_path = true};
static const option html_option = {
    .name = "html",
    .placeholder = "FILE",
    .help = "Also write a self-contained HTML report, with charts and per-layer histograms.",
    .is_path = true};
static const option samples_option = {
    .name = "samples",
    WHOLE_NUMBER(1, MAX_COUNT),
    .help = "Measure each layer's error on N samples, drawn with a fixed seed. Default: 64."};

const option_group compare_group = {
    "Comparison", .options = OPTIONS(&data_option, &labels_option, &label_map_option, &limit_option,
                                     &batch_option, &samples_option, &html_option)};

/* A model that is a single file takes the settings that it lacks from the other model. */
static void borrow_settings(arena *a, model *m, const model *other)
{
    const bool has_image_settings =
        graph_get_property(m->graph, IMAGE_OPTIONS_PROPERTY) || task_folders_of(a, m, NULL).images;
    const char *saved = graph_get_property(other->graph, IMAGE_OPTIONS_PROPERTY);
    if (saved && !has_image_settings)
        graph_set_property(m->graph, IMAGE_OPTIONS_PROPERTY, saved);
    if (m->folder)
        return;
    if (other->folder)
        LIST_PUSH(a, m->elsewhere, other->folder);
    for (size_t i = 0; i < other->elsewhere.count; i++)
        LIST_PUSH(a, m->elsewhere, other->elsewhere.items[i]);
}

static qrt_status open_subjects(arena *a, model models[2], const task_options *options,
                                dataset *data, subject pair[2], qrt_error *error)
{
    for (size_t i = 0; i < 2; i++) {
        borrow_settings(a, &models[i], &models[!i]);
        task *t;
        TRY(task_open(a, &models[i], options, data, &t, error));
        if (t->type->generates)
            TRY(task_check_runnable(t, error));
        pair[i] = (subject){models[i].graph, t, data};
    }
    return QRT_OK;
}

/* Names the model, unless the message does already. */
static qrt_status blame_model(const compared_model *m, qrt_status status, qrt_error *error)
{
    const bool named = error && strncmp(error->message, m->path, strlen(m->path)) == 0;
    return named ? status : FAIL_AT(error, status, "%s", m->path);
}

static bool has_scores(const task *t)
{
    return task_has_metrics(t) || task_has_answers(t);
}

static bool is_folder_of_arrays(const dataset *data)
{
    return data->arrays && !data->arrays->is_one_file;
}

static qrt_status score_both(arena *a, const subject pair[2], const job_options *options,
                             comparison *c, qrt_error *error)
{
    static const char *const stages[] = {"Evaluating A", "Evaluating B"};
    if (pair[0].task->type != pair[1].task->type)
        return FAIL(error, QRT_INVALID, "%s and %s are for different tasks; see {task}",
                    c->models[0].path, c->models[1].path);
    if (!task_has_metrics(pair[0].task))
        c->no_labels = "this task has no metric";
    for (size_t i = 0; i < 2 && !c->no_labels; i++)
        TRY(evaluate_check(a, pair[i].task, pair[i].data, error));
    for (size_t i = 0; i < 2 && has_scores(pair[0].task); i++) {
        const pass_options pass = {stages[i], options->watcher, .quiet = i > 0};
        const qrt_status status = score_subject(a, &pair[i], !c->no_labels, &options->session, pass,
                                                &c->models[i].scores, error);
        /* A set of inputs that is fed whole may give many answers. Its outputs can still be
         * compared. */
        if (status == QRT_INVALID && c->no_labels && is_folder_of_arrays(pair[i].data)) {
            log_warning("the answers were not compared: %s", error ? error->message : "");
            c->models[0].scores = c->models[1].scores = (scores){0};
            return QRT_OK;
        }
        if (status != QRT_OK)
            return blame_model(&c->models[i], status, error);
    }
    return QRT_OK;
}

static qrt_status compare_outputs(arena *a, const subject pair[2], size_t layer_samples,
                                  const job_options *options, comparison *c, qrt_error *error)
{
    /* A model that generates gets fewer samples, since the original must generate each again. */
    const size_t samples = pair[0].task->type->generates ? layer_samples : c->samples;
    paired_run run;
    const qrt_status status =
        outputs_compare(a, pair, samples, options, "Comparing outputs", &run, error);
    if (status != QRT_OK)
        return blame_model(&c->models[1], status, error);
    c->device = run.device;
    c->outputs = run.difference;
    c->outputs.measures[MEASURE_AGREEMENT] =
        scores_agreement(&c->models[0].scores, &c->models[1].scores);
    if (c->outputs.mismatch)
        log_warning("the outputs were not compared, since %s", c->outputs.mismatch);
    /* score_both has skipped such a task, so its speed is taken from this run. */
    for (size_t i = 0; i < 2 && c->models[i].scores.evaluation.samples == 0; i++)
        c->models[i].scores.evaluation.samples_per_second =
            c->outputs.mismatch ? NAN : (double)c->outputs.samples / run.seconds[i];
    return QRT_OK;
}

/* One sample at a time, since three tensors of every layer are kept until a batch ends. */
static qrt_status rank_layers(arena *a, const subject pair[2], size_t samples, bool histograms,
                              const job_options *options, comparison *c, qrt_error *error)
{
    feed f;
    TRY(feed_open(a, &pair[0], samples, options,
                  single_sample_pass(pair[0].task, "Comparing layers"), &f, error));
    const quantize_callbacks callbacks = feed_callbacks(&f);
    TRY(compare_layers(a, pair[0].graph, pair[1].graph,
                       &(compare_options){options->session, histograms}, &callbacks, &c->layers,
                       error));
    c->layer_samples = batches_sample_count(f.source);
    c->worst_first = layers_worst_first(a, &c->layers);
    if (c->layers.unpaired > 0)
        log_warning("%zu layers of %s are not ranked: %s has no layer of the same name and shape",
                    c->layers.unpaired, c->models[0].path, c->models[1].path);
    return QRT_OK;
}

qrt_status compare_run(arena *a, const arguments *args, watcher w, comparison *result,
                       qrt_error *error)
{
    job_options options = job_options_from(args);
    job_options_watch(&options, w);
    options.session.one_device = true;
    options.session.seeded = true; /* so that both models get the same noise */
    *result = (comparison){.data = option_text(args, &data_option)};
    model models[2];
    for (size_t i = 0; i < 2; i++) {
        const char *path = option_text(args, i ? &other_operand : &model_operand);
        TRY(load_model(a, path, options.session.norm_folding, &models[i], error));
        TRY(protect_inputs(args, &html_option, &models[i], error));
        result->models[i] = (compared_model){.path = path, .bytes = models[i].bytes};
    }
    output_file *page = NULL;
    if (option_given(args, &html_option)) {
        TRY(job_progress(&options, "Starting", 0, 0, error));
        TRY(output_file_open(a, option_text(args, &html_option), &page, error));
    }
    dataset *data;
    subject pair[2];
    const size_t samples = (size_t)option_integer(args, &samples_option, DEFAULT_LAYER_SAMPLES);
    TRY(read_scoring_data(a, result->data, &options.data, false, &data, &result->no_labels, error));
    for (size_t i = 0; i < 2; i++)
        TRY(model_fit_data(a, &models[i], data, options.session.norm_folding, error));
    TRY(open_subjects(a, models, &options.task, data, pair, error));
    result->dataset = data;
    result->samples = data->count;
    TRY(score_both(a, pair, &options, result, error));
    TRY(compare_outputs(a, pair, samples, &options, result, error));
    TRY(rank_layers(a, pair, samples, page != NULL, &options, result, error));
    if (!page)
        return QRT_OK;
    compare_page_write(a, result, page->stream);
    return output_file_commit(page, error);
}

json_t *compare_report(arena *a, const comparison *c)
{
    json_t *result = json_keep(a, json_object());
    put(result, "device", text_json(a, c->device));
    put(result, "samples", count_json(c->samples));
    put_columns(a, c->dataset, result);
    for (size_t i = 0; i < 2; i++) {
        json_t *object = put(result, i ? "b" : "a", json_object());
        put(object, "path", text_json(a, c->models[i].path));
        put(object, "bytes", count_json(c->models[i].bytes));
        put_evaluation(&c->models[i].scores.evaluation, true, object);
    }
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
    return result;
}
