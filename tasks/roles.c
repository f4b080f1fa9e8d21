#include "tasks/roles.h"

#include "core/base/settings.h"

/* The roles that a bind may name: the input roles in order, then three spellings of "output". */
static const char *const bind_roles[] = {
    "input_ids", "attention_mask", "token_type_ids", "position_ids",
    "zeros",     "output",         "logits",         "last_hidden_state",
    NULL};

static const char *role_name(input_role role)
{
    return bind_roles[role - ROLE_IDS];
}

const task_input *role_input(const task *t, input_role role)
{
    for (size_t i = 0; i < t->input_count; i++)
        if (t->inputs[i].role == role)
            return &t->inputs[i];
    return NULL;
}

static qrt_status find_port(arena *a, const graph *g, bool input, const char *name, size_t *index,
                            qrt_error *error)
{
    size_t count = input ? g->inputs.count : g->outputs.count;
    const char **names = ARENA_NEW(a, const char *, count);
    for (*index = 0; *index < count; ++*index) {
        names[*index] = input ? g->inputs.items[*index]->name : g->outputs.items[*index].name;
        if (strcmp(names[*index], name) == 0)
            return QRT_OK;
    }
    return FAIL(error, QRT_INVALID, "{bind}: %s has no %s \"%s\"; it has %s", g->source,
                input ? "input" : "output", name, quoted_list(a, names, count));
}

static qrt_status apply_bind(arena *a, const graph *g, const char *bind, task_input *inputs,
                             size_t *output, qrt_error *error)
{
    const char *equals = strchr(bind, '=');
    if (!equals)
        return FAIL(error, QRT_INVALID, "{bind} takes ROLE=NAME, not \"%s\"", bind);
    int choice;
    const char *spelled = arena_text(a, bind, (size_t)(equals - bind));
    TRY(parse_choice("the role of " OPTION("bind"), spelled, bind_roles, &choice, error));
    if (ROLE_IDS + choice > ROLE_ZEROS)
        return find_port(a, g, false, equals + 1, output, error);

    size_t index;
    TRY(find_port(a, g, true, equals + 1, &index, error));
    if (inputs[index].role != ROLE_NONE)
        return FAIL(error, QRT_INVALID, "{bind} gives \"%s\" two roles", inputs[index].name);
    inputs[index].role = ROLE_IDS + choice;
    return QRT_OK;
}

qrt_status roles_assign(arena *a, const graph *g, const char *const *binds, task_input *inputs,
                        size_t *output, qrt_error *error)
{
    size_t count = g->inputs.count;
    for (size_t i = 0; i < count; i++) {
        const value *v = g->inputs.items[i];
        inputs[i] = (task_input){.name = arena_printf(a, "%s", v->name),
                                 .type = v->type,
                                 .rank = v->rank,
                                 .id_limit = input_id_limit(g, i)};
        for (size_t k = 0; k < g->defaults.count; k++)
            if (strcmp(g->defaults.items[k].name, v->name) == 0)
                inputs[i].fallback = &g->defaults.items[k];
    }
    *output = NO_OUTPUT;
    for (; binds && *binds; binds++)
        TRY(apply_bind(a, g, *binds, inputs, output, error));
    for (size_t i = 0; i < count; i++)
        if (inputs[i].role == ROLE_NONE)
            inputs[i].role = role_of_name(inputs[i].name);
    if (count == 1 && inputs->role == ROLE_NONE && inputs->rank == 2 &&
        !type_is_float(inputs->type))
        inputs->role = ROLE_IDS;
    return QRT_OK;
}

static qrt_status check_input(const task *t, const task_input *input, qrt_error *error)
{
    if (input->role == ROLE_NONE && input->rank > 2)
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: text cannot fill the input \"%s\", which has %d axes; give a folder of "
                    "images, or arrays in an .npz file",
                    t->source, input->name, input->rank);
    if (input->role == ROLE_NONE)
        return FAIL(error, QRT_INVALID,
                    "%s: the name of the input \"%s\" does not say what it is; use {bind} ROLE=%s, "
                    "with input_ids, attention_mask, token_type_ids, position_ids or zeros",
                    t->source, input->name, input->name);
    if (input->rank != 2 && (input->role != ROLE_ZEROS || input->rank != 1))
        return FAIL(error, QRT_UNSUPPORTED,
                    "%s: the input \"%s\" has %d axes, but %s is [batch, sequence]", t->source,
                    input->name, input->rank, role_name(input->role));
    const task_input *first = role_input(t, input->role);
    if (first != input && input->role != ROLE_ZEROS)
        return FAIL(error, QRT_INVALID,
                    "%s: the inputs \"%s\" and \"%s\" both have the role %s; set the roles with "
                    "{bind} ROLE=NAME",
                    t->source, first->name, input->name, role_name(input->role));
    return QRT_OK;
}

qrt_status roles_check_for_text(const task *t, qrt_error *error)
{
    for (size_t i = 0; i < t->input_count; i++)
        TRY(check_input(t, &t->inputs[i], error));
    if (!role_input(t, ROLE_IDS))
        return FAIL(error, QRT_INVALID,
                    "%s: no input takes token ids; name it with {bind} input_ids=NAME", t->source);
    return QRT_OK;
}
