#include "tasks/classify/tally.h"

#include <math.h>

static qrt_status read_expected(tally *t, size_t index, qrt_error *error)
{
    span label = span_of(dataset_label(t->arena, t->data, index));
    qrt_status status = t->form->parse(t->labels, label, &t->expected, error);
    if (status != QRT_OK)
        return FAIL_AT(error, status, "%s", dataset_place(t->arena, t->data, index));
    return QRT_OK;
}

qrt_status tally_open(arena *a, const dataset *data, const answer_form *form, label_set *labels,
                      tally *t, qrt_error *error)
{
    *t = (tally){a, data, form, labels, .classes = ARENA_NEW(a, class_totals, labels->count)};
    t->expected.classes = ARENA_NEW(a, bool, labels->count);
    t->predicted.classes = ARENA_NEW(a, bool, labels->count);
    for (size_t i = 0; i < data->count; i++)
        TRY(read_expected(t, i, error));
    return QRT_OK;
}

qrt_status tally_add(tally *t, size_t index, qrt_error *error)
{
    TRY(read_expected(t, index, error));
    t->samples++;
    t->form->count(t);
    return QRT_OK;
}

/* ---- One class, or a set of classes ---- */

static qrt_status parse_class(label_set *labels, span text, answer *result, qrt_error *error)
{
    return label_class(labels, text, &result->class, error);
}

static qrt_status parse_set(label_set *labels, span text, answer *result, qrt_error *error)
{
    return label_classes(labels, text, result->classes, error);
}

static void count_class(tally *t)
{
    const size_t expected = t->expected.class, predicted = t->predicted.class;
    t->correct += expected == predicted;
    t->classes[expected].expected++;
    t->classes[predicted].predicted++;
    t->classes[expected].both += expected == predicted;
}

static void count_set(tally *t)
{
    const bool *expected = t->expected.classes, *predicted = t->predicted.classes;
    for (size_t i = 0; i < t->labels->count; i++) {
        t->classes[i].expected += expected[i];
        t->classes[i].predicted += predicted[i];
        t->classes[i].both += expected[i] && predicted[i];
    }
    t->correct += memcmp(expected, predicted, t->labels->count * sizeof *expected) == 0;
}

static void write_class(const tally *t, FILE *stream)
{
    fprintf(stream, "%s\n", label_spelling(t->labels, t->predicted.class));
}

static void write_set(const tally *t, FILE *stream)
{
    for (size_t i = 0; i < t->labels->count; i++)
        fprintf(stream, "%c%d", i ? ',' : '[', t->predicted.classes[i]);
    fputs("]\n", stream);
}

/* F1 is the macro average. If each sample has one class, it leaves out the classes that never
 * occur, and for two classes it is the F1 of the second. */
static qrt_status finish_classes(const tally *t, evaluation *result, qrt_error *error)
{
    (void)error;
    const bool exclusive = t->form == &one_class;
    double sum = 0;
    size_t count = 0;
    for (size_t i = 0; i < t->labels->count; i++) {
        sum += class_f1(t->classes[i]);
        count += !exclusive || t->classes[i].expected || t->classes[i].predicted;
    }
    const bool binary = exclusive && t->labels->count == 2;
    result->correct = t->correct;
    result->metrics[0] = (metric){"accuracy", (double)t->correct / (double)t->samples};
    result->metrics[1] = (metric){"f1", binary ? class_f1(t->classes[1]) : sum / (double)count};
    return QRT_OK;
}

const answer_form one_class = {parse_class, count_class, write_class, finish_classes};
const answer_form set_of_classes = {parse_set, count_set, write_set, finish_classes};

/* ---- One number ---- */

static qrt_status parse_number(label_set *labels, span text, answer *result, qrt_error *error)
{
    text = label_mapped(&labels->map, text);
    if (!label_number(text, &result->number))
        return FAIL(error, QRT_INVALID,
                    "regression needs a number such as 1234.5, but the label is %s; labels can be "
                    "translated with {label_map}",
                    span_quoted(text).text);
    return QRT_OK;
}

/* Welford's update, which avoids the cancellation in plain sums of squares. */
static void count_number(tally *t)
{
    const double expected = t->expected.number, predicted = t->predicted.number;
    double expected_step = expected - t->expected_mean;
    double predicted_step = predicted - t->predicted_mean;
    t->expected_mean += expected_step / (double)t->samples;
    t->predicted_mean += predicted_step / (double)t->samples;
    t->expected_spread += expected_step * (expected - t->expected_mean);
    t->predicted_spread += predicted_step * (predicted - t->predicted_mean);
    t->shared_spread += expected_step * (predicted - t->predicted_mean);
    t->squared_error += (expected - predicted) * (expected - predicted);
}

static void write_number(const tally *t, FILE *stream)
{
    fprintf(stream, "%.9g\n", t->predicted.number);
}

static qrt_status finish_numbers(const tally *t, evaluation *result, qrt_error *error)
{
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

const answer_form one_number = {parse_number, count_number, write_number, finish_numbers};
