#include "jobs/measure/difference.h"

#include "jobs/measure/choices.h"
#include "jobs/measure/ranks.h"
#include "jobs/measure/sample.h"

#include <math.h>

#define ANY_MEANING (~0U)

const char *const measure_names[MEASURES] = {"agreement",      "token_agreement", "neighbours",
                                             "order",          "divergence",      "cosine",
                                             "relative_error", "worst_error"};

const measure_row measure_rows[MEASURES] = {
    [MEASURE_AGREEMENT] = {"Agreement", "of the samples get the same answer", CHOOSING_MEANINGS,
                           .is_share = true},
    [MEASURE_TOKEN_AGREEMENT] = {"Token agreement", "of the tokens agree",
                                 1U << OUTPUT_TOKEN_SCORES, .is_share = true},
    [MEASURE_NEIGHBOURS] = {"Neighbours", "of the nearest neighbours are kept",
                            1U << OUTPUT_EMBEDDING, .is_share = true},
    [MEASURE_ORDER] = {"Order", "of the pairs of samples stay in order", 1U << OUTPUT_QUANTITIES,
                       .is_share = true},
    [MEASURE_DIVERGENCE] = {"Divergence", "nats from the original's probabilities",
                            CHOOSING_MEANINGS, .is_error = true},
    [MEASURE_COSINE] = {"Cosine", "between the raw outputs", .meanings = ANY_MEANING},
    [MEASURE_RELATIVE_ERROR] = {"Relative error", "of the raw outputs", ANY_MEANING,
                                .is_error = true, .is_share = true},
    [MEASURE_WORST_ERROR] = {"Worst error", "of the worst sample's outputs", ANY_MEANING,
                             .is_error = true, .is_share = true},
};

measure measure_named(const char *name)
{
    measure m = 0;
    while (m < MEASURES && strcmp(measure_names[m], name) != 0)
        m++;
    return m;
}

bool task_has_measure(const task *t, measure m)
{
    return measure_rows[m].meanings >> measured_meaning(t) & 1;
}

const char *measure_text(arena *a, measure m, double figure)
{
    return measure_rows[m].is_share ? arena_printf(a, "%.2f%%", 100 * figure)
                                    : arena_printf(a, "%.6f", figure);
}

/* ---- Adding samples ---- */

struct difference_meter {
    arena *arena;
    const task *task;
    const char *mismatch;
    LIST(error_meter) outputs; /* in the original's order; an unmatched output has no name */
    size_t task_outputs;
    error_meter embedding;
    choice_meter choices;
    rank_meter ranks;
};

difference_meter *difference_open(arena *a, const task *t)
{
    return arena_copy(a, &(difference_meter){a, .task = t}, sizeof(difference_meter));
}

/* The task's outputs are paired whatever their names; the others by name and size. */
static sample_output *matching_output(const sample_outputs *original, size_t index,
                                      const sample_outputs *changed)
{
    const sample_output *own = &original->outputs.items[index];
    for (size_t i = 0; i < changed->outputs.count; i++) {
        sample_output *other = &changed->outputs.items[i];
        if (index < original->task_outputs ? i == index : strcmp(own->name, other->name) == 0)
            return other->count == own->count ? other : NULL;
    }
    return NULL;
}

/* May change the items of both lists of outputs. */
static qrt_status add_sample(difference_meter *m, arena *scratch, const sample_outputs *original,
                             const sample_outputs *changed, qrt_error *error)
{
    LIST_RESERVE(m->arena, m->outputs, original->outputs.count);
    m->outputs.count = original->outputs.count;
    m->task_outputs = original->task_outputs;
    for (size_t i = 0; i < m->outputs.count && !m->mismatch; i++) {
        sample_output *own = &original->outputs.items[i],
                      *other = matching_output(original, i, changed);
        if (other) {
            match_detections(scratch, own, other);
            TRY(errors_add(m->arena, &m->outputs.items[i], own, other, error));
        } else if (i < m->task_outputs) {
            m->mismatch = "the outputs have different shapes";
        }
    }
    if (m->mismatch)
        return QRT_OK;
    choices_add(&m->choices, m->task, original, changed);
    if (task_has_measure(m->task, MEASURE_ORDER))
        ranks_add(m->arena, &m->ranks, original->outputs.items, changed->outputs.items);
    if (original->embedding.count == 0 || original->embedding.count != changed->embedding.count)
        return QRT_OK;
    ranks_add(m->arena, &m->ranks, &original->embedding, &changed->embedding);
    return errors_add(m->arena, &m->embedding, &original->embedding, &changed->embedding, error);
}

qrt_status difference_add(difference_meter *m, const sample_outputs *original,
                          const sample_outputs *changed, qrt_error *error)
{
    arena *scratch = arena_create(m->arena);
    sample_outputs copies[] = {*original, *changed};
    for (sample_outputs *s = copies; s < copies + COUNT_OF(copies); s++)
        s->outputs.items =
            arena_copy(scratch, s->outputs.items, s->outputs.count * sizeof *s->outputs.items);
    const qrt_status status = add_sample(m, scratch, &copies[0], &copies[1], error);
    arena_destroy(scratch);
    return status;
}

double difference_latest_error(const difference_meter *m)
{
    double worst = 0;
    for (size_t i = 0; i < m->outputs.count; i++)
        worst = fmax(worst, m->outputs.items[i].latest);
    return worst;
}

/* ---- Results ---- */

output_difference difference_unknown(const char *mismatch)
{
    output_difference d = {mismatch, .rms_error = NAN, .max_error = NAN, .information = NAN};
    for (measure m = 0; m < MEASURES; m++)
        d.measures[m] = NAN;
    return d;
}

static void finish_outputs(arena *a, const difference_meter *m, output_difference *d)
{
    error_sums s = {0};
    double worst = 0;
    for (size_t i = 0; i < m->outputs.count; i++) {
        if (m->outputs.items[i].name)
            LIST_PUSH(a, d->outputs, errors_finish(a, &m->outputs.items[i]));
        if (i >= m->task_outputs)
            continue;
        error_sums_add(&s, &m->outputs.items[i].sums);
        worst = fmax(worst, d->outputs.items[i].worst);
    }
    const double lengths = sqrt(s.original) * sqrt(s.changed);
    d->measures[MEASURE_COSINE] = s.error == 0 ? 1 : lengths > 0 ? fmin(s.product / lengths, 1) : 0;
    d->measures[MEASURE_RELATIVE_ERROR] = error_ratio(s.error, s.original);
    d->measures[MEASURE_WORST_ERROR] = worst;
    d->rms_error = error_ratio(s.error, (double)s.count);
    d->max_error = s.greatest;
    d->task_outputs = m->task_outputs;
}

static void finish_choices(const task *t, const choice_meter *c, output_difference *d)
{
    d->measures[MEASURE_AGREEMENT] = (double)c->samples_agreeing / (double)c->samples;
    if (task_has_measure(t, MEASURE_TOKEN_AGREEMENT))
        d->measures[MEASURE_TOKEN_AGREEMENT] = (double)c->choices_agreeing / (double)c->choices;
    d->measures[MEASURE_DIVERGENCE] = fmax(c->divergence / (double)c->choices, 0);
    d->information = c->information / (double)c->choices;
    d->undecided_labels = c->undecided_labels / (double)c->choices;
}

output_difference difference_finish(arena *a, const difference_meter *m, size_t samples)
{
    output_difference d = difference_unknown(m->mismatch);
    d.samples = samples;
    if (m->mismatch)
        return d;
    finish_outputs(a, m, &d);
    if (m->choices.choices > 0)
        finish_choices(m->task, &m->choices, &d);
    if (task_has_measure(m->task, MEASURE_ORDER))
        d.measures[MEASURE_ORDER] = ranks_order_kept(&m->ranks);
    if (m->embedding.name) {
        arena *scratch = arena_create(a);
        d.measures[MEASURE_NEIGHBOURS] = ranks_neighbours_kept(scratch, &m->ranks);
        arena_destroy(scratch);
        d.embedding = errors_finish(a, &m->embedding);
    }
    return d;
}
