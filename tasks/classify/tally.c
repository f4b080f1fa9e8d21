#include "tasks/classify/tally.h"

#include <math.h>

tally *tally_create(arena *a, task_kind kind, size_t class_count)
{
    tally *t = ARENA_NEW(a, tally, 1);
    t->kind = kind;
    t->class_count = class_count;
    t->classes = ARENA_NEW(a, class_totals, class_count);
    return t;
}

void tally_class(tally *t, size_t expected, size_t predicted)
{
    t->samples++;
    t->correct += expected == predicted;
    t->classes[expected].expected++;
    t->classes[predicted].predicted++;
    t->classes[expected].both += expected == predicted;
}

void tally_classes(tally *t, const bool *expected, const bool *predicted)
{
    bool same = true;
    for (size_t i = 0; i < t->class_count; i++) {
        t->classes[i].expected += expected[i];
        t->classes[i].predicted += predicted[i];
        t->classes[i].both += expected[i] && predicted[i];
        same = same && expected[i] == predicted[i];
    }
    t->samples++;
    t->correct += same;
}

/* Welford's update, which does not cancel as sums of squares do. */
void tally_number(tally *t, double expected, double predicted)
{
    t->samples++;
    double expected_step = expected - t->expected_mean;
    double predicted_step = predicted - t->predicted_mean;
    t->expected_mean += expected_step / (double)t->samples;
    t->predicted_mean += predicted_step / (double)t->samples;
    t->expected_spread += expected_step * (expected - t->expected_mean);
    t->predicted_spread += predicted_step * (predicted - t->predicted_mean);
    t->shared_spread += expected_step * (predicted - t->predicted_mean);
    t->squared_error += (expected - predicted) * (expected - predicted);
}

double class_f1(class_totals c)
{
    return c.both ? 2.0 * (double)c.both / (double)(c.expected + c.predicted) : 0;
}

/* With one label to a sample, the macro average leaves out the classes that never occur. */
static double f1(const tally *t)
{
    if (t->kind == TASK_CLASSIFICATION && t->class_count == 2)
        return class_f1(t->classes[1]);
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < t->class_count; i++) {
        class_totals c = t->classes[i];
        sum += class_f1(c);
        count += t->kind == TASK_MULTI_LABEL || c.expected || c.predicted;
    }
    return sum / (double)count;
}

static void add_metric(evaluation *result, const char *name, double number)
{
    result->metrics[result->metric_count++] = (metric){name, number};
}

qrt_status tally_finish(const tally *t, evaluation *result, qrt_error *error)
{
    *result = (evaluation){.samples = t->samples, .correct = t->correct};
    if (t->kind != TASK_REGRESSION) {
        add_metric(result, "accuracy", (double)t->correct / (double)t->samples);
        add_metric(result, "f1", f1(t));
        return QRT_OK;
    }
    if (!isfinite(t->squared_error + t->expected_spread + t->predicted_spread))
        return FAIL(error, QRT_INVALID, "the labels or the predictions are too large to square");
    add_metric(result, "mse", t->squared_error / (double)t->samples);
    double scale = sqrt(t->expected_spread) * sqrt(t->predicted_spread);
    if (scale > 0)
        add_metric(result, "pearson", t->shared_spread / scale);
    else
        log_warning("there is no correlation, since the labels or the predictions are all equal");
    return QRT_OK;
}
