#include "jobs/check/widening.h"

#include "tasks/batching/made_up_pictures.h"

enum { PROBING_PICTURES = 12, WIDENING_PICTURES = 48 };

/* Of the budget, on made-up pictures. A model that uses less has no need of them. */
#define SUSPECT_SHARE 0.5

/* Ratios of relative errors. */
#define SUSPECT_RATIO 2.0 /* on made-up pictures, over that on the data */
#define HELPFUL_RATIO 1.3 /* on made-up pictures: before widening, over after */
#define COSTLY_RATIO 1.2  /* on the data: after widening, over before */

bool takes_photographs(const subject *s)
{
    return s->data && s->data->images && s->task->images.channels == 3;
}

dataset *widening_pictures(arena *a)
{
    return made_up_pictures(a, PROBING_PICTURES, WIDENING_PICTURES);
}

qrt_status picture_probe_run(arena *a, const checker *c, const graph *g, const check_result *check,
                             picture_probe *probe, qrt_error *error)
{
    probe->data_error = checked_error(check->sets);
    if (!probe->made_up.reference) {
        subject s = checker_subject(c);
        s.data = made_up_pictures(a, 0, PROBING_PICTURES);
        probe->made_up.source = SAMPLES_MADE_UP_PICTURES;
        TRY(checker_record_set(a, c, &s, &probe->made_up, error));
    }
    return checker_run_set(a, c, g, "Checking the data", &probe->made_up, error);
}

bool widening_is_worth_trying(const picture_probe *plain)
{
    return plain->made_up.budget.used > SUSPECT_SHARE &&
           checked_error(&plain->made_up) > SUSPECT_RATIO * plain->data_error;
}

const char *widening_benefit(arena *a, const picture_probe *plain, const picture_probe *widened)
{
    const char *both = arena_printf(
        a, "on %s, the data alone gives %s, and adding such pictures gives %s",
        checked_samples_text(a, &plain->made_up), checked_error_text(a, &plain->made_up),
        checked_error_text(a, &widened->made_up));
    log_info("the data is in doubt: %s", both);
    return checked_error(&plain->made_up) > HELPFUL_RATIO * checked_error(&widened->made_up) ? both
                                                                                             : NULL;
}

bool widening_has_a_cost(const picture_probe *plain, const picture_probe *widened)
{
    return widened->data_error > COSTLY_RATIO * plain->data_error;
}
