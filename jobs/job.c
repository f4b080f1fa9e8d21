#include "jobs/job.h"

#include "jobs/refit.h"

qrt_status load_model(arena *a, const char *path, norm_folding folding, model *m, qrt_error *error)
{
    TRY(model_read(a, path, m, error));
    return graph_optimize_with(m->graph, folding, error);
}

qrt_status runner_open(arena *a, const char *path, const char *data_path,
                       const job_options *options, runner *r, qrt_error *error)
{
    TRY(load_model(a, path, options->session.norm_folding, &r->model, error));
    data_options reading = options->data;
    reading.aligned = r->model.generates;
    if (data_path)
        TRY(dataset_read(a, data_path, &reading, &r->data, error));
    TRY(model_fit_data(a, &r->model, r->data, options->session.norm_folding, error));
    task *t;
    TRY(task_open(a, &r->model, &options->task, r->data, &t, error));
    r->task = t;
    if (task_check_runnable(t, NULL) != QRT_OK)
        return r->data ? task_check_runnable(t, error) : QRT_OK;
    return task_session(a, t, r->model.graph, &options->session, &r->session, error);
}
