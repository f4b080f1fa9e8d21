#include "tasks/task.h"

#include "core/base/order.h"
#include "core/formats/checkpoint/checkpoint.h"
#include "tasks/batching/feeds.h"
#include "tasks/data/taken_columns.h"
#include "tasks/image/pixel_range.h"
#include "tasks/image/saved_options.h"
#include "tasks/roles.h"
#include "tasks/text.h"

#include <math.h>

static void read_fixed_extents(const graph *g, task *t)
{
    for (size_t i = 0; i < t->input_count; i++) {
        const value *v = g->inputs.items[i];
        int64_t rows = v->rank >= 1 ? dim_fixed(dim_resolve(v->shape[0])) : 0;
        int64_t length = v->rank == 2 ? dim_fixed(dim_resolve(v->shape[1])) : 0;
        if (rows > 0)
            t->fixed_batch = (size_t)rows;
        if (length > 0)
            t->fixed_length = (size_t)length;
    }
}

static qrt_status describe_inputs(arena *a, const model *m, const task_options *options, task *t,
                                  qrt_error *error)
{
    task_input *inputs = ARENA_NEW(a, task_input, m->graph->inputs.count);
    t->inputs = inputs;
    t->input_count = model_sample_inputs(m);
    TRY(roles_assign(a, m->graph, options->binds, inputs, &t->output, error));
    t->independence =
        m->generates ? (independence){.batches = true} : graph_independence(a, m->graph);
    read_fixed_extents(m->graph, t);
    if (t->fixed_batch && options->batch > t->fixed_batch && !t->independence.obstacle)
        return FAIL(error, QRT_INVALID, "{batch} is %zu, but %s fixes its batch at %zu",
                    options->batch, t->source, t->fixed_batch);
    return QRT_OK;
}

static bool has_image_input(const task *t)
{
    const task_input *only = t->input_count == 1 ? t->inputs : NULL;
    return only && (type_is_float(only->type) || only->type == QRT_U8) &&
           !(only->role == ROLE_IDS && only->rank == 2);
}

static qrt_status choose_preprocessing(const task_setup *s, image_options options, preprocessing *p,
                                       qrt_error *error)
{
    TRY(image_options_restore(s->arena, s->graph, &options, error));
    TRY(preprocessing_choose(s->arena, s->graph, s->folders.images, &options, p, error));
    return pixel_range_check(s->arena, s->graph, &options, p, error);
}

/* Settings that qrt refuses are taken to normalize, as nearly all do. */
static double largest_pixel(const task_setup *s)
{
    preprocessing p = {0};
    if (!has_image_input(s->task) || !type_is_float(s->task->inputs->type))
        return 0;
    image_options saved = {0};
    if (image_options_restore(s->arena, s->graph, &saved, NULL) != QRT_OK ||
        preprocessing_choose(s->arena, s->graph, s->folders.images, &saved, &p, NULL) != QRT_OK)
        return p.stated;
    /* The weights show that bytes are wrong, but not how large the right floats may be. */
    if (pixel_range_check(s->arena, s->graph, &saved, &p, NULL) != QRT_OK)
        return UINT8_MAX;
    const double mean = p.mean[0], scale = p.scale[0];
    return mean == 0 && scale == 1 ? 0 : fmax(fabs(mean), fabs(UINT8_MAX - mean)) / fabs(scale);
}

/* Loads what turns text or images into tensors, and refuses the options of the other form. */
static qrt_status open_samples(const task_setup *s, const task_options *options, bool takes_images,
                               const char *path, qrt_error *error)
{
    const image_options *images = &options->images;
    const char *for_text = options->prefix ? "prefix" : options->max_length ? "max_length" : NULL;
    if (s->takes_text)
        TRY(text_open(s, options, error));
    else if (for_text)
        return FAIL(error, QRT_INVALID, OPTION("%s") " is for text, but %s has none", for_text,
                    path);
    if (takes_images)
        return choose_preprocessing(s, *images, &s->task->images, error);
    if (images->first_given)
        return FAIL(error, QRT_INVALID, OPTION("%s") " is for images, but %s has none",
                    images->first_given, path);
    return QRT_OK;
}

/* A switch that is turned off asks for nothing, and so passes. */
static qrt_status refuse_other_types_options(arena *a, const task *t, const arguments *given,
                                             qrt_error *error)
{
    for (size_t i = 0; i < given->given.count; i++) {
        const argument *g = &given->given.items[i];
        if (task_type_takes(t->type, g->option) ||
            (g->option->kind == OPTION_SWITCH && !option_on(given, g->option)))
            continue;
        const char *owners = NULL;
        for (const task_type *const *type = task_types; *type; type++)
            if (task_type_takes(*type, g->option))
                owners =
                    owners ? arena_printf(a, "%s or %s", owners, (*type)->name) : (*type)->name;
        if (owners)
            return FAIL(error, QRT_INVALID, OPTION("%s") " is for %s, but %s is for %s",
                        g->option->name, owners, t->source,
                        t->type->name ? t->type->name : "no known task");
    }
    return QRT_OK;
}

static qrt_status configure(arena *a, const task_options *options, const char *prefix, task *t,
                            qrt_error *error)
{
    const arguments *given = options->given ? options->given : &(const arguments){0};
    TRY(refuse_other_types_options(a, t, given, error));
    if (t->tokenizer)
        TRY(text_configure(a, prefix, given, t, error));
    return t->type->configure ? t->type->configure(t, given, error) : QRT_OK;
}

static texts_taken texts_of(const task *t)
{
    if (t->type->meaning == OUTPUT_EMBEDDING)
        return t->refusal ? TEXTS_UNKNOWN : TEXTS_ONE; /* it may be a refused cross-encoder */
    const bool has_one_score = t->width == 1 && !t->per_token && !t->type->generates;
    return has_one_score || t->type->long_text == LONG_PAIR_IN_EXCERPTS ? TEXTS_OFTEN_TWO
                                                                        : TEXTS_UNKNOWN;
}

qrt_status task_open(arena *a, const model *m, const task_options *options, dataset *data,
                     task **result, qrt_error *error)
{
    task *t = ARENA_NEW(a, task, 1);
    *t = (task){.source = arena_printf(a, "%s", m->graph->source), .batch = options->batch};
    TRY(describe_inputs(a, m, options, t, error));
    const bool takes_images = data ? data->images != NULL : has_image_input(t);
    task_setup s = {.arena = a,
                    .task = t,
                    .graph = m->graph,
                    .generates = m->generates,
                    .takes_text = data ? data->text != NULL : !takes_images};
    TRY(task_folders_open(a, m, options->tokenizer, options->ignored_settings, &s.folders, error));
    TRY(model_folder_config(s.folders.config, &s.config, error));
    if (m->is_checkpoint)
        TRY(checkpoint_check_keys(&s.config, error));
    TRY(head_open(&s, options->task, error));
    if (data)
        TRY(columns_settle(a, data, texts_of(t), error));
    /* Calibration generates too, so such data must be refused before task_predict would. */
    if (data && m->generates && t->type->check_data)
        TRY(t->type->check_data(t, data, error));
    TRY(open_samples(&s, options, takes_images, data ? data->path : "the model's input", error));
    TRY(configure(a, options, options->prefix ? arena_printf(a, "%s", options->prefix) : t->prefix,
                  t, error));
    t->largest_pixel = data && data->arrays ? largest_pixel(&s) : 0;
    if (data && data->arrays && !data->arrays->divided)
        TRY(feeds_divide(a, t, m->graph, data, error));
    if (!(data && data->arrays) && t->independence.obstacle)
        log_info("%s runs a sample at a time, since %s", t->source, t->independence.obstacle);
    *result = t;
    return QRT_OK;
}

task *task_copy(arena *a, const task *t)
{
    task *copy = arena_copy(a, t, sizeof *t);
    if (t->settings)
        copy->settings = arena_copy(a, t->settings, t->type->settings_size);
    return copy;
}

qrt_status task_override(arena *a, const task_options *options, task *t, qrt_error *error)
{
    if (!t->tokenizer && (options->max_length || options->prefix))
        return FAIL(error, QRT_INVALID, "%s takes no text, and so no {max_length} or {prefix}",
                    t->source);
    if (options->max_length > t->max_length)
        return FAIL(error, QRT_INVALID, "{max_length} is %zu, over the model's %zu",
                    options->max_length, t->max_length);
    if (options->max_length)
        t->max_length = options->max_length;
    if (options->batch)
        t->batch = t->fixed_batch ? least_size(options->batch, t->fixed_batch) : options->batch;
    return configure(a, options, options->prefix, t, error);
}

qrt_status task_check_runnable(const task *t, qrt_error *error)
{
    if (!t->type->predict && t->forms[t->output].kind != FORM_FIXED)
        return FAIL(
            error, QRT_UNSUPPORTED,
            "%s: the model chooses the shape of \"%s\", so that is no answer to a task; run "
            "it on the arrays of one sample to get its outputs",
            t->source, t->output_name);
    if (!t->type->predict)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the output \"%s\" is neither scores for known classes nor an embedding "
                    "(language models are not supported); see {task} and {bind}",
                    t->source, t->output_name);
    return t->refusal ? FAIL(error, QRT_UNSUPPORTED, "%s", t->refusal) : QRT_OK;
}

qrt_status task_graph(arena *a, const task *t, bool answer_only, const graph **g, qrt_error *error)
{
    if (!t->appends_answer)
        return QRT_OK;
    graph *copy = graph_clone(a, *g);
    *g = copy;
    TRY(t->type->append_answer(t, copy, error));
    while (answer_only && copy->outputs.count > 1)
        graph_remove_output(copy, 0);
    graph_sweep(copy);
    return QRT_OK;
}

qrt_status task_session(arena *a, const task *t, const graph *g, const session_options *options,
                        qrt_session **session, qrt_error *error)
{
    session_options own = *options;
    own.padded_outputs_unspecified = true;
    own.generates = t->type->generates;
    TRY(task_graph(a, t, true, &g, error));
    return session_create(a, g, &own, session, error);
}

qrt_status task_request(arena *a, const task *t, const graph *g, const session_options *options,
                        qrt_request **request, qrt_error *error)
{
    qrt_session *session;
    TRY(task_session(a, t, g, options, &session, error));
    return request_create(a, session, request, error);
}
