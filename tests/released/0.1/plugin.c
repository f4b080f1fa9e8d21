/* A device with memory of its own, which runs INT8 Linears and calls all that the host offers. */
#include <qrt/plugin.h>

#include <math.h>
#include <stdio.h>

static const qrt_host *core;

typedef struct worker {
    const qrt_partition *graph;
    const qrt_run *now;
    const qrt_node *node;
    char *between;
    qrt_block places[];
} worker;

static qrt_status unless(const void *memory, qrt_error *error)
{
    if (!memory)
        snprintf(error->message, sizeof error->message, "the old device has no memory");
    return memory ? QRT_OK : QRT_NO_MEMORY;
}

static qrt_status old_open(size_t index, const char *const *options, qrt_device_info *info,
                           void **device, qrt_error *error)
{
    if (index > 0 || options[0] || info->size < sizeof *info || core->size < sizeof *core) {
        snprintf(error->message, sizeof error->message, "not the host that was expected");
        return QRT_NOT_FOUND;
    }
    size_t bytes = 0;
    core->cache_store("the old device", "kept", sizeof "kept");
    char *kept = core->cache_load("the old device", &bytes);
    if (kept && (bytes != sizeof "kept" || strcmp(kept, "kept") != 0))
        core->log(QRT_LOG_WARNING, "the cache gave other bytes");
    core->free(kept);
    *info = (qrt_device_info){
        info->size, QRT_KIND_ACCELERATOR, "Old device", "none", "int8", "0.1", 1 << 30, true};
    *device = NULL;
    return QRT_OK;
}

static void old_forget(void *object)
{
    (void)object;
}

static const char *old_claim(void *device, const qrt_node *node)
{
    (void)device;
    const bool known = strcmp(node->op, "Linear") == 0 && node->version == 1 &&
                       strcmp(qrt_node_text(node, "activation", "none"), "none") == 0;
    const qrt_quant *x = known ? node->inputs[0]->quant : NULL;
    return x && (x->granularity == QRT_PER_TENSOR || x->granularity == QRT_PER_ROW)
               ? NULL
               : "not a plain INT8 Linear";
}

static qrt_status old_compile(void *device, const qrt_partition *partition, qrt_team *team,
                              void **program, qrt_error *error)
{
    (void)device, (void)team, (void)error;
    const qrt_operand *weight = partition->nodes[0]->inputs[1];
    core->evict(weight->constant, (size_t)(weight->shape[0] * weight->shape[1]));
    *program = (void *)partition;
    return QRT_OK;
}

static void old_release(void *instance)
{
    core->free(((worker *)instance)->between);
    core->free(instance);
}

static qrt_status old_bind(void *program, const int64_t *capacity, size_t threads, void **instance,
                           qrt_error *error)
{
    (void)threads;
    const qrt_partition *graph = program;
    worker *w = core->alloc(sizeof *w + graph->buffer_count * sizeof *w->places);
    if (!w)
        return unless(w, error);
    for (size_t i = 0; i < graph->buffer_count; i++) {
        const qrt_buffer *b = graph->buffers[i];
        w->places[i] = (qrt_block){b->element_bytes * (size_t)capacity[b->count], b->first_node,
                                   b->last_node, 0};
    }
    size_t total = 0;
    const qrt_status planned = core->plan(w->places, graph->buffer_count, sizeof(float), &total);
    w->graph = graph;
    w->between = planned == QRT_OK ? core->alloc(total) : NULL;
    const qrt_status status = unless(w->between, error);
    if (status == QRT_OK)
        *instance = w;
    else
        old_release(w);
    return status;
}

static char *at(qrt_memory memory)
{
    return (char *)memory.handle + memory.offset;
}

static char *start_of(const worker *w, const qrt_operand *x)
{
    if (x->buffer < 0)
        return (char *)x->constant;
    const bool inner = (size_t)x->buffer >= w->graph->input_count + w->graph->output_count;
    return inner ? w->between + w->places[x->buffer].offset : at(w->now->memory[x->buffer]);
}

static float element(const worker *w, size_t input, int64_t index)
{
    const qrt_operand *x = qrt_node_input(w->node, input);
    float value = 0;
    return x ? *(float *)memcpy(&value, start_of(w, x) + index * 4, sizeof value) : 0;
}

static float product(const worker *w, int64_t row, int64_t column, int64_t depth, int64_t width)
{
    const qrt_quant *q = w->node->inputs[0]->quant, *wq = w->node->inputs[1]->quant;
    const float least =
        (float)((q->type == QRT_I8 ? -128 : 0) - (q->zero_points ? *q->zero_points : 0));
    float step = q->scales ? *q->scales : 1e-30F / (least + 255);
    for (int64_t k = 0; !q->scales && k < depth; k++) {
        const float x = element(w, 0, row * depth + k) * (q->pre_scale ? q->pre_scale[k] : 1);
        step = fmaxf(step, x / (x > 0 ? least + 255 : fmaxf(least, -127)));
    }
    const int64_t channel = wq->granularity == QRT_PER_CHANNEL ? column : 0;
    const int64_t turned = qrt_node_int(w->node, "transposed", 0);
    const uint8_t *weights = w->node->inputs[1]->constant;
    int32_t sum = 0;
    for (int64_t k = 0; k < depth; k++) {
        const float x = element(w, 0, row * depth + k) * (q->pre_scale ? q->pre_scale[k] : 1);
        const uint8_t byte = weights[turned ? column * depth + k : k * width + column];
        sum += (int32_t)fminf(fmaxf(rintf(x / step), least), least + 255) *
               ((wq->type == QRT_U8 ? byte : (int8_t)byte) -
                (wq->zero_points ? wq->zero_points[channel] : 0));
    }
    return (float)sum * (step * wq->scales[channel]);
}

static void multiply(void *instance, size_t thread)
{
    const worker *w = instance;
    const qrt_operand *x = w->node->inputs[0], *y = w->node->outputs[0];
    const int64_t *extents = w->now->extents, depth = x->shape[x->rank - 1];
    const int64_t width = extents[y->dims[y->rank - 1]];
    for (int64_t i = (int64_t)thread; i < extents[y->count]; i += (int64_t)w->now->team->threads)
        ((float *)start_of(w, y))[i] = product(w, i / width, i % width, depth, width) +
                                       element(w, 2, i % width) + element(w, 3, i);
    w->now->team->barrier(w->now->team);
}

static qrt_status old_run(void *instance, const qrt_run *run, qrt_error *error)
{
    (void)error;
    worker *w = instance;
    w->now = run;
    for (size_t i = 0; i < w->graph->node_count; i++) {
        if (run->cancelled(run))
            return QRT_CANCELLED;
        w->node = w->graph->nodes[i];
        run->team->enter(run->team, multiply, w);
        if (run->profile)
            run->profile[i] = (qrt_timing){"old_linear", "int8", 0};
    }
    return QRT_OK;
}

static qrt_status old_alloc(void *device, size_t bytes, void **handle, qrt_error *error)
{
    (void)device;
    *handle = core->alloc(bytes);
    return unless(*handle, error);
}

static void old_free(void *device, void *handle)
{
    (void)device;
    core->free(handle);
}

static qrt_status old_wait(void *instance, qrt_error *error)
{
    (void)instance, (void)error;
    return QRT_OK;
}

static qrt_status old_upload(void *instance, qrt_memory to, const void *from, size_t bytes,
                             qrt_error *error)
{
    memcpy(at(to), from, bytes);
    return old_wait(instance, error);
}

static qrt_status old_download(void *instance, void *to, qrt_memory from, size_t bytes,
                               qrt_error *error)
{
    return old_upload(instance, (qrt_memory){to, 0}, at(from), bytes, error);
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *host)
{
    static const qrt_plugin table = {sizeof table, QRT_PLUGIN_ABI, "OLD",        old_open,
                                     old_forget,   old_claim,      old_compile,  old_bind,
                                     old_run,      old_forget,     old_release,  old_alloc,
                                     old_free,     old_upload,     old_download, old_wait};
    core = host;
    return host->abi == QRT_PLUGIN_ABI ? &table : NULL;
}
