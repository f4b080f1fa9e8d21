#include "jobs/check/check.h"

#include "tasks/batching/made_up.h"
#include "tasks/folders.h"
#include "tasks/generate/generate.h"

enum { MADE_UP_SAMPLES = 4, MADE_UP_TEXTS = 16, MADE_UP_PROMPTS = 8 };

qrt_status made_up_text_subject(arena *a, const subject *s, subject *result, qrt_error *error)
{
    const task_type *type = s->task->type;
    const task *t = type->generates ? task_for_made_up_prompts(a, s->task, s->data) : s->task;
    const bool pairs = (s->data && s->data->has_pairs) || type->long_text == LONG_PAIR_IN_EXCERPTS;
    dataset *data;
    TRY(made_up_texts(a, t, pairs, type->generates ? MADE_UP_PROMPTS : MADE_UP_TEXTS, &data,
                      error));
    *result = (subject){s->graph, t, data};
    return QRT_OK;
}

static qrt_status try_made_up_text(arena *a, const model *m, const task_options *options,
                                   subject *s, qrt_error *error)
{
    task *t;
    TRY(task_open(a, m, options, NULL, &t, error));
    return t->tokenizer ? made_up_text_subject(a, &(subject){m->graph, t, NULL}, s, error)
                        : QRT_UNSUPPORTED;
}

qrt_status made_up_subject(arena *a, const model *m, const task_options *options, subject *s,
                           qrt_error *error)
{
    const graph *g = m->graph;
    if (m->generates)
        return try_made_up_text(a, m, options, s, error);
    if (task_folders_of(a, m, options->tokenizer).tokenizer && g->inputs.count > 0 &&
        !type_is_float(g->inputs.items[0]->type) &&
        try_made_up_text(a, m, options, s, NULL) == QRT_OK)
        return QRT_OK;
    const task_options wanted = {.task = options->task,
                                 .binds = options->binds,
                                 .ignored_settings = options->ignored_settings};
    dataset *data;
    task *t;
    TRY(made_up_dataset(a, g, wanted.binds, MADE_UP_SAMPLES, &data, error));
    TRY(task_open(a, m, &wanted, data, &t, error));
    *s = (subject){m->graph, t, data};
    return QRT_OK;
}
