/* From labels as data spells them to a model's classes. */
#ifndef QRT_TASKS_METRICS_LABELS_H
#define QRT_TASKS_METRICS_LABELS_H

#include "core/base/map.h"
#include "core/base/span.h"

/* A finite decimal number. A comma may be its point, unless it could as well group thousands. */
bool label_number(span text, double *number);

/* What equal labels have in common: numbers in one spelling, and text without letter case. */
const char *label_key(arena *a, span text);

/* The pairs of --label-map. A zeroed one is empty. */
typedef struct label_map {
    arena *arena;
    map targets;   /* by the key of a FROM, its TO */
    map is_target; /* by the key of a TO */
} label_map;

/* `text` is "FROM=TO,FROM=TO", or NULL. */
qrt_status label_map_parse(arena *a, const char *text, label_map *m, qrt_error *error);

/* The TO of a label, or else the label itself; trimmed. */
span label_mapped(const label_map *m, span label);

/* Whether the label is some pair's TO. */
bool label_is_target(const label_map *m, span label);

typedef struct label_set {
    arena *arena;
    const char *const *names; /* NULL where classes have only numbers */
    size_t count;
    label_map map;
    bool numbers_are_names; /* then a number is never an index */
    map by_name, by_key;    /* to entries of `indices` */
    map known;              /* labels that have been looked up, likewise */
    size_t *indices;
    const char **spellings; /* by class: as it was first met, after mapping; or NULL */
} label_set;

/* Borrows the names. */
label_set *label_set_create(arena *a, const char *const *names, size_t count, label_map mapping);

/* The class that a label means after mapping: by its name in any letter case, by its index, or by
 * false and true. The caller puts the place before an error, here and below. */
qrt_status label_class(label_set *set, span label, size_t *class, qrt_error *error);

/* Sets `present`, by class, from a list of labels or from a 0 or 1 for each class. */
qrt_status label_classes(label_set *set, span list, bool *present, qrt_error *error);

/* How many items such a list has. */
size_t label_list_size(span list);

/* How to write a class so that it reads like the labels that have been looked up. */
const char *label_spelling(label_set *set, size_t class);

#endif
