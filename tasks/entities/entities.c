/* Token classification, such as named-entity recognition. */
#include "tasks/entities/entities.h"
#include "tasks/text.h"

static const option aggregation_option = {
    .name = "aggregation",
    .kind = OPTION_CHOICE,
    .choices = (const char *const[]){"simple", "first", "average", "max", "none", NULL},
    .help = "How labelled tokens are grouped into entities. Default: simple."};

/* A language model's output looks like a token classifier's, but its config has no labels. */
static bool detect(const task_setup *s)
{
    const json_t *config = s->config.root;
    const char *class =
        json_string_value(json_array_get(config_member(config, "architectures"), 0));
    return head_width(s) > 1 && head_output(s)->rank == 3 &&
           ((int64_t)json_object_size(config_member(config, "id2label")) == head_width(s) ||
            (class && strstr(class, "ForTokenClassification")));
}

static qrt_status open_tagger(const task_setup *s, qrt_error *error)
{
    if (!s->takes_text)
        s->task->refusal =
            "entities are cut from text, and the data is arrays; run those as tensors";
    TRY(head_read_width(s, 2, true, error));
    return head_read_labels(s, OP_SOFTMAX, error);
}

static qrt_status configure(task *t, const arguments *given, qrt_error *error)
{
    (void)error;
    aggregation *how = t->settings;
    *how = (aggregation)option_integer(given, &aggregation_option, *how);
    return QRT_OK;
}

static qrt_status check_data(const task *t, const dataset *data, qrt_error *error)
{
    if (!data->text || data->has_pairs)
        return FAIL(error, QRT_INVALID, "%s holds %s, but %s finds entities in single texts",
                    data->path, data->text ? "pairs" : "no text", t->source);
    return QRT_OK;
}

static void report(arena *a, const task *t, const dataset *data, const prediction *p, json_t *into)
{
    (void)t, (void)data;
    const entity_list *found = p->details;
    json_t *entities = put(into, "entities", json_array());
    for (size_t i = 0; i < found->count; i++) {
        const entity *e = &found->items[i];
        json_t *row = append(entities, json_object());
        put(row, "label", text_json(a, e->label));
        put(row, "text", text_json(a, e->text));
        put(row, "score", number_json(e->score));
        put(row, "start", count_json(e->start));
        put(row, "end", count_json(e->end));
    }
}

static void describe(arena *a, const task *t, const prediction *p, char_list *lines)
{
    (void)t;
    const entity_list *found = p->details;
    for (size_t i = 0; i < found->count; i++)
        chars_printf(a, lines, "%s\t%.4f\t%s\n", found->items[i].label, found->items[i].score,
                     found->items[i].text);
}

const task_type token_classification_task = {.name = "token-classification",
                                             .call = "classify",
                                             .meaning = OUTPUT_TOKEN_SCORES,
                                             .sets_hash = true,
                                             .long_text = LONG_TEXT_IN_EXCERPTS,
                                             .options =
                                                 OPTIONS(&doc_stride_option, &aggregation_option),
                                             .settings_size = sizeof(aggregation),
                                             .detect = detect,
                                             .open = open_tagger,
                                             .configure = configure,
                                             .check_data = check_data,
                                             .predict = entities_predict,
                                             .report = report,
                                             .describe = describe,
                                             .scorer = &entity_scorer};
