#include "tasks/head.h"

#include "core/base/settings.h"
#include "core/formats/sentence/modules.h"
#include "tasks/evaluate.h"
#include "tasks/roles.h"

#define MAX_CLASSES ((int64_t)1 << 20)

/* ---- Choosing the output and the type ---- */

size_t head_find_output(const graph *g, const char *part)
{
    for (size_t i = 0; i < g->outputs.count - (pooling_source(g) != NULL); i++)
        if (strcasestr(g->outputs.items[i].name, part))
            return i;
    return NO_OUTPUT;
}

static size_t output_of_type(const graph *g, const task_type *type)
{
    size_t found = NO_OUTPUT;
    for (const char *const *part = type->output_names; part && *part && found == NO_OUTPUT; part++)
        found = head_find_output(g, *part);
    return found;
}

/* In order: the named type's usual output, a cross-encoder's scores, logits, any type's usual
 * output, the first floats. */
static size_t likeliest_output(const graph *g, const task_type *named)
{
    size_t found = named ? output_of_type(g, named) : NO_OUTPUT;
    if (found == NO_OUTPUT)
        found = pooling_gives_scores(g) ? g->outputs.count - 1 : head_find_output(g, "logits");
    for (const task_type *const *type = task_types; *type && found == NO_OUTPUT; type++)
        found = output_of_type(g, *type);
    for (size_t i = 0; i < g->outputs.count && found == NO_OUTPUT; i++)
        if (type_is_float(g->outputs.items[i].value->type))
            found = i;
    return found == NO_OUTPUT ? 0 : found;
}

/* A folder with a Pooling is an embedder's, even if the model also has a head. */
static void prefer_pooled_vectors(const task_setup *s)
{
    task *t = s->task;
    const size_t vectors = head_find_output(s->graph, "last_hidden_state");
    if (vectors == NO_OUTPUT || !head_name_has(s, "logits") ||
        !modules_pool_tokens(s->arena, s->folders.modules))
        return;
    log_choice("%s embeds, as its modules.json says; to use its head instead, give {task}",
               t->source);
    t->output = vectors;
}

/* Scores and embeddings have a row for each sample, unlike a detector's or a voice's output. */
static bool has_computed_rows(const task_setup *s)
{
    const value *v = head_output(s);
    const form_kind kind = s->task->forms[s->task->output].kind;
    return kind == FORM_ROWS || kind == FORM_SIGNAL || v->rank_varies ||
           (v->rank > 0 && dim_resolve(v->shape[0])->computed);
}

static const task_type *detect_type(const task_setup *s)
{
    const bool computed = !s->generates && has_computed_rows(s);
    for (const task_type *const *type = task_types; *type; type++)
        if ((*type)->detect && (*type)->generates == s->generates &&
            (!computed || (*type)->meaning == OUTPUT_UNKNOWN) && (*type)->detect(s))
            return *type;
    return &unknown_task;
}

qrt_status head_open(task_setup *s, const char *name, qrt_error *error)
{
    task *t = s->task;
    const char *const *names = task_type_names(s->arena);
    int choice = 0;
    if (name)
        TRY(parse_choice(OPTION("task"), name, names, &choice, error));
    const task_type *named = name ? task_type_named(names[choice]) : NULL;
    if (s->graph->outputs.count == 0)
        return FAIL(error, QRT_INVALID, "%s: the model has no outputs", t->source);
    if (named && named->generates != s->generates)
        return FAIL(error, QRT_INVALID, "%s has %s decoder, so its task cannot be %s", t->source,
                    s->generates ? "a" : "no", name);
    s->output_is_bound = t->output != NO_OUTPUT;
    if (!s->output_is_bound)
        t->output = likeliest_output(s->graph, named);
    if (!s->output_is_bound && !named)
        prefer_pooled_vectors(s);
    t->second_output = t->output;
    t->forms = output_forms_of(s->arena, s->graph);
    t->type = named ? named : detect_type(s);
    t->type_is_stated = named != NULL;
    t->metric_count = scorer_metric_count(t->type->scorer);
    if (t->type->settings_size)
        t->settings = arena_alloc(s->arena, 1, t->type->settings_size);
    if (t->type->open)
        TRY(t->type->open(s, error));
    t->output_name = arena_printf(s->arena, "%s", s->graph->outputs.items[t->output].name);
    t->output_count = s->graph->outputs.count;
    return QRT_OK;
}

qrt_status head_defer_refusal(const task_setup *s, qrt_status status, const qrt_error *problem,
                              qrt_error *error)
{
    if (status == QRT_UNSUPPORTED)
        s->task->refusal = arena_printf(s->arena, "%s", problem->message);
    else if (status != QRT_OK)
        return FAIL(error, status, "%s", problem->message);
    return QRT_OK;
}

/* ---- About the task's output ---- */

const value *head_output(const task_setup *s)
{
    return s->graph->outputs.items[s->task->output].value;
}

bool head_name_has(const task_setup *s, const char *part)
{
    return strcasestr(s->graph->outputs.items[s->task->output].name, part) != NULL;
}

bool head_is_made_by(const task_setup *s, op_id op)
{
    const node *producer = head_output(s)->producer;
    return producer && producer->op == op;
}

int64_t head_width(const task_setup *s)
{
    const value *v = head_output(s);
    if (v->rank < 1 || v->rank > 3 || !type_is_float(v->type))
        return -1;
    return v->rank == 1 ? 1 : dim_fixed(dim_resolve(v->shape[v->rank - 1]));
}

qrt_status head_read_width(const task_setup *s, int64_t least_width, bool per_token,
                           qrt_error *error)
{
    task *t = s->task;
    const value *v = head_output(s);
    const int64_t width = head_width(s);
    if (width < least_width || width > MAX_CLASSES || (v->rank == 3) != per_token)
        return FAIL(
            error, QRT_INVALID,
            "%s: the output \"%s\", %s %s, does not suit %s; see {task} and {bind} output=NAME",
            t->source, s->graph->outputs.items[t->output].name, type_name(v->type),
            dims_text(v->shape, v->rank).text, t->type->name);
    t->width = (size_t)width;
    t->per_token = per_token;
    return QRT_OK;
}

qrt_status head_read_labels(const task_setup *s, op_id final_op, qrt_error *error)
{
    arena *a = s->arena;
    task *t = s->task;
    const config_file *config = &s->config;
    t->class_count = t->width;
    t->activated = head_is_made_by(s, final_op);
    /* timm lists the names, and transformers keeps that form for timm's models. */
    const char *key = json_is_array(config_member(config->root, "label_names")) &&
                              !config_member(config->root, "id2label")
                          ? "label_names"
                          : "id2label";
    const json_t *saved = config_member(config->root, key);
    const size_t count = json_object_size(saved) + json_array_size(saved);
    if (saved && count != t->class_count) {
        log_warning("%s: \"%s\" is not used, since the model has %zu classes and it has %zu",
                    config->path, key, t->class_count, count);
        saved = NULL;
    }
    t->type_is_stated |= saved != NULL;
    const char **labels = ARENA_NEW(a, const char *, t->class_count + 1);
    for (size_t i = 0; i < t->class_count; i++) {
        const char *id = arena_printf(a, "%zu", i);
        const json_t *name =
            json_is_array(saved) ? json_array_get(saved, i) : json_object_get(saved, id);
        if (json_is_string(name))
            labels[i] = arena_printf(a, "%s", json_string_value(name));
        else if (json_is_number(name))
            labels[i] = arena_printf(a, "%.15g", json_number_value(name));
        else if (!saved)
            labels[i] = arena_printf(a, "LABEL_%s", id);
        else
            return FAIL(error, QRT_INVALID, "%s: \"%s\" has no name for class %s", config->path,
                        key, id);
    }
    t->labels = labels;
    return QRT_OK;
}
