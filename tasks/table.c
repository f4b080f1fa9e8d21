#include "tasks/type.h"

/* Each row names a task_type that is defined in that task's folder. Detection tries them in this
 * order, so a type comes before any that would also claim its models. */
#define TASK_TABLE(ROW)                                                                            \
    ROW(detection_task)                                                                            \
    ROW(generation_task)                                                                           \
    ROW(question_answering_task)                                                                   \
    ROW(embedding_task)                                                                            \
    ROW(token_classification_task)                                                                 \
    ROW(multi_label_task)                                                                          \
    ROW(regression_task)                                                                           \
    ROW(classification_task)

#define DECLARE(type) extern const task_type type;
#define ADDRESS(type) &(type),
TASK_TABLE(DECLARE)
const task_type *const task_types[] = {TASK_TABLE(ADDRESS) NULL};

const task_type unknown_task = {.meaning = OUTPUT_UNKNOWN};

const task_type *task_type_named(const char *name)
{
    for (const task_type *const *type = task_types; *type; type++)
        if (strcmp((*type)->name, name) == 0)
            return *type;
    return &unknown_task;
}

/* Backwards, which puts the plainest types first. */
const char *const *task_type_names(arena *a)
{
    const char **names = ARENA_NEW(a, const char *, COUNT_OF(task_types));
    for (size_t i = 0; task_types[i]; i++)
        names[COUNT_OF(task_types) - 2 - i] = task_types[i]->name;
    return names;
}

static bool is_listed(const option *const *options, const option *o)
{
    while (options && *options && *options != o)
        options++;
    return options && *options;
}

const option *const *task_type_options(arena *a)
{
    LIST(const option *) all = {0};
    LIST_PUSH(a, all, NULL);
    for (const task_type *const *type = task_types; *type; type++) {
        for (const option *const *o = (*type)->options; o && *o; o++) {
            if (is_listed(all.items, *o))
                continue;
            all.items[all.count - 1] = *o;
            LIST_PUSH(a, all, NULL);
        }
    }
    return all.items;
}

bool task_type_takes(const task_type *type, const option *o)
{
    return is_listed(type->options, o);
}
