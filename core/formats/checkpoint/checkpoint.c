#include "core/formats/checkpoint/checkpoint.h"

#include "core/base/file.h"
#include "core/formats/checkpoint/loader.h"
#include "core/formats/sentence/modules.h"

static const struct architecture {
    const char *model_type;
    void (*load)(loader *l);
} architectures[] = {
    {"bert", load_bert},         {"distilbert", load_distilbert},
    {"roberta", load_roberta},   {"xlm-roberta", load_roberta},
    {"camembert", load_roberta}, {"mpnet", load_mpnet},
    {"electra", load_electra},   {"t5", load_t5},
    {"mt5", load_mt5},
};

/* NULL after a failure. */
static const struct architecture *find_architecture(loader *l)
{
    const char *model_type = config_text(l, "model_type", NULL);
    const char *known = "";
    for (size_t i = 0; i < COUNT_OF(architectures); i++) {
        if (model_type && strcmp(architectures[i].model_type, model_type) == 0)
            return &architectures[i];
        known = arena_printf(l->scratch, "%s%s%s", known, i > 0 ? ", " : "",
                             architectures[i].model_type);
    }
    if (model_type)
        CONFIG_FAIL(l, QRT_UNSUPPORTED,
                    "checkpoints of type \"%s\" are not supported (only %s); export it to ONNX",
                    model_type, known);
    else
        CONFIG_FAIL(l, QRT_INVALID, "has no \"model_type\" (one of %s)", known);
    return NULL;
}

/* A model with custom code may keep a standard class name and weights, yet compute differently. */
static void refuse_altered_models(loader *l)
{
    config_refuse(l, "auto_map");
    config_refuse(l, "quantization_config");
    config_refuse(l, "pruned_heads");
    config_refuse(l, "per_layer_config");
    config_refuse(l, "is_causal");
    const char *weights = config_text(l, "transformers_weights", CHECKPOINT_WEIGHTS);
    if (strcmp(weights, CHECKPOINT_WEIGHTS) != 0 && strcmp(weights, CHECKPOINT_INDEX) != 0)
        CONFIG_FAIL(l, QRT_UNSUPPORTED,
                    "\"transformers_weights\" names %s, but qrt reads only " CHECKPOINT_WEIGHTS
                    " or its index",
                    weights);
}

static qrt_status load(arena *a, loader *l, model_folder *folder, model *m)
{
    qrt_error *error = l->builder.error;
    TRY(model_folder_config(folder, &l->config, error));
    if (!l->config.root)
        return FAIL(error, QRT_NOT_FOUND, "%s: no such file", l->config.path);
    const struct architecture *architecture = find_architecture(l);
    refuse_altered_models(l);
    if (!architecture || l->builder.status != QRT_OK)
        return l->builder.status;
    TRY(safetensors_open(a, l->scratch, model_folder_path(folder), m, &l->weights, error));
    l->is_pooled = modules_pool_tokens(l->scratch, folder);
    architecture->load(l);
    TRY(l->builder.status);
    return graph_infer(m->graph, error);
}

qrt_status checkpoint_read(arena *a, model_folder *folder, model *m, qrt_error *error)
{
    *m = (model){.graph = graph_create(a, model_folder_path(folder)), .is_checkpoint = true};
    loader l = {.builder = {.graph = m->graph, .error = error}, .scratch = arena_create(a)};
    qrt_status status = load(a, &l, folder, m);
    arena_destroy(l.scratch);
    if (status != QRT_OK)
        m->graph = NULL;
    return status;
}
