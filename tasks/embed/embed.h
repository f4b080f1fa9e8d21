/* What comparing two models needs of the embedding task. */
#ifndef QRT_TASKS_EMBED_EMBED_H
#define QRT_TASKS_EMBED_EMBED_H

#include "tasks/embed/pooling.h"
#include "tasks/task.h"

/* The pooling of an embedding task whose output is `per_token`. */
static inline const pooling *embedding_pooling(const task *t)
{
    return t->settings;
}

#endif
