#include "tasks/generate/generate.h"

#include "tasks/data/formats.h"
#include "tasks/generate/search.h"
#include "tasks/metrics/bleu.h"

typedef struct totals {
    bleu_totals bleu;
    size_t tokens;
} totals;

static qrt_status add(scoring *s, const prediction *p, qrt_error *error)
{
    (void)error;
    totals *so_far = s->totals;
    bleu_add(&so_far->bleu, s->arena, span_of(p->text),
             span_of(dataset_label(s->arena, s->data, p->index)));
    so_far->tokens += ((const search_output *)p->details)->length;
    scoring_write_line(s, p->text);
    return QRT_OK;
}

static qrt_status finish(scoring *s, evaluation *result, qrt_error *error)
{
    (void)error;
    const totals *all = s->totals;
    result->metrics[0] = (metric){"bleu", bleu_score(&all->bleu)};
    result->metrics[1] = (metric){"gen_len", (double)all->tokens / (double)s->data->count};
    return QRT_OK;
}

static bool is_parallel(const dataset *data)
{
    return data->text && data->parallel;
}

static qrt_status score_file(arena *a, const char *translations, const dataset *data,
                             const task_type *named, evaluation *result, qrt_error *error)
{
    (void)named;
    if (!data->text)
        return FAIL(error, QRT_INVALID, "%s is not text, so it has no references", data->path);
    const char *text;
    const uint32_t *offsets;
    TRY(parallel_lines_read(a, translations, data, &text, &offsets, error));
    bleu_totals sums = {0};
    for (size_t i = 0; i < data->count; i++)
        bleu_add(&sums, a, span_of(text + offsets[i]), span_of(dataset_label(a, data, i)));
    if (sums.ngrams[BLEU_ORDERS - 1] == 0)
        log_warning(
            "%s: no line has %d words, so BLEU is 0; if these are not translations, add {task}",
            translations, BLEU_ORDERS);
    result->metrics[0] = (metric){"bleu", bleu_score(&sums)};
    return QRT_OK;
}

const task_scorer generation_scorer = {.metrics = {{.name = "bleu"}},
                                       .totals_size = sizeof(totals),
                                       .add = add,
                                       .finish = finish,
                                       .claims_data = is_parallel,
                                       .score_file = score_file};
