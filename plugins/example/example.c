/* A whole qrt device: it runs INT8 Linear nodes in plain C, and leaves the rest to other devices.
 * docs/plugins.md walks through it. */
#include <qrt/plugin.h>

#include <math.h>
#include <stdio.h>

enum { X, WEIGHT, BIAS, RESIDUAL }; /* Linear's inputs */

static const qrt_host *host;

/* A program is just its partition. An instance adds the memory that one run needs. */
typedef struct instance {
    const qrt_partition *partition;
    const qrt_run *run;     /* the one in progress */
    size_t depth;           /* of the longest input row */
    int32_t *rows;          /* one quantized row for each thread */
    unsigned char *scratch; /* for the tensors between the partition's nodes */
    qrt_block blocks[];     /* their places, by buffer index */
} instance;

static qrt_status fail(qrt_error *error, qrt_status status, const char *message)
{
    snprintf(error->message, sizeof error->message, "%s", message);
    return status;
}

/* ---- The device ---- */

static qrt_status open_device(size_t index, const char *const *options, qrt_device_info *info,
                              void **device, qrt_error *error)
{
    (void)options;
    if (index > 0)
        return fail(error, QRT_NOT_FOUND, "there is one example device");
    info->kind = QRT_KIND_CPU;
    info->full_name = "Example INT8 device";
    info->isa = "plain C";
    info->precisions = "int8";
    info->fingerprint = "example 1";
    info->only_when_named = true; /* it is too slow to be worth AUTO's time */
    *device = NULL;
    return QRT_OK;
}

static void release_nothing(void *object)
{
    (void)object;
}

static bool activation_is(const qrt_node *node, const char *name)
{
    return strcmp(qrt_node_text(node, "activation", "none"), name) == 0;
}

static const char *claim(void *device, const qrt_node *node)
{
    (void)device;
    if (strcmp(node->op, "Linear") != 0)
        return "only Linear is implemented";
    if (node->version > 1) /* a later version may have weights of another type, for instance */
        return "only version 1 of Linear is implemented";
    if (!node->inputs[X]->quant || !node->inputs[WEIGHT]->quant)
        return "only INT8 is implemented";
    if (node->inputs[X]->quant->granularity > QRT_PER_ROW)
        return "only fixed scales and those of rows are implemented";
    if (!activation_is(node, "none") && !activation_is(node, "relu") &&
        !activation_is(node, "gelu"))
        return "only relu and gelu are implemented";
    return NULL;
}

/* A faster device would pack the weights here, once for all instances. */
static qrt_status compile(void *device, const qrt_partition *partition, qrt_team *team,
                          void **program, qrt_error *error)
{
    (void)device, (void)team, (void)error;
    *program = (void *)partition;
    return QRT_OK;
}

/* ---- Instances ---- */

static size_t last_extent(const qrt_operand *operand)
{
    return (size_t)operand->shape[operand->rank - 1];
}

static void release_instance(void *object)
{
    instance *self = object;
    host->free(self->rows);
    host->free(self->scratch);
    host->free(self);
}

static qrt_status bind(void *program, const int64_t *capacity, size_t threads, void **made,
                       qrt_error *error)
{
    const qrt_partition *p = program;
    instance *self = host->alloc(sizeof *self + p->buffer_count * sizeof(qrt_block));
    if (!self)
        return fail(error, QRT_NO_MEMORY, "out of memory");
    *self = (instance){.partition = p};
    for (size_t i = 0; i < p->node_count; i++)
        if (last_extent(p->nodes[i]->inputs[X]) > self->depth)
            self->depth = last_extent(p->nodes[i]->inputs[X]);
    size_t given = p->input_count + p->output_count, bytes = 0;
    for (size_t i = given; i < p->buffer_count; i++) {
        const qrt_buffer *b = p->buffers[i];
        self->blocks[i] = (qrt_block){.bytes = (size_t)capacity[b->count] * b->element_bytes,
                                      .first = b->first_node,
                                      .last = b->last_node};
    }
    if (host->plan(self->blocks + given, p->buffer_count - given, sizeof(float), &bytes) !=
            QRT_OK ||
        !(self->scratch = host->alloc(bytes)) ||
        !(self->rows = host->alloc(threads * self->depth * sizeof *self->rows))) {
        release_instance(self);
        return fail(error, QRT_NO_MEMORY, "out of memory");
    }
    *made = self;
    return QRT_OK;
}

/* ---- Running ---- */

static unsigned char *bytes_of(const instance *self, const qrt_operand *operand)
{
    if (operand->constant)
        return (unsigned char *)operand->constant;
    size_t buffer = (size_t)operand->buffer;
    if (buffer >= self->partition->input_count + self->partition->output_count)
        return self->scratch + self->blocks[buffer].offset;
    return (unsigned char *)self->run->memory[buffer].handle + self->run->memory[buffer].offset;
}

/* Any operand may be a constant, and so unaligned. An absent one reads as zeros. */
static float float_at(const instance *self, const qrt_operand *operand, size_t index)
{
    float number = 0;
    if (operand)
        memcpy(&number, bytes_of(self, operand) + index * sizeof number, sizeof number);
    return number;
}

static float pre_scaled(const instance *self, const qrt_operand *x, size_t row, size_t k)
{
    float number = float_at(self, x, row * last_extent(x) + k);
    return x->quant->pre_scale ? number * x->quant->pre_scale[k] : number;
}

/* Quantizes one row into `integers`, with the zero point subtracted, and returns the row's
 * scale. */
static float quantize_row(const instance *self, const qrt_operand *x, size_t row, int32_t *integers)
{
    const qrt_quant *q = x->quant;
    int32_t low = (q->type == QRT_I8 ? INT8_MIN : 0) - (q->zero_points ? q->zero_points[0] : 0);
    float above = (float)(low + UINT8_MAX), below = fminf((float)-low, INT8_MAX);
    float scale = q->granularity == QRT_PER_ROW ? 1e-30F / above : q->scales[0];
    for (size_t k = 0; q->granularity == QRT_PER_ROW && k < last_extent(x); k++) {
        float number = pre_scaled(self, x, row, k);
        scale = fmaxf(scale, fmaxf(number / above, -number / below));
    }
    for (size_t k = 0; k < last_extent(x); k++) {
        float rounded = nearbyintf(pre_scaled(self, x, row, k) / scale); /* ties go to even */
        integers[k] = (int32_t)fminf(fmaxf(rounded, (float)low), (float)(low + UINT8_MAX));
    }
    return scale;
}

static void linear_row(const instance *self, const qrt_node *node, size_t row, int32_t *integers)
{
    const qrt_operand *weight = node->inputs[WEIGHT];
    const qrt_quant *q = weight->quant;
    size_t depth = last_extent(node->inputs[X]), width = last_extent(node->outputs[0]);
    bool transposed = qrt_node_int(node, "transposed", 0);
    bool relu = activation_is(node, "relu"), gelu = activation_is(node, "gelu");
    float scale = quantize_row(self, node->inputs[X], row, integers);
    float *result = (float *)bytes_of(self, node->outputs[0]) + row * width;
    for (size_t n = 0; n < width; n++) {
        size_t channel = q->granularity == QRT_PER_CHANNEL ? n : 0;
        int32_t zero_point = q->zero_points ? q->zero_points[channel] : 0, sum = 0;
        for (size_t k = 0; k < depth; k++) {
            uint8_t stored = bytes_of(self, weight)[transposed ? n * depth + k : k * width + n];
            sum += integers[k] * ((q->type == QRT_I8 ? (int8_t)stored : stored) - zero_point);
        }
        float y = (float)sum * (scale * q->scales[channel]);
        y += float_at(self, qrt_node_input(node, BIAS), n);
        if (relu)
            y = fmaxf(y, 0);
        if (gelu)
            y *= (1 + erff(y / sqrtf(2))) / 2;
        result[n] = y + float_at(self, qrt_node_input(node, RESIDUAL), row * width + n);
    }
}

/* Threads take whole rows, so that a row's result cannot depend on how many there are. */
static void work(void *context, size_t thread)
{
    const instance *self = context;
    qrt_team *team = self->run->team;
    for (size_t i = 0; i < self->partition->node_count; i++) {
        const qrt_node *node = self->partition->nodes[i];
        size_t count = (size_t)self->run->extents[node->outputs[0]->count];
        for (size_t row = thread; row * last_extent(node->outputs[0]) < count; row += team->threads)
            linear_row(self, node, row, self->rows + thread * self->depth);
        team->barrier(team);
    }
}

static qrt_status run(void *object, const qrt_run *request, qrt_error *error)
{
    (void)error;
    instance *self = object;
    self->run = request;
    request->team->enter(request->team, work, self);
    for (size_t i = 0; request->profile && i < self->partition->node_count; i++)
        request->profile[i] = (qrt_timing){.kernel = "example_linear", .precision = "int8"};
    return QRT_OK;
}

const qrt_plugin *qrt_plugin_entry(const qrt_host *given)
{
    static const qrt_plugin plugin = {
        .size = sizeof plugin,
        .abi = QRT_PLUGIN_ABI,
        .name = "EXAMPLE",
        .open = open_device,
        .close = release_nothing,
        .claim = claim,
        .compile = compile,
        .bind = bind,
        .run = run,
        .release_program = release_nothing,
        .release_instance = release_instance,
    };
    host = given;
    return &plugin;
}
