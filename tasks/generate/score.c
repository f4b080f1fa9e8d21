#include "tasks/generate/score.h"

#include "tasks/data/parallel.h"
#include "tasks/metrics/bleu.h"

qrt_status bleu_of_file(arena *a, const char *translations, const dataset *data, evaluation *result,
                        qrt_error *error)
{
    const char *text;
    const uint32_t *offsets;
    TRY(parallel_lines_read(a, translations, data, &text, &offsets, error));
    bleu_totals totals = {0};
    for (size_t i = 0; i < data->count; i++)
        bleu_add(&totals, a, span_of(text + offsets[i]), span_of(dataset_label(a, data, i)));
    if (totals.ngrams[BLEU_ORDERS - 1] == 0)
        log_warning(
            "%s: no line has %d words, so BLEU is 0; if these are not translations, add {task}",
            translations, BLEU_ORDERS);
    *result = (evaluation){
        .samples = data->count, .metrics = {{"bleu", bleu_score(&totals)}}, .metric_count = 1};
    return QRT_OK;
}
