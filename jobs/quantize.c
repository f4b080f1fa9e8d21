#include "jobs/quantize/steps.h"

const char *const calibration_mode_names[] = {"auto", "on", "all", "off", "widened", NULL};

/* Quantizes by the given rules, and corrects calibration data that proves too narrow. */
static qrt_status make_first_candidate(quantize_state *q, qrt_error *error)
{
    TRY(try_given_rules(q, error));
    TRY(widen_narrow_data(q, error));
    return drop_harmful_data(q, error);
}

static qrt_status meet_default_budget(quantize_state *q, qrt_error *error)
{
    TRY(make_first_candidate(q, error));
    return check_budget_used(&q->outcome->check) <= 1 ? QRT_OK : repair_candidate(q, error);
}

static bool always_cancel(void *user, const char *stage, size_t done, size_t total)
{
    (void)user, (void)stage, (void)done, (void)total;
    return false;
}

/* A first candidate is needed only to judge the calibration data. If the watcher cancels that, the
 * search ends before its first trial, which still leaves a model to save. */
static qrt_status meet_tuning_goal(quantize_state *q, qrt_error *error)
{
    const bool judges_data = may_drop_data(q) || (may_change_data(q) && takes_colour_images(q));
    const qrt_status status = judges_data ? make_first_candidate(q, error) : QRT_OK;
    if (status == QRT_CANCELLED) {
        close_checker(q); /* it may be half open */
        q->common.watcher.progress = always_cancel;
    }
    return status == QRT_OK || status == QRT_CANCELLED ? tuning_run(q, error) : status;
}

qrt_status quantize_job_run(arena *a, const quantize_job *job, quantize_outcome *outcome,
                            qrt_error *error)
{
    *outcome = (quantize_outcome){0};
    quantize_state q = {.arena = a, .job = job, .common = job->common, .outcome = outcome};
    q.common.session.one_device = true;
    q.common.session.seeded = true; /* so that the check gives both models the same noise */
    TRY(prepare_job(&q, error));
    TRY(split_data(&q, error));
    TRY(calibrate_quantizer(&q, error));
    TRY(q.tuning ? meet_tuning_goal(&q, error) : meet_default_budget(&q, error));
    return finish_job(&q, error);
}
