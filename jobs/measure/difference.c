#include "jobs/measure/difference.h"

#include "jobs/measure/choices.h"
#include "jobs/measure/lists.h"
#include "jobs/measure/ranks.h"
#include "jobs/measure/sample.h"

#include <math.h>

#define ANY_MEANING (~0U)

const char *const measure_names[MEASURES] = {
    "agreement",    "token_agreement", "neighbours", "order",          "row_agreement",
    "length_error", "divergence",      "cosine",     "relative_error", "worst_error"};

const measure_row measure_rows[MEASURES] = {
    [MEASURE_AGREEMENT] = {"Agreement", "of the samples get the same answer", CHOOSING_MEANINGS,
                           .is_share = true},
    [MEASURE_TOKEN_AGREEMENT] = {"Token agreement", "of the tokens agree",
                                 1U << OUTPUT_TOKEN_SCORES, .is_share = true},
    [MEASURE_NEIGHBOURS] = {"Neighbours", "of the nearest neighbours are kept",
                            1U << OUTPUT_EMBEDDING, .is_share = true},
    [MEASURE_ORDER] = {"Order", "of the pairs of samples stay in order", 1U << OUTPUT_QUANTITIES,
                       .is_share = true},
    [MEASURE_ROW_AGREEMENT] = {"Row agreement", "of the listed rows are kept, weighted by score",
                               .is_share = true, .forms = 1U << FORM_ROWS},
    [MEASURE_LENGTH_ERROR] = {"Length error", "of the length that the original chose",
                              .is_error = true, .is_share = true,
                              .forms = 1U << FORM_SIGNAL | 1U << FORM_VARYING},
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
    for (size_t i = 0; i < t->output_count; i++)
        if (measure_rows[m].forms >> t->forms[i].kind & 1)
            return true;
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
    list_meter lists;
    double latest_list_error;
};

difference_meter *difference_open(arena *a, const task *t)
{
    return arena_copy(a, &(difference_meter){a, .task = t}, sizeof(difference_meter));
}

static bool can_be_paired(const sample_output *own, const sample_output *other)
{
    if (own->form.kind == FORM_FIXED || other->form.kind != own->form.kind)
        return other->count == own->count && other->form.is_padded == own->form.is_padded;
    return own->form.kind == FORM_VARYING || own->count == 0 || other->count == 0 ||
           own->channels == other->channels;
}

/* The task's outputs are paired whatever their names; the others by name and size. */
static sample_output *matching_output(const sample_outputs *original, size_t index,
                                      const sample_outputs *changed)
{
    const sample_output *own = &original->outputs.items[index];
    for (size_t i = 0; i < changed->outputs.count; i++) {
        sample_output *other = &changed->outputs.items[i];
        if (index < original->task_outputs ? i == index : strcmp(own->name, other->name) == 0)
            return can_be_paired(own, other) ? other : NULL;
    }
    return NULL;
}

static bool have_form(const output_pair *p, form_kind kind)
{
    return p->changed && p->original->form.kind == kind && p->changed->form.kind == kind;
}

/* Outputs hold the columns of one list if their lengths are equal in each model. */
static void match_lists(difference_meter *m, arena *scratch, const output_pair *pairs)
{
    const size_t count = m->outputs.count, first_row = m->lists.rows.count;
    output_pair *list = ARENA_NEW(scratch, output_pair, count);
    bool *taken = ARENA_NEW(scratch, bool, count);
    for (size_t first = 0; first < count; first++) {
        size_t members = 0;
        for (size_t i = first; i < count; i++) {
            const output_pair *p = &pairs[i];
            if (taken[i] || !have_form(p, FORM_ROWS) ||
                (members > 0 && (p->original->length != list->original->length ||
                                 p->changed->length != list->changed->length)))
                continue;
            p->original->channels = p->changed->channels =
                (p->original->count > 0 ? p->original : p->changed)->channels;
            list[members++] = *p;
            taken[i] = true;
            m->outputs.items[i].basis = COMPARED_AS_ROWS;
        }
        if (members == 0)
            break;
        lists_add(m->arena, scratch, &m->lists, list, members);
    }
    m->latest_list_error = sqrt(lists_changed_share(&m->lists, first_row));
}

static qrt_status add_output(arena *a, arena *scratch, error_meter *meter, const output_pair *p,
                             qrt_error *error)
{
    if (have_form(p, FORM_SIGNAL)) {
        errors_add_lengths(meter, p->original, p->changed);
        const bool is_sound = match_signals(scratch, p->original, p->changed);
        if (meter->basis != COMPARED_AS_SPECTRA)
            meter->basis = is_sound ? COMPARED_AS_SPECTRA : COMPARED_AS_FRAMES;
    } else if (have_form(p, FORM_VARYING)) {
        errors_add_lengths(meter, p->original, p->changed);
        match_overlap(scratch, p->original, p->changed);
    } else if (have_form(p, FORM_COUNT)) {
        meter->basis = COMPARED_AS_COUNT;
    }
    match_detections(scratch, p->original, p->changed);
    return errors_add(a, meter, p->original, p->changed, error);
}

/* May change the items of both lists of outputs. */
static qrt_status add_sample(difference_meter *m, arena *scratch, const sample_outputs *original,
                             const sample_outputs *changed, qrt_error *error)
{
    LIST_RESERVE(m->arena, m->outputs, original->outputs.count);
    m->outputs.count = original->outputs.count;
    m->task_outputs = original->task_outputs;
    output_pair *pairs = ARENA_NEW(scratch, output_pair, m->outputs.count);
    for (size_t i = 0; i < m->outputs.count; i++) {
        pairs[i] =
            (output_pair){&original->outputs.items[i], matching_output(original, i, changed)};
        if (!pairs[i].changed && i < m->task_outputs)
            m->mismatch = "the outputs have different shapes";
    }
    if (m->mismatch)
        return QRT_OK;
    match_lists(m, scratch, pairs);
    for (size_t i = 0; i < m->outputs.count; i++)
        if (pairs[i].changed)
            TRY(add_output(m->arena, scratch, &m->outputs.items[i], &pairs[i], error));
    if (m->outputs.items->basis != COMPARED_AS_NUMBERS || original->outputs.items->count == 0)
        return QRT_OK; /* the remaining measures need the sample's own vectors */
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
    double worst = m->latest_list_error;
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

static void finish_forms(const difference_meter *m, output_difference *d)
{
    if (task_has_measure(m->task, MEASURE_ROW_AGREEMENT))
        d->measures[MEASURE_ROW_AGREEMENT] = 1 - lists_changed_share(&m->lists, 0);
    d->listed_rows = m->lists.original_rows;
    double *length_error = &d->measures[MEASURE_LENGTH_ERROR];
    for (size_t i = 0; task_has_measure(m->task, MEASURE_LENGTH_ERROR) && i < d->outputs.count; i++)
        *length_error = fmax(*length_error, d->outputs.items[i].length_error);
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
    finish_forms(m, &d);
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
