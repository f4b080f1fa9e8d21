/* Maps labels, as a dataset spells them, to a model's classes, and scores a class by F1. */
#ifndef QRT_TASKS_METRICS_LABELS_H
#define QRT_TASKS_METRICS_LABELS_H

#include "core/base/map.h"
#include "core/base/span.h"

#include <stddef.h>

/* Parses a finite number. A comma is a decimal point, unless it could separate thousands. */
bool label_number(span text, double *number);

/* The canonical form by which labels are compared: numbers in one format, and text case-folded. */
const char *label_key(arena *a, span text);

/* The FROM=TO pairs of the option "label_map". A zeroed struct is an empty map. */
typedef struct label_map {
    arena *arena;
    map targets;   /* by the key of a FROM, its TO */
    map is_target; /* by the key of a TO */
} label_map;

/* `text` is "FROM=TO,FROM=TO", or NULL. */
qrt_status label_map_parse(arena *a, const char *text, label_map *m, qrt_error *error);

/* A value of that option as a user would type it: in quotes, if it needs them. */
const char *label_map_argument(arena *a, span pairs);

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

/* Maps a label and finds its class: by name in any letter case, by index, or as false or true. Here
 * and in label_classes, the caller adds the location to an error. */
qrt_status label_class(label_set *set, span label, size_t *class, qrt_error *error);

/* Sets `present`, by class, from a list of labels or from a 0 or 1 for each class. */
qrt_status label_classes(label_set *set, span list, bool *present, qrt_error *error);

/* How many items such a list has. */
size_t label_list_size(span list);

/* A spelling of `class` in the style, numbers or names, of the labels looked up so far. */
const char *label_spelling(label_set *set, size_t class);

typedef struct class_totals {
    size_t expected, predicted, both;
} class_totals;

static inline double class_f1(class_totals c)
{
    return c.both ? 2.0 * (double)c.both / (double)(c.expected + c.predicted) : 0;
}

#endif
