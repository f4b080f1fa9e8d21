/* The graph's outputs decide the task, and config.json only settles what they leave open: a config
 * names the architecture that was trained, which is often not the one that was exported. */
#include "tasks/head.h"

#include "core/base/settings.h"
#include "tasks/roles.h"

#define MAX_CLASSES ((int64_t)1 << 20)

const char *const task_names[] = {[TASK_CLASSIFICATION] = "classification",
                                  [TASK_MULTI_LABEL] = "multi-label",
                                  [TASK_REGRESSION] = "regression",
                                  [TASK_EMBEDDING] = "embedding",
                                  [TASK_QUESTION_ANSWERING] = "question-answering",
                                  [TASK_TOKEN_CLASSIFICATION] = "token-classification",
                                  [TASK_GENERATION] = "generation",
                                  [TASK_OTHER] = NULL};

const char *const aggregation_names[] = {"simple", "first", "average", "max", "none", NULL};

/* Parts of outputs' names, the most wanted first. */
static const char *const class_outputs[] = {"logits", NULL};
static const char *const embedding_outputs[] = {"sentence_embedding", "last_hidden_state",
                                                "token_embeddings", NULL};

qrt_status task_kind_parse(const char *name, task_kind *kind, qrt_error *error)
{
    int choice;
    TRY(parse_choice(OPTION("task"), name, task_names, &choice, error));
    *kind = choice;
    return QRT_OK;
}

/* ---- The output ---- */

static size_t find_output(const graph *g, const char *const *parts)
{
    for (; *parts; parts++)
        for (size_t i = 0; i < g->outputs.count; i++)
            if (strcasestr(g->outputs.items[i].name, *parts))
                return i;
    return NO_OUTPUT;
}

static size_t usual_output(const graph *g, bool embedding_first)
{
    size_t found = find_output(g, embedding_first ? embedding_outputs : class_outputs);
    if (found == NO_OUTPUT)
        found = find_output(g, embedding_first ? class_outputs : embedding_outputs);
    for (size_t i = 0; i < g->outputs.count && found == NO_OUTPUT; i++)
        if (type_is_float(g->outputs.items[i].value->type))
            found = i;
    return found == NO_OUTPUT ? 0 : found;
}

/* Values for each sample, or for each token; -1 where that is not fixed or the rank is odd. */
static int64_t output_width(const value *v)
{
    if (v->rank < 1 || v->rank > 3)
        return -1;
    return v->rank == 1 ? 1 : dim_fixed(dim_resolve(v->shape[v->rank - 1]));
}

static bool is_made_by(const value *v, op_id op)
{
    return v->producer && v->producer->op == op;
}

static const bool *find_ranked_outputs(arena *a, const graph *g)
{
    bool *follows = ARENA_NEW(a, bool, g->node_ids), *ranked = ARENA_NEW(a, bool, g->outputs.count);
    FOR_EACH_NODE (n, g) {
        follows[n->id] = n->op == OP_TOP_K;
        for (int slot = 0; slot < n->input_count; slot++)
            if (n->inputs[slot] && n->inputs[slot]->producer)
                follows[n->id] |= follows[n->inputs[slot]->producer->id];
    }
    for (size_t i = 0; i < g->outputs.count; i++) {
        const node *maker = g->outputs.items[i].value->producer;
        ranked[i] = maker && follows[maker->id];
    }
    return ranked;
}

/* ---- The kind ---- */

/* Two outputs with a score for each token, whatever they are called. Names such as "unstack:0"
 * and "unstack:1" tell their order better than the graph does. */
static bool find_span_outputs(const graph *g, const task *t, size_t found[2])
{
    const task_input *ids = role_input(t, ROLE_IDS);
    if (!ids || ids->rank != 2)
        return false;
    const dim *sequence = dim_resolve(g->inputs.items[ids - t->inputs]->shape[1]);
    size_t count = 0;
    for (size_t i = 0; i < g->outputs.count; i++) {
        const value *v = g->outputs.items[i].value;
        if (v->rank == 2 && type_is_float(v->type) && dim_resolve(v->shape[1]) == sequence)
            found[count++ > 0] = i;
    }
    if (count == 2 &&
        strverscmp(g->outputs.items[found[0]].name, g->outputs.items[found[1]].name) > 0)
        memcpy(found, (size_t[]){found[1], found[0]}, 2 * sizeof *found);
    return count == 2;
}

static bool scores_tokens(const graph *g, size_t output)
{
    if (output == NO_OUTPUT)
        return false;
    const value *v = g->outputs.items[output].value;
    return type_is_float(v->type) && (v->rank == 2 || (v->rank == 3 && output_width(v) == 1));
}

/* A bound output holds the starts. */
static qrt_status choose_span_outputs(const graph *g, bool bound, task *t, qrt_error *error)
{
    size_t found[] = {find_output(g, (const char *[]){"start", NULL}),
                      find_output(g, (const char *[]){"end", NULL})};
    bool named = found[0] != found[1] && scores_tokens(g, found[0]) && scores_tokens(g, found[1]);
    if (!named && !find_span_outputs(g, t, found))
        return FAIL(error, QRT_INVALID,
                    "%s: question answering needs two outputs that score each token, as the start "
                    "and as the end; see {task}",
                    t->source);
    bool swapped = bound && t->output == found[1];
    t->output = found[swapped];
    t->end_output = found[!swapped];
    return QRT_OK;
}

static qrt_status kind_of_tokens(const graph_output *output, const config_file *config,
                                 task_kind *kind, qrt_error *error)
{
    size_t width = (size_t)output_width(output->value);
    size_t hidden = width;
    TRY(member_count(config->path, config->root, "dim", &hidden, error));
    TRY(member_count(config->path, config->root, "hidden_size", &hidden, error));
    bool hidden_states = strcasestr(output->name, "hidden") || strcasestr(output->name, "embed") ||
                         (hidden == width && !strcasestr(output->name, "logits"));
    /* A language model's output looks like a token classifier's, but its config has no labels. */
    const char *class =
        json_string_value(json_array_get(config_member(config->root, "architectures"), 0));
    bool labelled = json_object_size(config_member(config->root, "id2label")) == width ||
                    (class && strstr(class, "ForTokenClassification"));
    *kind = hidden_states           ? TASK_EMBEDDING
            : labelled && width > 1 ? TASK_TOKEN_CLASSIFICATION
                                    : TASK_OTHER;
    return QRT_OK;
}

static qrt_status kind_of_scores(const value *v, const config_file *config, task_kind *kind,
                                 qrt_error *error)
{
    const char *problem = "";
    TRY(member_text(config->path, config->root, "problem_type", &problem, error));
    if (strcmp(problem, "multi_label_classification") == 0 ||
        (!*problem && output_width(v) > 1 && is_made_by(v, OP_SIGMOID)))
        *kind = TASK_MULTI_LABEL;
    else if (strcmp(problem, "regression") == 0 || output_width(v) == 1)
        *kind = TASK_REGRESSION;
    else
        *kind = TASK_CLASSIFICATION;
    return QRT_OK;
}

static qrt_status infer_kind(const graph *g, const config_file *config, bool bound, task *t,
                             qrt_error *error)
{
    const graph_output *output = &g->outputs.items[t->output];
    const char *name = output->name;
    if (strcasestr(name, "start_logits") || strcasestr(name, "end_logits") ||
        (!bound && find_span_outputs(g, t, (size_t[2]){0})))
        t->kind = TASK_QUESTION_ANSWERING;
    else if (output_width(output->value) < 1 || !type_is_float(output->value->type))
        t->kind = TASK_OTHER;
    else if (output->value->rank == 3)
        return kind_of_tokens(output, config, &t->kind, error);
    else if (strcasestr(name, "embed") || strcasestr(name, "pool"))
        t->kind = TASK_EMBEDDING;
    else
        return kind_of_scores(output->value, config, &t->kind, error);
    return QRT_OK;
}

static qrt_status check_output(const graph *g, const task *t, qrt_error *error)
{
    const value *v = g->outputs.items[t->output].value;
    int64_t width = output_width(v);
    bool tags = t->kind == TASK_TOKEN_CLASSIFICATION;
    bool suits = width >= (t->kind == TASK_CLASSIFICATION || tags ? 2 : 1) &&
                 width <= MAX_CLASSES && ((v->rank == 3) == tags || t->kind == TASK_EMBEDDING) &&
                 type_is_float(v->type);
    if (suits)
        return QRT_OK;
    return FAIL(error, QRT_INVALID,
                "%s: the output \"%s\", %s %s, does not suit %s; see {task} and {bind} output=NAME",
                t->source, t->output_name, type_name(v->type), dims_text(v->shape, v->rank).text,
                task_names[t->kind]);
}

/* ---- The labels ---- */

static qrt_status read_labels(arena *a, const config_file *config, task *t, qrt_error *error)
{
    const json_t *saved = config_member(config->root, "id2label");
    if (saved && json_object_size(saved) != t->class_count) {
        log_warning("%s: \"id2label\" is not used, since the model has %zu classes and it has %zu",
                    config->path, t->class_count, json_object_size(saved));
        saved = NULL;
    }
    const char **labels = ARENA_NEW(a, const char *, t->class_count + 1);
    for (size_t i = 0; i < t->class_count; i++) {
        const char *id = arena_printf(a, "%zu", i);
        const json_t *name = json_object_get(saved, id);
        if (json_is_string(name))
            labels[i] = arena_printf(a, "%s", json_string_value(name));
        else if (json_is_number(name))
            labels[i] = arena_printf(a, "%.15g", json_number_value(name));
        else if (!saved)
            labels[i] = arena_printf(a, "LABEL_%s", id);
        else
            return FAIL(error, QRT_INVALID, "%s: \"id2label\" has no name for class %s",
                        config->path, id);
    }
    t->labels = labels;
    return QRT_OK;
}

qrt_status head_infer(arena *a, const graph *g, const config_file *config, const char *name,
                      task *t, qrt_error *error)
{
    if (g->outputs.count == 0)
        return FAIL(error, QRT_INVALID, "%s: the model has no outputs", t->source);
    if (name)
        TRY(task_kind_parse(name, &t->kind, error));
    bool generates = graph_is_seq2seq(g);
    if (name && generates != (t->kind == TASK_GENERATION))
        return FAIL(error, QRT_INVALID, "%s has %s decoder, so its task cannot be %s", t->source,
                    generates ? "a" : "no", name);
    bool bound = t->output != NO_OUTPUT;
    if (!bound)
        t->output = usual_output(g, name && t->kind == TASK_EMBEDDING);
    if (generates)
        t->kind = TASK_GENERATION;
    else if (!name)
        TRY(infer_kind(g, config, bound, t, error));
    if (t->kind == TASK_QUESTION_ANSWERING)
        TRY(choose_span_outputs(g, bound, t, error));
    t->output_name = arena_printf(a, "%s", g->outputs.items[t->output].name);
    t->ranked_outputs = find_ranked_outputs(a, g);
    if (t->kind == TASK_QUESTION_ANSWERING || generates || t->kind == TASK_OTHER)
        return QRT_OK;

    TRY(check_output(g, t, error));
    const value *v = g->outputs.items[t->output].value;
    t->width = (size_t)output_width(v);
    t->per_token = v->rank == 3;
    t->activated = is_made_by(v, t->kind == TASK_MULTI_LABEL ? OP_SIGMOID : OP_SOFTMAX);
    t->class_count = t->kind == TASK_EMBEDDING ? 0 : t->width;
    t->kind_is_stated = name || json_is_string(config_member(config->root, "problem_type")) ||
                        json_object_size(config_member(config->root, "id2label")) == t->width;
    return t->class_count ? read_labels(a, config, t, error) : QRT_OK;
}
