#include "jobs/compare.h"

#include <math.h>

/* A bare file borrows the other model's tokenizer and labels. */
static qrt_status open_subjects(arena *a, const compare_job *job, dataset *data, subject pair[2],
                                qrt_error *error)
{
    for (size_t i = 0; i < 2; i++) {
        task_options options = job->common.task;
        if (!options.tokenizer && !job->models[i].folder)
            options.tokenizer = job->models[!i].folder;
        task *t;
        TRY(task_open(a, &job->models[i], &options, data, &t, error));
        t->quiet = i > 0;
        pair[i] = (subject){job->models[i].graph, t, data};
    }
    if (pair[0].task->kind != pair[1].task->kind)
        return FAIL(error, QRT_INVALID, "%s and %s are for different tasks; see {task}",
                    job->paths[0], job->paths[1]);
    return QRT_OK;
}

static qrt_status score_both(arena *a, const subject pair[2], const job_options *options,
                             comparison *c, qrt_error *error)
{
    static const char *const stages[] = {"Evaluating A", "Evaluating B"};
    if (!task_has_metrics(pair[0].task))
        c->no_labels = "this task has no metric";
    for (size_t i = 0; i < 2 && !c->no_labels; i++)
        TRY(evaluate_check(a, pair[i].task, pair[i].data, error));
    for (size_t i = 0; i < 2 && task_has_metrics(pair[0].task); i++) {
        const qrt_status status = score_subject(a, &pair[i], !c->no_labels, options, stages[i],
                                                &c->models[i].scores, error);
        if (status != QRT_OK)
            return FAIL_AT(error, status, "%s", c->models[i].path);
    }
    return QRT_OK;
}

static qrt_status compare_outputs(arena *a, const subject pair[2], size_t layer_samples,
                                  const job_options *options, comparison *c, qrt_error *error)
{
    /* The original would have to generate all of its text again. */
    const size_t samples = graph_is_seq2seq(pair[0].graph) ? layer_samples : c->samples;
    paired_run run;
    const qrt_status status =
        outputs_compare(a, pair, samples, options, "Comparing outputs", &run, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", c->models[1].path);
    c->device = run.device;
    c->outputs = run.difference;
    c->outputs.measures[MEASURE_AGREEMENT] =
        scores_agreement(&c->models[0].scores, &c->models[1].scores);
    if (c->outputs.mismatch)
        log_warning("the outputs were not compared, since %s", c->outputs.mismatch);
    /* A task that has no metric was not run before, and this is its timing. */
    for (size_t i = 0; i < 2 && !task_has_metrics(pair[0].task); i++)
        c->models[i].scores.evaluation.samples_per_second =
            c->outputs.mismatch ? NAN : (double)c->outputs.samples / run.seconds[i];
    return QRT_OK;
}

/* One sample at a time, since three tensors of every layer are kept until a batch ends. */
static qrt_status rank_layers(arena *a, const subject pair[2], size_t samples, bool histograms,
                              const job_options *options, comparison *c, qrt_error *error)
{
    task one_at_a_time = *pair[0].task;
    one_at_a_time.batch = graph_is_seq2seq(pair[0].graph) ? one_at_a_time.batch : 1;
    one_at_a_time.quiet = true;
    feed f;
    TRY(feed_open(a, &(subject){pair[0].graph, &one_at_a_time, pair[0].data}, samples, options,
                  "Comparing layers", &f, error));
    const quantize_callbacks callbacks = feed_callbacks(&f);
    TRY(compare_layers(a, pair[0].graph, pair[1].graph,
                       &(compare_options){options->session, histograms}, &callbacks, &c->layers,
                       error));
    c->layer_samples = batches_sample_count(f.source);
    c->worst_first = layers_worst_first(a, &c->layers);
    if (c->layers.unpaired > 0)
        log_warning("%zu layers of %s have none of their name and shape in %s, and are not ranked",
                    c->layers.unpaired, c->models[0].path, c->models[1].path);
    return QRT_OK;
}

qrt_status compare_job_run(arena *a, const compare_job *job, comparison *result, qrt_error *error)
{
    job_options options = job->common;
    options.session.one_device = true;
    *result = (comparison){.data = job->data};
    for (size_t i = 0; i < 2; i++)
        result->models[i] = (compared_model){.path = job->paths[i], .bytes = job->models[i].bytes};
    dataset *data;
    subject pair[2];
    const size_t samples = job->samples ? job->samples : DEFAULT_LAYER_SAMPLES;
    TRY(read_scoring_data(a, job->data, &options.data, false, &data, &result->no_labels, error));
    TRY(open_subjects(a, job, data, pair, error));
    result->samples = data->count;
    TRY(score_both(a, pair, &options, result, error));
    TRY(compare_outputs(a, pair, samples, &options, result, error));
    return rank_layers(a, pair, samples, job->histograms, &options, result, error);
}
