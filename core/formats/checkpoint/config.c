/* config.json, with the meaning that transformers gives it. */
#include "core/formats/checkpoint/loader.h"

enum { DEFAULT_LABELS = 2 };

/* The error for config.h's getters to write: NULL after a failure, to keep the first message. */
static qrt_error *first_error(const loader *l)
{
    return l->builder.status == QRT_OK ? l->builder.error : NULL;
}

static void keep_first(loader *l, qrt_status status)
{
    if (l->builder.status == QRT_OK)
        l->builder.status = status;
}

void config_fail(loader *l, qrt_status status, const char *cause)
{
    keep_first(l, FAIL(first_error(l), status, "%s: %s", l->config.path, cause));
}

static int64_t config_whole(loader *l, const char *key, size_t least, int64_t absent)
{
    size_t size = (size_t)absent;
    const qrt_status status =
        member_within(&l->config, key, least, INT32_MAX, &size, first_error(l));
    keep_first(l, status);
    return status == QRT_OK ? (int64_t)size : absent;
}

int64_t config_size(loader *l, const char *key, int64_t absent)
{
    return config_whole(l, key, 1, absent);
}

int64_t config_index(loader *l, const char *key, int64_t absent)
{
    return config_whole(l, key, 0, absent);
}

double config_real(loader *l, const char *key, double absent)
{
    const json_t *given = config_member(l->config.root, key);
    if (json_number_value(given) > 0)
        return json_number_value(given);
    if (given)
        CONFIG_FAIL(l, QRT_INVALID, "\"%s\" must be a positive number", key);
    return absent;
}

const char *config_text(loader *l, const char *key, const char *absent)
{
    keep_first(l, member_text(l->config.path, l->config.root, key, &absent, first_error(l)));
    return absent;
}

/* transformers only tests these flags for truth, so there null is false. */
bool config_flag(loader *l, const char *key, bool absent)
{
    bool on = absent && !json_is_null(json_object_get(l->config.root, key));
    keep_first(l, member_switch(l->config.path, l->config.root, key, &on, first_error(l)));
    return on;
}

const char *config_activation(loader *l, const char *key, const char *absent)
{
    static const struct {
        const char *theirs, *ours;
    } activations[] = {
        {"gelu", "gelu"},
        {"gelu_python", "gelu"},
        {"gelu_new", "gelu_tanh"},
        {"gelu_fast", "gelu_tanh"},
        {"gelu_accurate", "gelu_tanh"},
        {"gelu_pytorch_tanh", "gelu_tanh"},
        {"gelu_python_tanh", "gelu_tanh"},
        {"relu", "relu"},
        {"silu", "silu"},
        {"swish", "silu"},
        {"tanh", "tanh"},
        {"linear", "none"},
    };
    const char *name = config_text(l, key, absent);
    for (size_t i = 0; i < COUNT_OF(activations); i++)
        if (strcmp(activations[i].theirs, name) == 0)
            return activations[i].ours;
    CONFIG_FAIL(l, QRT_UNSUPPORTED, "\"%s\": the activation \"%s\" is not supported", key, name);
    return "none";
}

int64_t config_label_count(loader *l)
{
    size_t named = json_object_size(config_member(l->config.root, "id2label"));
    return named > 0 ? (int64_t)named : config_size(l, "num_labels", DEFAULT_LABELS);
}

static bool is_unset(const json_t *given)
{
    return !given || json_is_false(given) ||
           (json_is_object(given) && json_object_size(given) == 0) ||
           (json_is_array(given) && json_array_size(given) == 0);
}

const char *config_class(loader *l)
{
    const json_t *classes = config_member(l->config.root, "architectures");
    const char *name = json_string_value(json_array_get(classes, 0));
    if (!is_unset(classes) && (!name || json_array_size(classes) != 1))
        CONFIG_FAIL(l, QRT_INVALID, "\"architectures\" must be a list of one name");
    return name;
}

void config_refuse(loader *l, const char *key)
{
    if (!is_unset(config_member(l->config.root, key)))
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "models with \"%s\" are not supported", key);
}
