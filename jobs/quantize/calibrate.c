/* Chooses the calibration samples, and runs the quantizer on them. */
#include "jobs/quantize/steps.h"

#include "jobs/feed.h"
#include "tasks/batching/made_up.h"

calibration_mode mode_in_use(const quantize_state *q)
{
    return q->outcome->data_unused ? CALIBRATE_OFF
           : q->widened            ? CALIBRATE_WIDENED
                                   : q->job->calibrate;
}

/* A recipe with [tuned] sections already records the choice that was made before its search. */
bool may_change_data(const quantize_state *q)
{
    return q->checking.split.calibration > 0 && mode_in_use(q) == CALIBRATE_AUTO &&
           q->job->tuned.count == 0;
}

void leave_data_unused(quantize_state *q, const char *why)
{
    q->outcome->data_unused = why;
    log_warning("%s was not calibrated on, since %s", q->calibration.data->path, why);
}

/* A model that is calibrated on its only sample cannot be checked, except on made-up text. */
static qrt_status handle_single_sample(quantize_state *q, qrt_error *error)
{
    const quantize_job *job = q->job;
    const layer_rule *needs_data = rule_needing_data(&job->rules);
    needs_data = needs_data ? needs_data : rule_needing_data(&job->tuned);
    if (job->calibrate == CALIBRATE_AUTO && !needs_data) {
        leave_data_unused(q, "it has only one distinct sample");
        return QRT_OK;
    }
    if (job->calibrate == CALIBRATE_AUTO && !q->calibration.data->text)
        return FAIL(error, QRT_INVALID,
                    "%s has only one distinct sample, and %s needs one to calibrate on and another "
                    "to check on; give more, or use {calibrate} on",
                    q->calibration.data->path, rule_description(needs_data).message);
    q->checking.split = (data_split){q->checking.split.indices, .calibration = 1};
    return QRT_OK;
}

/* Without calibration data, the check uses the tuner's evaluation data. */
qrt_status split_data(quantize_state *q, qrt_error *error)
{
    const quantize_job *job = q->job;
    check_setup *checking = &q->checking;
    *checking = (check_setup){
        &q->source, q->calibration.data || !q->tuning ? q->calibration : tuning_subject(q),
        .trusts_data = job->calibrate == CALIBRATE_ON || job->calibrate == CALIBRATE_ALL,
        .options = &q->common};
    if (!checking->subject.data)
        return QRT_OK;
    if (q->calibration.data && job->calibrate == CALIBRATE_ALL)
        return data_split_keep_all(q->arena, &checking->subject, job->samples, &q->common,
                                   &checking->split, error);
    TRY(data_split_make(q->arena, &checking->subject, job->samples, &q->common, &checking->split,
                        error));
    if (!q->calibration.data || job->calibrate == CALIBRATE_OFF)
        data_split_hold_all_back(&checking->split);
    else if (checking->split.calibration == 0)
        return handle_single_sample(q, error);
    return QRT_OK;
}

qrt_status reset_quantizer(quantize_state *q, qrt_error *error)
{
    arena_destroy(q->quantizer_arena);
    q->quantizer_arena = arena_create(q->arena);
    return quantizer_create(q->quantizer_arena, q->source.graph, &q->settings, &q->quantizer,
                            error);
}

qrt_status calibrate_quantizer(quantize_state *q, qrt_error *error)
{
    const data_split *split = &q->checking.split;
    if (split->calibration == 0)
        return QRT_OK;
    arena *scratch = arena_create(q->arena);
    subject s = q->calibration;
    s.data = data_split_calibration(scratch, split, s.data);
    feed f;
    TRY(feed_open(scratch, &s, s.data->count, &q->common, (pass_options){.stage = "Calibrating"},
                  &f, error));
    if (mode_in_use(q) == CALIBRATE_WIDENED) {
        const dataset *pictures = made_up_pictures(scratch, TEST_PICTURES, CALIBRATION_PICTURES);
        TRY(calibration_open(scratch, s.task, pictures, pictures->count, (pass_options){0}, &f.more,
                             error));
    }
    const quantize_callbacks callbacks = feed_callbacks(&f);
    const qrt_status status = quantizer_calibrate(q->quantizer, &callbacks, error);
    const bool with_pictures = f.more != NULL;
    arena_destroy(scratch);
    if (with_pictures && may_blame_input(status))
        return FAIL_AT(error, status, "calibrating on %s and made-up pictures",
                       q->calibration.data->path);
    return status;
}
