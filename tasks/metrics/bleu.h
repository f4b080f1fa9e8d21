/* Corpus BLEU with sacreBLEU's defaults: nrefs:1|case:mixed|eff:no|tok:13a|smooth:exp. */
#ifndef QRT_TASKS_METRICS_BLEU_H
#define QRT_TASKS_METRICS_BLEU_H

#include "core/base/span.h"

#define BLEU_ORDERS 4

/* Running totals, in which the order of the sentences does not matter. Zero is no sentences. */
typedef struct bleu_totals {
    size_t ngrams[BLEU_ORDERS], matches[BLEU_ORDERS]; /* in the translations; unigrams first */
    size_t reference_words;
} bleu_totals;

/* Takes UTF-8, and keeps nothing in `a`. */
void bleu_add(bleu_totals *totals, arena *a, span translation, span reference);

/* From 0 to 100. */
double bleu_score(const bleu_totals *totals);

#endif
