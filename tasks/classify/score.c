#include "tasks/classify/score.h"

qrt_status answer_parse(task_kind kind, label_set *labels, span text, answer *result,
                        qrt_error *error)
{
    if (kind == TASK_CLASSIFICATION)
        return label_class(labels, text, &result->class, error);
    if (kind == TASK_MULTI_LABEL)
        return label_classes(labels, text, result->classes, error);
    text = label_mapped(&labels->map, text);
    if (!label_number(text, &result->number))
        return FAIL(error, QRT_INVALID,
                    "regression needs a number such as 1234.5, but the label is %s; labels can be "
                    "translated with {label_map}",
                    span_quoted(text).text);
    return QRT_OK;
}

static qrt_status read_expected(scorer *s, size_t index, qrt_error *error)
{
    span label = span_of(dataset_label(s->arena, s->data, index));
    qrt_status status = answer_parse(s->tally->kind, s->labels, label, &s->expected, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", dataset_place(s->arena, s->data, index));
    return QRT_OK;
}

qrt_status scorer_open(arena *a, const dataset *data, task_kind kind, label_set *labels, scorer *s,
                       qrt_error *error)
{
    *s = (scorer){.arena = a,
                  .data = data,
                  .labels = labels,
                  .tally = tally_create(a, kind, labels->count),
                  .expected.classes = ARENA_NEW(a, bool, labels->count),
                  .predicted.classes = ARENA_NEW(a, bool, labels->count)};
    for (size_t i = 0; i < data->count; i++)
        TRY(read_expected(s, i, error));
    return QRT_OK;
}

qrt_status scorer_add(scorer *s, size_t index, qrt_error *error)
{
    TRY(read_expected(s, index, error));
    if (s->tally->kind == TASK_CLASSIFICATION)
        tally_class(s->tally, s->expected.class, s->predicted.class);
    else if (s->tally->kind == TASK_MULTI_LABEL)
        tally_classes(s->tally, s->expected.classes, s->predicted.classes);
    else
        tally_number(s->tally, s->expected.number, s->predicted.number);
    return QRT_OK;
}
