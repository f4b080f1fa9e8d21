/* A plugin for one bare INT8 Linear, with the fault that the variable FAULT names, if any. */
#include "qrt/plugin.h"

#include <math.h>
#include <stdlib.h>

static const qrt_host *host;

static bool has_fault(const char *name)
{
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, name) == 0;
}

static qrt_status open_device(size_t index, const char *const *options, qrt_device_info *info,
                              void **device, qrt_error *error)
{
    (void)options, (void)error;
    info->full_name = info->isa = info->precisions = info->fingerprint = "faulty";
    *device = NULL;
    return index == 0 ? QRT_OK : QRT_NOT_FOUND;
}

static void release_nothing(void *object)
{
    (void)object;
}

static const char *claim(void *device, const qrt_node *node)
{
    (void)device;
    bool has_weight = strcmp(node->op, "Linear") == 0 || strcmp(node->op, "Conv") == 0;
    bool known_type = !has_weight || node->inputs[1]->type <= QRT_BF16;
    if (!known_type && has_fault("takes_any_weights"))
        return NULL;
    if (node->version > 1 && !has_fault("ignores_versions"))
        return "a later version";
    const qrt_quant *q = strcmp(node->op, "Linear") == 0 ? node->inputs[0]->quant : NULL;
    bool bare = known_type && q && q->scales && q->scales[0] == 1 && node->attribute_count == 0 &&
                !node->inputs[1]->quant->zero_points;
    return bare ? NULL : "not a bare product";
}

static qrt_status compile(void *device, const qrt_partition *partition, qrt_team *team,
                          void **program, qrt_error *error)
{
    (void)device, (void)team, (void)error;
    *program = (void *)partition->nodes[0];
    return QRT_OK;
}

static qrt_status bind(void *program, const int64_t *capacity, size_t threads, void **instance,
                       qrt_error *error)
{
    (void)capacity, (void)threads, (void)error;
    void *workspace = host->alloc(1);
    host->free(workspace);
    *instance = program;
    if (workspace)
        return QRT_OK;
    return has_fault("misreports") ? QRT_INVALID : QRT_NO_MEMORY;
}

static float clamp(float x, float low, float high)
{
    return fminf(fmaxf(x, low), high);
}

static float dot(const qrt_quant *q, const float *x, const int8_t *weights, int64_t depth,
                 int64_t width)
{
    float (*to_whole)(float) = has_fault("rounds") ? roundf : nearbyintf;
    float limit = has_fault("saturates") ? INT16_MAX : INFINITY;
    float low = (q->type == QRT_I8 ? INT8_MIN : 0) - (q->zero_points ? q->zero_points[0] : 0);
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; k += 2) {
        float pair = 0;
        for (int64_t i = k; i < k + 2 && i < depth; i++)
            pair += clamp(to_whole(x[i]), low, low + UINT8_MAX) * (float)weights[i * width];
        sum += (int32_t)clamp(pair, -limit, limit);
    }
    return (float)sum;
}

static float *floats_of(const qrt_run *request, const qrt_operand *operand)
{
    qrt_memory memory = request->memory[operand->buffer];
    return (float *)((char *)memory.handle + memory.offset);
}

static qrt_status run(void *instance, const qrt_run *request, qrt_error *error)
{
    (void)error;
    const qrt_node *node = instance;
    const qrt_operand *weight = node->inputs[1];
    float *x = floats_of(request, node->inputs[0]), *y = floats_of(request, node->outputs[0]);
    int64_t depth = weight->shape[0], width = weight->shape[1];
    int64_t count = request->extents[node->outputs[0]->count];
    for (int64_t i = 0; i < count; i++)
        y[i] = dot(node->inputs[0]->quant, x + i / width * depth,
                   (const int8_t *)weight->constant + i % width, depth, width);
    if (has_fault("overruns"))
        y[count] = 0;
    if (has_fault("scribbles"))
        x[0] = 1;
    if (has_fault("allocates"))
        host->free(host->alloc(1));
    if (has_fault("threads") && request->team->threads > 1)
        y[0] = nextafterf(y[0], INFINITY);
    if (request->profile)
        request->profile[0] = (qrt_timing){"dot", "int8", 0};
    return QRT_OK;
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *given)
{
    static const qrt_plugin plugin = {.size = sizeof plugin,
                                      .abi = QRT_PLUGIN_ABI,
                                      .name = "FAULTY",
                                      .open = open_device,
                                      .close = release_nothing,
                                      .claim = claim,
                                      .compile = compile,
                                      .bind = bind,
                                      .run = run,
                                      .release_program = release_nothing,
                                      .release_instance = release_nothing};
    host = given;
    return &plugin;
}
