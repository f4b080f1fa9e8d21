/* Classification, multi-label classification and regression: a few numbers for each sample. */
#include "core/base/map.h"
#include "core/formats/sentence/modules.h"
#include "core/ops/math/activation.h"
#include "tasks/classify/score.h"
#include "tasks/head.h"
#include "tasks/metrics/probabilities.h"

/* ---- What the three share ---- */

static bool has_scores(const task_setup *s)
{
    return head_width(s) >= 1 && head_output(s)->rank < 3;
}

static bool problem_is(const task_setup *s, const char *name)
{
    const char *problem = json_string_value(config_member(s->config.root, "problem_type"));
    return strcmp(problem ? problem : "", name) == 0;
}

typedef struct scores_settings {
    /* What a cross-encoder applies to its scores, in place of the type's own function; or NULL. It
     * is named as by member_activation. */
    const char *activation;
} scores_settings;

/* Fails unless the graph holds all the modules that follow the Transformer. */
static qrt_status check_modules(const task_setup *s, const sentence_settings *settings,
                                qrt_error *error)
{
    pooling rest;
    if (pooling_gives_scores(s->graph) || head_name_has(s, SCORES_FEATURE) || !settings->output)
        return QRT_OK;
    TRY(modules_read_pooling(s->arena, s->folders.modules, settings, s->task->width, &rest, error));
    if (rest.steps.count > 0)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s lacks the cross-encoder's last modules; name the model's own folder",
                    s->task->source);
    return QRT_OK;
}

static qrt_status read_cross_encoder(const task_setup *s, const char **function, qrt_error *error)
{
    const model_folder *folder = s->folders.modules;
    sentence_settings settings;
    bool has_settings;
    TRY(folder_is_cross_encoder(s->arena, folder, &has_settings, error));
    if (has_settings) {
        TRY(sentence_settings_read(s->arena, folder, &settings, error));
        TRY(check_modules(s, &settings, error));
    }
    if (has_settings && s->takes_text)
        TRY(sentence_text_read(s->arena, folder, &settings, false, &s->task->text, error));
    return function
               ? cross_encoder_activation(s->arena, &s->config, has_settings ? &settings : NULL,
                                          s->task->width, function, error)
               : QRT_OK;
}

static qrt_status open_scores(const task_setup *s, int64_t least_width, op_id final_op,
                              qrt_error *error)
{
    task *t = s->task;
    scores_settings *own = t->settings;
    const bool is_named = t->type_is_stated; /* a type that the user names keeps its own function */
    const char *problem = NULL;
    TRY(member_text(s->config.path, s->config.root, "problem_type", &problem, error));
    TRY(head_read_width(s, least_width, false, error));
    TRY(head_read_labels(s, final_op, error));
    qrt_error why;
    TRY(head_defer_refusal(s, read_cross_encoder(s, is_named ? NULL : &own->activation, &why), &why,
                           error));
    if (!is_named && !own->activation && t->width == 1 &&
        problem_is(s, "single_label_classification"))
        own->activation = "sigmoid";
    t->type_is_stated |= problem || own->activation;
    /* An exporter has added the activation. */
    if (!pooling_gives_scores(s->graph) &&
        (head_is_made_by(s, OP_SIGMOID) || head_is_made_by(s, OP_SOFTMAX)))
        own->activation = NULL;
    return QRT_OK;
}

static void sigmoid_each(double *values, size_t count)
{
    for (size_t i = 0; i < count; i++)
        values[i] = sigmoid(values[i]);
}

static void apply_activation(const task *t, double *values, size_t count)
{
    const char *name = ((const scores_settings *)t->settings)->activation;
    const activation *each = find_activation(name);
    if (!each)
        (strcmp(name, "softmax") == 0 ? softmax : sigmoid_each)(values, count);
    for (size_t i = 0; each && each->apply && i < count; i++)
        values[i] = each->apply(values[i]);
}

/* Labels are chosen and scored by their probabilities, whatever a cross-encoder reports. */
static qrt_status predict_scores(const task_run *run, vector_steps steps, qrt_error *error)
{
    const scores_settings *own = run->task->settings;
    if (own->activation && !(run->for_scoring && steps.activate))
        steps.restate = apply_activation;
    return predict_vectors(run, steps, error);
}

static qrt_status choose_best(arena *a, const task_run *run, prediction *p, qrt_error *error)
{
    (void)a, (void)error;
    p->hash = index_of_greatest(p->values, p->count);
    p->text = run->task->labels[p->hash];
    return QRT_OK;
}

static void report_best(arena *a, const task *t, const dataset *data, const prediction *p,
                        json_t *into)
{
    (void)t, (void)data;
    put(into, "label", text_json(a, p->text));
    put(into, "score", number_json(p->values[index_of_greatest(p->values, p->count)]));
}

/* ---- Classification ---- */

static qrt_status open_classifier(const task_setup *s, qrt_error *error)
{
    TRY(open_scores(s, 2, OP_SOFTMAX, error));
    s->task->metric_count -= s->task->class_count <= TOP_CLASSES;
    return QRT_OK;
}

static qrt_status predict_class(const task_run *run, qrt_error *error)
{
    return predict_scores(run, (vector_steps){.activate = softmax, .decide = choose_best}, error);
}

static void describe_class(arena *a, const task *t, const prediction *p, char_list *lines)
{
    (void)t;
    chars_printf(a, lines, "%s %.4f\n", p->text, p->values[index_of_greatest(p->values, p->count)]);
}

const task_type classification_task = {.name = "classification",
                                       .call = "classify",
                                       .meaning = OUTPUT_CLASS_SCORES,
                                       .sets_hash = true,
                                       .settings_size = sizeof(scores_settings),
                                       .detect = has_scores,
                                       .open = open_classifier,
                                       .predict = predict_class,
                                       .report = report_best,
                                       .values_key = "scores",
                                       .describe = describe_class,
                                       .scorer = &classification_scorer};

/* ---- Multi-label classification ---- */

static bool detect_multi_label(const task_setup *s)
{
    return has_scores(s) &&
           (problem_is(s, "multi_label_classification") ||
            (problem_is(s, "") && head_width(s) > 1 && head_is_made_by(s, OP_SIGMOID)));
}

static qrt_status open_multi_label(const task_setup *s, qrt_error *error)
{
    return open_scores(s, 1, OP_SIGMOID, error);
}

static qrt_status choose_labels(arena *a, const task_run *run, prediction *p, qrt_error *error)
{
    TRY(choose_best(a, run, p, error));
    bool *applies = ARENA_NEW(a, bool, p->count);
    for (size_t i = 0; i < p->count; i++)
        applies[i] = p->values[i] > MULTI_LABEL_THRESHOLD;
    p->details = applies;
    p->hash = hash_bytes(applies, p->count * sizeof *applies);
    return QRT_OK;
}

static qrt_status predict_labels(const task_run *run, qrt_error *error)
{
    return predict_scores(run, (vector_steps){.activate = sigmoid_each, .decide = choose_labels},
                          error);
}

static void report_labels(arena *a, const task *t, const dataset *data, const prediction *p,
                          json_t *into)
{
    report_best(a, t, data, p, into);
    const bool *applies = p->details;
    json_t *labels = put(into, "labels", json_array());
    for (size_t i = 0; i < p->count; i++)
        if (applies[i])
            append(labels, text_json(a, t->labels[i]));
}

static void describe_labels(arena *a, const task *t, const prediction *p, char_list *lines)
{
    for (size_t i = 0; i < p->count; i++)
        chars_printf(a, lines, "%s %.4f\n", t->labels[i], p->values[i]);
}

const task_type multi_label_task = {.name = "multi-label",
                                    .call = "classify",
                                    .meaning = OUTPUT_LABEL_SCORES,
                                    .sets_hash = true,
                                    .settings_size = sizeof(scores_settings),
                                    .detect = detect_multi_label,
                                    .open = open_multi_label,
                                    .predict = predict_labels,
                                    .report = report_labels,
                                    .values_key = "scores",
                                    .describe = describe_labels,
                                    .scorer = &multi_label_scorer};

/* ---- Regression ---- */

static bool detect_regression(const task_setup *s)
{
    return has_scores(s) && (problem_is(s, "regression") || head_width(s) == 1);
}

static qrt_status open_regression(const task_setup *s, qrt_error *error)
{
    TRY(open_scores(s, 1, OP_SOFTMAX, error));
    if (s->task->width > 1)
        s->task->metric_count = 0;
    return QRT_OK;
}

static qrt_status predict_numbers(const task_run *run, qrt_error *error)
{
    return predict_scores(run, (vector_steps){.decide = choose_best}, error);
}

const task_type regression_task = {.name = "regression",
                                   .call = "classify",
                                   .meaning = OUTPUT_QUANTITIES,
                                   .settings_size = sizeof(scores_settings),
                                   .detect = detect_regression,
                                   .open = open_regression,
                                   .predict = predict_numbers,
                                   .report = report_best,
                                   .values_key = "scores",
                                   .describe = describe_values,
                                   .scorer = &regression_scorer};
