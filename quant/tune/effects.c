#include "quant/tune/remedies.h"

#include <math.h>

enum { MOST_SPLITS = 12 };

/* A run is not worth splitting if it causes less than this fraction of the total noise. */
#define NEGLIGIBLE 0.02

/* The effect given to a run that makes the outputs NaN or infinite. */
#define RUIN 1e12

typedef struct layer_run {
    size_t first, end;
    double effect;
} layer_run;

static qrt_status measure_run(const effect_setup *p, arena *a, layer_run *run, qrt_error *error)
{
    arena *scratch = arena_create(a);
    rule_list others = {0};
    for (size_t i = 0; i < p->changes->count; i++)
        LIST_PUSH(scratch, others, p->changes->items[i]);
    for (size_t i = 0; i < p->count; i++)
        if (i < run->first || i >= run->end)
            TRY(rules_add(scratch, &others,
                          (layer_rule){p->layers[i].node, "approach", "float", .exact = true},
                          error));
    graph *g = NULL;
    quantize_report report;
    TRY(quantizer_apply(p->quantizer, scratch, &others, (watcher){0}, &g, &report, error));
    const qrt_status status = p->callbacks->effect(p->callbacks->user, g, &run->effect, error);
    arena_destroy(scratch);
    run->effect = status == QRT_INVALID ? RUIN : fmin(run->effect, RUIN);
    return status == QRT_INVALID ? QRT_OK : status;
}

/* The most harmful run of two or more layers, or NULL if none is worth splitting. */
static layer_run *run_to_split(layer_run *runs, size_t count)
{
    layer_run *worst = NULL;
    double total = 0;
    for (layer_run *run = runs; run < runs + count; run++) {
        total += run->effect;
        if (run->end - run->first > 1 && (!worst || run->effect > worst->effect))
            worst = run;
    }
    return worst && worst->effect >= NEGLIGIBLE * total ? worst : NULL;
}

qrt_status measure_effects(arena *a, const effect_setup *p, double *factors, qrt_error *error)
{
    layer_run runs[MOST_SPLITS + 1] = {{0, p->count, 1}};
    size_t run_count = 1;
    for (layer_run *run; run_count <= MOST_SPLITS && (run = run_to_split(runs, run_count));) {
        layer_run *second = &runs[run_count++];
        *second = (layer_run){(run->first + run->end) / 2, .end = run->end};
        run->end = second->first;
        TRY(measure_run(p, a, run, error));
        TRY(measure_run(p, a, second, error));
    }
    for (const layer_run *run = runs; run < runs + run_count; run++) {
        double own = 0;
        for (size_t i = run->first; i < run->end; i++)
            own += p->layers[i].noise;
        for (size_t i = run->first; i < run->end; i++)
            factors[i] = own > 0 ? run->effect / own : 1;
    }
    return QRT_OK;
}
