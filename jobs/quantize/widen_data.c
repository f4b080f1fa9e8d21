/* Decides whether to calibrate on made-up pictures as well as the user's images.
 *
 * Ranges from dark, grey or near-identical images ruin a model for ordinary photographs. Held-back
 * images of the same kind do not reveal that, but made-up pictures do, and calibrating on a second
 * set of made-up pictures widens the ranges. */
#include "jobs/quantize/steps.h"

#include "tasks/batching/made_up.h"

/* A model that uses no more than this share of the budget on made-up pictures is left alone. */
#define SUSPECT_SHARE 0.5

/* Ratios of relative errors. */
#define SUSPECT_RATIO 2.0 /* on made-up pictures / on the data */
#define HELPFUL_RATIO 1.3 /* on made-up pictures: before widening / after */
#define COSTLY_RATIO 1.2  /* on the data: after widening / before */

/* One candidate's errors. */
typedef struct picture_test {
    checked_set made_up;
    double data_error;
} picture_test;

/* Made-up pictures imitate photographs, so they suit only a model that is given colour images. */
bool takes_colour_images(const quantize_state *q)
{
    const subject *s = &q->calibration;
    return s->data && s->data->images && s->task->images.channels == 3;
}

/* Runs the original on the pictures too, unless `test` already holds its outputs. */
static qrt_status test_candidate(const quantize_state *q, picture_test *test, qrt_error *error)
{
    test->data_error = checked_error(q->outcome->check.sets);
    if (!test->made_up.reference) {
        subject s = checker_subject(q->checker);
        s.data = made_up_pictures(q->arena, 0, TEST_PICTURES);
        test->made_up.source = SAMPLES_MADE_UP_PICTURES;
        TRY(checker_record_set(q->arena, q->checker, &s, &test->made_up, error));
    }
    return checker_run_set(q->arena, q->checker, q->candidate.graph, "Checking the data",
                           &test->made_up, error);
}

/* Makes and tests a widened candidate, and sets the outcome's `data_widened` if it is better. */
static qrt_status test_widening(quantize_state *q, const picture_test *plain, picture_test *widened,
                                qrt_error *error)
{
    TRY(reset_quantizer(q, error));
    TRY(calibrate_quantizer(q, error));
    TRY(try_given_rules(q, error));
    TRY(test_candidate(q, widened, error));
    arena *a = q->arena;
    const char *both = arena_printf(
        a, "on %s, the data alone gives %s, and adding such pictures gives %s",
        checked_samples_text(a, &plain->made_up), checked_error_text(a, &plain->made_up),
        checked_error_text(a, &widened->made_up));
    log_info("the data is in doubt: %s", both);
    if (checked_error(&plain->made_up) > HELPFUL_RATIO * checked_error(&widened->made_up))
        q->outcome->data_widened = both;
    return QRT_OK;
}

/* Keeps the widened quantizer if it helps. Otherwise restores the earlier one, even after a
 * failure, since an interrupted tuner still saves a model. */
static qrt_status try_widening(quantize_state *q, const picture_test *plain, picture_test *widened,
                               qrt_error *error)
{
    arena *const plain_arena = q->quantizer_arena;
    quantizer *const plain_quantizer = q->quantizer;
    q->quantizer_arena = NULL;
    q->widened = true;
    const qrt_status status = test_widening(q, plain, widened, error);
    q->widened = q->outcome->data_widened != NULL;
    if (q->widened) {
        arena_destroy(plain_arena);
        return QRT_OK;
    }
    arena_destroy(q->quantizer_arena);
    q->quantizer_arena = plain_arena;
    q->quantizer = plain_quantizer;
    return status == QRT_OK || may_blame_input(status) ? try_given_rules(q, error) : status;
}

qrt_status widen_narrow_data(quantize_state *q, qrt_error *error)
{
    if (!may_change_data(q) || !takes_colour_images(q))
        return QRT_OK;
    picture_test plain = {0};
    const qrt_status status = test_candidate(q, &plain, error);
    if (status != QRT_OK) /* a model that states no image size may accept only its data's size */
        return may_blame_input(status) ? QRT_OK : status;
    const bool is_suspect = plain.made_up.budget.used > SUSPECT_SHARE &&
                            checked_error(&plain.made_up) > SUSPECT_RATIO * plain.data_error;
    if (!is_suspect)
        return QRT_OK;
    picture_test widened = plain;
    TRY(try_widening(q, &plain, &widened, error));
    if (q->widened && widened.data_error > COSTLY_RATIO * plain.data_error)
        log_warning("%s has too little variety, so made-up pictures were calibrated on too: %s. If "
                    "the model will only see images like these, {calibrate} on is more accurate",
                    q->calibration.data->path, q->outcome->data_widened);
    return QRT_OK;
}
