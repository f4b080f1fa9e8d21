/* Notices numeric labels in another order than the model's classes, from the answers alone. This
 * is only a warning, since a model that is wrong in a regular way gives the same answers. */
#include "tasks/classify/score.h"

#include "core/base/report.h"

#include <math.h>

/* A loose bound on how often answers that have nothing to do with the labels could pass. */
#define MAX_CHANCE 0.2

/* Pairs each label with a class, those with the most samples in common first. */
static size_t *best_order(arena *a, const size_t *confusion, size_t count)
{
    size_t *order = ARENA_NEW(a, size_t, count);
    bool *label_done = ARENA_NEW(a, bool, count), *class_done = ARENA_NEW(a, bool, count);
    for (size_t paired = 0; paired < count; paired++) {
        size_t best = SIZE_MAX;
        for (size_t i = 0; i < count * count; i++)
            if (!label_done[i / count] && !class_done[i % count] &&
                (best == SIZE_MAX || confusion[i] > confusion[best]))
                best = i;
        order[best / count] = best % count;
        label_done[best / count] = class_done[best % count] = true;
    }
    return order;
}

/* Chernoff's bound on the chance of so high an accuracy, times the number of possible orders. */
static bool is_beyond_chance(const tally *t, const size_t *order, double accuracy)
{
    const double samples = (double)t->samples;
    double chance = 0, log_orders = 0;
    for (size_t i = 0; i < t->labels->count; i++) {
        chance += (double)t->classes[i].expected / samples *
                  ((double)t->classes[order[i]].predicted / samples);
        log_orders += log((double)i + 1);
    }
    if (accuracy <= chance)
        return false;
    const double divergence =
        accuracy * log(accuracy / chance) +
        (accuracy < 1 ? (1 - accuracy) * log((1 - accuracy) / (1 - chance)) : 0);
    return log_orders - samples * divergence < log(MAX_CHANCE);
}

static bool labels_are_indices(const tally *t)
{
    for (size_t i = 0; i < t->labels->count; i++)
        if (t->classes[i].expected && !label_number(span_of(t->labels->spellings[i]), &(double){0}))
            return false;
    return !t->labels->numbers_are_names;
}

void warn_of_label_order(const tally *t, const size_t *confusion)
{
    if (!labels_are_indices(t))
        return;
    const size_t count = t->labels->count;
    const size_t *order = best_order(t->arena, confusion, count);
    size_t correct = 0;
    char_list mapping = {0};
    for (size_t i = 0; i < count; i++) {
        correct += confusion[i * count + order[i]];
        const char *name = t->labels->names ? t->labels->names[order[i]] : NULL;
        size_t class;
        const bool is_usable = name && !strpbrk(name, ",=") &&
                               label_class(t->labels, span_of(name), &class, NULL) == QRT_OK &&
                               class == order[i];
        chars_printf(t->arena, &mapping, "%s%zu=%s", i ? "," : "", i,
                     is_usable ? name : arena_printf(t->arena, "%zu", order[i]));
    }
    const double accuracy = (double)correct / (double)t->samples;
    const bool halves_errors = 2 * (t->samples - correct) < t->samples - t->correct;
    if (halves_errors && is_beyond_chance(t, order, accuracy))
        log_warning("%s: the labels may be numbered in another order than the model's; the "
                    "accuracy would be %.4f with {label_map} %s",
                    t->data->path, accuracy,
                    label_map_argument(t->arena, (span){mapping.items, mapping.count}));
}
