/* Rewrites layers to use INT8 operands. All that the graph keeps is made in its own arena. */
#ifndef QRT_QUANT_ANNOTATE_H
#define QRT_QUANT_ANNOTATE_H

#include "quant/plan.h"

typedef struct annotator {
    graph *graph;
    qrt_team *team;
    bool per_tensor_weights;
    /* By the ids that values had at the start, so that what was shared stays shared. */
    const qrt_quant **input_quants;
    struct int8_constant *tables;
    struct shared_weight **weights; /* by linear_weight_key */
} annotator;

annotator annotator_create(arena *a, graph *g, qrt_team *team, bool per_tensor_weights);

/* Both put their working memory in `scratch`, and fail on weights that are not finite. */
qrt_status annotate_group(const annotator *an, arena *scratch, const linear_group *group,
                          qrt_error *error);
qrt_status annotate_embedding(const annotator *an, arena *scratch, node *embedding,
                              qrt_error *error);

#endif
