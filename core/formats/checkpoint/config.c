/* config.json, with the meaning that transformers gives it. */
#include "core/formats/checkpoint/loader.h"

enum { DEFAULT_LABELS = 2 };

void config_fail(loader *l, qrt_status status, const char *cause)
{
    if (l->builder.status == QRT_OK)
        l->builder.status = FAIL(l->builder.error, status, "%s: %s", l->config_path, cause);
}

static int64_t config_whole(loader *l, const char *key, int least, int64_t absent)
{
    const json_t *given = json_object_get(l->config, key);
    int64_t size = 0;
    if (json_is_number(given) && json_whole_number(given, &size) && size >= least &&
        size <= INT32_MAX)
        return size;
    if (given)
        CONFIG_FAIL(l, QRT_INVALID, "\"%s\" must be a whole number from %d to %d", key, least,
                    INT32_MAX);
    return absent;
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
    const json_t *given = json_object_get(l->config, key);
    if (json_number_value(given) > 0)
        return json_number_value(given);
    if (given)
        CONFIG_FAIL(l, QRT_INVALID, "\"%s\" must be a positive number", key);
    return absent;
}

const char *config_text(loader *l, const char *key, const char *absent)
{
    const json_t *given = json_object_get(l->config, key);
    if (json_is_string(given))
        return json_string_value(given);
    if (given)
        CONFIG_FAIL(l, QRT_INVALID, "\"%s\" must be a string", key);
    return absent;
}

bool config_flag(loader *l, const char *key, bool absent)
{
    const json_t *given = json_object_get(l->config, key);
    if (json_is_boolean(given))
        return json_is_true(given);
    if (given)
        CONFIG_FAIL(l, QRT_INVALID, "\"%s\" must be true or false", key);
    return absent;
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
    size_t named = json_object_size(json_object_get(l->config, "id2label"));
    return named > 0 ? (int64_t)named : config_size(l, "num_labels", DEFAULT_LABELS);
}

static bool is_unset(const json_t *given)
{
    return !given || json_is_null(given) || json_is_false(given) ||
           (json_is_object(given) && json_object_size(given) == 0) ||
           (json_is_array(given) && json_array_size(given) == 0);
}

const char *config_class(loader *l)
{
    const json_t *classes = json_object_get(l->config, "architectures");
    const char *name = json_string_value(json_array_get(classes, 0));
    if (!is_unset(classes) && (!name || json_array_size(classes) != 1))
        CONFIG_FAIL(l, QRT_INVALID, "\"architectures\" must be a list of one name");
    return name;
}

void config_refuse(loader *l, const char *key)
{
    if (!is_unset(json_object_get(l->config, key)))
        CONFIG_FAIL(l, QRT_UNSUPPORTED, "models with \"%s\" are not supported", key);
}
