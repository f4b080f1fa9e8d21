#include "jobs/check/check.h"

#include "core/base/order.h"

#include <math.h>

/* With fewer held-back samples than this, calibration samples are checked too. */
enum { ENOUGH_SAMPLES = 32 };

/* Fewer samples for a model that generates: each is slow, and gives many tokens to compare. */
enum { MOST_GENERATIONS = 16, ENOUGH_GENERATIONS = 8 };

/* Made-up text is unlike the training data, so a model is less confident on it. */
#define MADE_UP_TEXT_SLACK 2.0

struct checker {
    arena *arena;
    const job_options *options;
    session_options placement;
    subject first; /* of the first set */
    reference references[MOST_SAMPLE_SETS];
    check_result blank; /* the sets, before any model has run on them */

    /* Valid only during checker_open. */
    arena *scratch;
    qrt_request *request;
};

/* ---- Running the original ---- */

static qrt_status add_set(checker *c, const subject *s, sample_source source, qrt_error *error)
{
    qrt_session *session;
    if (!c->request)
        TRY(raw_request(c->scratch, s, &c->placement, &session, &c->request, error));
    reference *r = &c->references[c->blank.set_count];
    TRY(reference_record(c->arena, s, c->request, c->options, r, error));
    if (c->blank.set_count == 0)
        c->first = *s;
    c->blank.sets[c->blank.set_count++] = (checked_set){source, .reference = r};
    return QRT_OK;
}

static qrt_status add_part(checker *c, const subject *s, const size_t *indices, size_t count,
                           sample_source source, qrt_error *error)
{
    if (count == 0)
        return QRT_OK;
    const dataset *part = dataset_subset(c->arena, s->data, indices, count);
    return add_set(c, &(subject){s->graph, s->task, part}, source, error);
}

bool may_blame_input(qrt_status status)
{
    return status != QRT_OK && status != QRT_CANCELLED && status != QRT_NO_MEMORY;
}

/* Adds no set if the vocabulary has no words, as with a byte-level model. */
static qrt_status add_made_up_text(checker *c, const subject *s, bool brief, qrt_error *error)
{
    subject made_up;
    qrt_status status = made_up_text_subject(c->arena, s, &made_up, error);
    if (status != QRT_OK)
        return status == QRT_UNSUPPORTED ? QRT_OK : status;
    dataset *first = arena_copy(c->arena, made_up.data, sizeof *first);
    first->count /= brief ? 2 : 1;
    made_up.data = first;
    status = add_set(c, &made_up, SAMPLES_MADE_UP_TEXT, error);
    if (!may_blame_input(status))
        return status;
    log_warning("the result is not checked on made-up text, which the original cannot run: %s",
                error->message);
    return QRT_OK;
}

static qrt_status add_data(checker *c, const check_setup *setup, qrt_error *error)
{
    const subject *s = &setup->subject;
    const data_split *split = &setup->split;
    const bool generates = s->task->type->generates;
    const size_t held_back =
        least_size(split->held_back, generates ? MOST_GENERATIONS : MOST_HELD_BACK);
    TRY(add_part(c, s, split->indices, setup->brief ? ENOUGH_SAMPLES : held_back, SAMPLES_HELD_BACK,
                 error));
    if (held_back < (generates ? ENOUGH_GENERATIONS : ENOUGH_SAMPLES))
        TRY(add_part(
            c, s, split->indices + split->held_back,
            least_size(split->calibration, generates ? ENOUGH_GENERATIONS : MOST_HELD_BACK),
            SAMPLES_CALIBRATION, error));
    return s->data->text && !setup->trusts_data ? add_made_up_text(c, s, setup->brief, error)
                                                : QRT_OK;
}

/* For a job with no data. If the original cannot run made-up input, warns and adds no set. */
static qrt_status add_made_up(checker *c, const model *original, qrt_error *error)
{
    subject s;
    qrt_status status = made_up_subject(c->arena, original, &c->options->task, &s, error);
    if (status == QRT_OK)
        status = add_set(c, &s, s.data->text ? SAMPLES_MADE_UP_TEXT : SAMPLES_NOISE, error);
    if (!may_blame_input(status))
        return status;
    log_warning("the result was loaded but not run, which needs {data}: %s", error->message);
    return QRT_OK;
}

qrt_status checker_open(arena *a, const check_setup *setup, checker **result, qrt_error *error)
{
    checker *c = *result = ARENA_NEW(a, checker, 1);
    *c = (checker){a, setup->options, setup->options->session, .scratch = arena_create(a)};
    c->placement.quiet = true;
    const qrt_status status =
        setup->subject.data ? add_data(c, setup, error) : add_made_up(c, setup->original, error);
    arena_destroy(c->scratch);
    return status;
}

qrt_status checker_record_set(arena *a, const checker *c, const subject *s, checked_set *set,
                              qrt_error *error)
{
    arena *scratch = arena_create(a);
    reference *r = ARENA_NEW(a, reference, 1);
    qrt_session *session;
    qrt_request *request;
    qrt_status status = raw_request(scratch, s, &c->placement, &session, &request, error);
    if (status == QRT_OK)
        status = reference_record(a, s, request, c->options, r, error);
    arena_destroy(scratch);
    set->reference = r;
    return status;
}

subject checker_subject(const checker *c)
{
    return c->first;
}

/* ---- Running a quantized model ---- */

static budget_use judge(const checked_set *set)
{
    if (set->replay.non_finite)
        return (budget_use){.figure = "NaN or infinite share",
                            .output = set->replay.non_finite,
                            .value = set->replay.non_finite_share,
                            .is_share = true,
                            .used = INFINITY};
    if (set->source == SAMPLES_NOISE)
        return budget_judge_random(set->reference->task, &set->replay.difference);
    return budget_judge(set->reference->task, &set->replay.difference,
                        set->source == SAMPLES_MADE_UP_TEXT ? MADE_UP_TEXT_SLACK : 1);
}

static qrt_status run_sets(arena *a, arena *scratch, const checker *c, const graph *g,
                           const char *stage, check_result *result, qrt_error *error)
{
    qrt_session *session;
    qrt_request *request = NULL;
    const session_options *placement = &c->placement;
    TRY(c->first.task ? raw_request(scratch, &(subject){g, .task = c->first.task}, placement,
                                    &session, &request, error)
                      : session_create(scratch, g, placement, &session, error));
    result->device = arena_printf(a, "%s", session_device(session));
    for (checked_set *set = result->sets; set < result->sets + result->set_count; set++) {
        TRY(reference_replay(a, set->reference, request, c->options, stage, &set->replay, error));
        set->budget = judge(set);
    }
    return QRT_OK;
}

static qrt_status run_in_scratch(arena *a, const checker *c, const graph *g, const char *stage,
                                 check_result *result, qrt_error *error)
{
    arena *scratch = arena_create(a);
    const qrt_status status = run_sets(a, scratch, c, g, stage, result, error);
    arena_destroy(scratch);
    return status;
}

qrt_status checker_run(arena *a, const checker *c, const graph *g, const char *stage,
                       check_result *result, qrt_error *error)
{
    *result = c->blank;
    return run_in_scratch(a, c, g, stage, result, error);
}

qrt_status checker_run_set(arena *a, const checker *c, const graph *g, const char *stage,
                           checked_set *set, qrt_error *error)
{
    check_result result = {.sets = {*set}, .set_count = 1};
    TRY(run_in_scratch(a, c, g, stage, &result, error));
    *set = result.sets[0];
    return QRT_OK;
}

/* ---- Results ---- */

const checked_set *check_set_from(const check_result *result, sample_source source)
{
    for (size_t i = 0; i < result->set_count; i++)
        if (result->sets[i].source == source)
            return &result->sets[i];
    return NULL;
}

const checked_set *check_worst_set(const check_result *result)
{
    const checked_set *worst = NULL;
    for (size_t i = 0; i < result->set_count; i++)
        if (!worst || result->sets[i].budget.used > worst->budget.used)
            worst = &result->sets[i];
    return worst;
}

double check_budget_used(const check_result *result)
{
    const checked_set *worst = check_worst_set(result);
    return worst ? worst->budget.used : 0;
}

double checked_error(const checked_set *set)
{
    const double *measures = set->replay.difference.measures;
    if (set->replay.non_finite)
        return INFINITY;
    return isnan(measures[MEASURE_ROW_AGREEMENT]) ? measures[MEASURE_RELATIVE_ERROR]
                                                  : sqrt(1 - measures[MEASURE_ROW_AGREEMENT]);
}

const char *checked_error_text(arena *a, const checked_set *set)
{
    return set->replay.non_finite
               ? "outputs that are not finite"
               : arena_printf(a, "a relative error of %.3g%%", 100 * checked_error(set));
}

const char *checked_samples_text(arena *a, const checked_set *set)
{
    static const char *const nouns[] = {[SAMPLES_HELD_BACK] = "held-back sample",
                                        [SAMPLES_CALIBRATION] = "calibration sample",
                                        [SAMPLES_MADE_UP_TEXT] = "made-up text",
                                        [SAMPLES_MADE_UP_PICTURES] = "made-up picture",
                                        [SAMPLES_NOISE] = "random input"};
    const size_t count = set->replay.difference.samples;
    return arena_printf(a, "%zu %s%s", count, nouns[set->source], count == 1 ? "" : "s");
}
