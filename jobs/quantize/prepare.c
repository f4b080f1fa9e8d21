/* Opens everything that a `quantize` job reads and writes. */
#include "jobs/quantize/steps.h"

#include "jobs/refit.h"
#include "tasks/folders.h"
#include "tasks/image/saved_options.h"

/* With separate evaluation data, the label column option is for that file. The calibration data is
 * read with it only if it cannot be read without, as with a table of pixels that has no header. */
static qrt_status read_calibration_data(quantize_state *q, dataset **data, qrt_error *error)
{
    const char *path = q->job->data, *scored = q->job->tuning.data;
    const bool has_eval_data = scored && strcmp(scored, path) != 0;
    TRY(dataset_hold_pipe(q->arena, path, &q->common.data, error));
    data_options reading = q->common.data;
    reading.limit = 0;
    reading.is_pool = true;
    reading.label_column = has_eval_data ? NULL : reading.label_column;
    const qrt_status status = dataset_read(q->arena, path, &reading, data, error);
    if (status != QRT_INVALID || reading.label_column == q->common.data.label_column)
        return status;
    reading.label_column = q->common.data.label_column;
    return dataset_read(q->arena, path, &reading, data, NULL) == QRT_OK ? QRT_OK : status;
}

/* Whether the user gave an option that only a model for images, or for some tasks, can take. */
static bool has_particular_options(arena *a, const task_options *options)
{
    return options->images.first_given ||
           (options->given && option_among(options->given, task_type_options(a)));
}

/* Text and images fill the inputs by their axes, which must stay tied. And the Adds of a network
 * whose extents are formulas can stay in INT8 only if those are assumed equal. */
static qrt_status refit_source(quantize_state *q, const dataset *data, qrt_error *error)
{
    const bool unties_inputs = !data || data->arrays;
    const norm_folding folding = q->common.session.norm_folding;
    TRY(model_fit_data(q->arena, &q->source, data, folding, error));
    model_reading r = q->source.origin.reading;
    reading_for_writing(q->arena, &q->source, unties_inputs ? ASSUME_FORMULAS : ASSUME_ANYTHING,
                        false, &r);
    TRY(model_refit(q->arena, &q->source, &r, folding, error));
    model_keep_any_rank(q->arena, &q->source, true, folding);
    return QRT_OK;
}

qrt_status prepare_job(quantize_state *q, qrt_error *error)
{
    arena *a = q->arena;
    const quantize_job *job = q->job;
    dataset *data = NULL;
    task *t = NULL;
    if (job->data)
        TRY(read_calibration_data(q, &data, error));
    TRY(load_model(a, job->model, q->common.session.norm_folding, &q->source, error));
    if (job->caller.samples)
        TRY(job->caller.samples(job->caller.user, a, &q->source, job->samples, &data, error));
    TRY(refit_source(q, data, error));
    /* Without data, the task is opened only to check those options. */
    if (data || has_particular_options(a, &q->common.task))
        TRY(task_open(a, &q->source, &q->common.task, data, &t, error));
    if (q->common.task.images.first_given || q->common.task.images.order)
        TRY(image_options_save(a, q->source.graph, q->common.task.images,
                               !task_folders_of(a, &q->source, q->common.task.tokenizer).images,
                               error));
    q->calibration = (subject){q->source.graph, data ? t : NULL, data};
    q->outcome->data = data;
    if (job->calibrate == CALIBRATE_WIDENED && !takes_colour_images(q))
        return FAIL(
            error, QRT_INVALID,
            "{calibrate} widened needs image files as {data}, and a model for colour images");
    q->settings =
        (quantize_options){.session = q->common.session, .rules = job->rules, .tuned = job->tuned};
    TRY(reset_quantizer(q, error));
    if (job->tuning.wanted)
        TRY(tuning_open(q, error));
    TRY(job_progress(&q->common, "Starting", 0, 0, error));
    return model_output_open(a, job->output, &q->source, q->common.task.tokenizer, &q->output,
                             error);
}
