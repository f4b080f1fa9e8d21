#include "tasks/classify/tally.h"

#include <math.h>

qrt_status answer_parse(const tally *t, label_set *labels, span text, answer *result,
                        qrt_error *error)
{
    if (t->meaning == OUTPUT_CLASS_SCORES)
        return label_class(labels, text, &result->class, error);
    if (t->meaning == OUTPUT_LABEL_SCORES)
        return label_classes(labels, text, result->classes, error);
    text = label_mapped(&labels->map, text);
    if (!label_number(text, &result->number))
        return FAIL(error, QRT_INVALID,
                    "regression needs a number such as 1234.5, but the label is %s; labels can be "
                    "translated with {label_map}",
                    span_quoted(text).text);
    return QRT_OK;
}

static qrt_status read_expected(tally *t, size_t index, qrt_error *error)
{
    span label = span_of(dataset_label(t->arena, t->data, index));
    qrt_status status = answer_parse(t, t->labels, label, &t->expected, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", dataset_place(t->arena, t->data, index));
    return QRT_OK;
}

qrt_status tally_open(arena *a, const dataset *data, output_meaning meaning, label_set *labels,
                      tally *t, qrt_error *error)
{
    *t = (tally){a, data, meaning, labels, .classes = ARENA_NEW(a, class_totals, labels->count)};
    t->expected.classes = ARENA_NEW(a, bool, labels->count);
    t->predicted.classes = ARENA_NEW(a, bool, labels->count);
    for (size_t i = 0; i < data->count; i++)
        TRY(read_expected(t, i, error));
    return QRT_OK;
}

static void add_class(tally *t, size_t expected, size_t predicted)
{
    t->correct += expected == predicted;
    t->classes[expected].expected++;
    t->classes[predicted].predicted++;
    t->classes[expected].both += expected == predicted;
}

static void add_classes(tally *t, const bool *expected, const bool *predicted)
{
    bool same = true;
    for (size_t i = 0; i < t->labels->count; i++) {
        t->classes[i].expected += expected[i];
        t->classes[i].predicted += predicted[i];
        t->classes[i].both += expected[i] && predicted[i];
        same = same && expected[i] == predicted[i];
    }
    t->correct += same;
}

/* Welford's update, which does not cancel as sums of squares do. */
static void add_number(tally *t, double expected, double predicted)
{
    double expected_step = expected - t->expected_mean;
    double predicted_step = predicted - t->predicted_mean;
    t->expected_mean += expected_step / (double)t->samples;
    t->predicted_mean += predicted_step / (double)t->samples;
    t->expected_spread += expected_step * (expected - t->expected_mean);
    t->predicted_spread += predicted_step * (predicted - t->predicted_mean);
    t->shared_spread += expected_step * (predicted - t->predicted_mean);
    t->squared_error += (expected - predicted) * (expected - predicted);
}

qrt_status tally_add(tally *t, size_t index, qrt_error *error)
{
    TRY(read_expected(t, index, error));
    t->samples++;
    if (t->meaning == OUTPUT_CLASS_SCORES)
        add_class(t, t->expected.class, t->predicted.class);
    else if (t->meaning == OUTPUT_LABEL_SCORES)
        add_classes(t, t->expected.classes, t->predicted.classes);
    else
        add_number(t, t->expected.number, t->predicted.number);
    return QRT_OK;
}

/* With one label to a sample, the macro average leaves out the classes that never occur. */
static double f1(const tally *t)
{
    if (t->meaning == OUTPUT_CLASS_SCORES && t->labels->count == 2)
        return class_f1(t->classes[1]);
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < t->labels->count; i++) {
        class_totals c = t->classes[i];
        sum += class_f1(c);
        count += t->meaning == OUTPUT_LABEL_SCORES || c.expected || c.predicted;
    }
    return sum / (double)count;
}

qrt_status tally_finish(const tally *t, evaluation *result, qrt_error *error)
{
    result->correct = t->correct;
    if (t->meaning != OUTPUT_QUANTITIES) {
        result->metrics[0] = (metric){"accuracy", (double)t->correct / (double)t->samples};
        result->metrics[1] = (metric){"f1", f1(t)};
        return QRT_OK;
    }
    if (!isfinite(t->squared_error + t->expected_spread + t->predicted_spread))
        return FAIL(error, QRT_INVALID, "the labels or the predictions are too large to square");
    result->metrics[0] = (metric){"mse", t->squared_error / (double)t->samples};
    double scale = sqrt(t->expected_spread) * sqrt(t->predicted_spread);
    if (scale > 0)
        result->metrics[1] = (metric){"pearson", t->shared_spread / scale};
    else
        log_warning("there is no correlation, since the labels or the predictions are all equal");
    return QRT_OK;
}
