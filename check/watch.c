/* This file uses malloc, which the allocation failures injected for the plugin do not affect. */
#include "check/watch.h"

#include "check/case.h"

#include <stdlib.h>

/* As floats the guards are NaNs, so an element that is read from them, or never written, shows. */
enum { GUARD_BYTES = 16384, GUARD_VALUE = 0xFF };

typedef struct watched_program {
    watch *watch;
    const qrt_plugin *plugin;
    const qrt_partition *partition;
    void *inner;
} watched_program;

typedef struct watched_instance {
    const watched_program *program;
    void *inner;
} watched_instance;

static void begin_call(const watch *w, plugin_call call)
{
    if (w->starved == call)
        memory_fail_nth(w->nth);
}

/* Whether an allocation has failed during the call. */
static bool end_call(watch *w, plugin_call call)
{
    if (w->starved != call || memory_fail_nth(0))
        return false;
    w->allocation_failed = true;
    if (call != CALL_RUN)
        w->starved = CALL_NONE;
    return true;
}

/* Offers `n` as a later release might: first with only its version raised, and then, if it is a
 * product with quantized weights, with weights of a type that plugin.h lacks. The version is far
 * ahead so that a plugin which is newer than this program cannot know it either. */
static bool claims_later_version(const device *d, const qrt_node *n)
{
    enum { LATER_VERSION = 1000, ONNX_INT4 = 22 };
    qrt_node later = *n;
    later.version = LATER_VERSION;
    if (!d->plugin->claim(d->handle, &later))
        return true;
    const qrt_operand *known = qrt_node_input(n, LINEAR_WEIGHT);
    if (n->input_count != LINEAR_INPUTS || !known || !known->quant)
        return false;
    qrt_operand weight = *known;
    qrt_quant quant = *known->quant;
    weight.type = quant.type = (qrt_type)ONNX_INT4;
    weight.quant = &quant;
    const qrt_operand *inputs[] = {n->inputs[LINEAR_X], &weight, n->inputs[LINEAR_BIAS],
                                   n->inputs[LINEAR_RESIDUAL]};
    later.inputs = inputs;
    return !d->plugin->claim(d->handle, &later);
}

static const char *watch_claim(void *device_handle, const qrt_node *n)
{
    watch *w = device_handle;
    if (claims_later_version(w->watched, n))
        error_set(&w->overclaim,
                  "claims a version of %s that no release defines; `claim` must decline a node "
                  "whose `version` is higher than the plugin knows",
                  n->op);
    const char *refusal = w->watched->plugin->claim(w->watched->handle, n);
    if (refusal && strcmp(n->name, SUBJECT) == 0)
        w->refusal = refusal;
    return refusal;
}

static qrt_status watch_compile(void *device_handle, const qrt_partition *partition, qrt_team *team,
                                void **program, qrt_error *error)
{
    watch *w = device_handle;
    for (size_t i = 0; i < partition->node_count; i++)
        if (strcmp(partition->nodes[i]->name, SUBJECT) == 0)
            w->subject_compiled = true;
    watched_program *p = malloc(sizeof *p);
    if (!p)
        return FAIL(error, QRT_NO_MEMORY, "out of memory");
    *p = (watched_program){w, w->watched->plugin, partition, NULL};
    begin_call(w, CALL_COMPILE);
    qrt_status status = p->plugin->compile(w->watched->handle, partition, team, &p->inner, error);
    end_call(w, CALL_COMPILE);
    if (status == QRT_OK)
        *program = p;
    else
        free(p);
    return status;
}

static qrt_status watch_bind(void *program, const int64_t *capacity, size_t threads,
                             void **instance, qrt_error *error)
{
    const watched_program *p = program;
    watched_instance *made = malloc(sizeof *made);
    if (!made)
        return FAIL(error, QRT_NO_MEMORY, "out of memory");
    made->program = p;
    begin_call(p->watch, CALL_BIND);
    qrt_status status = p->plugin->bind(p->inner, capacity, threads, &made->inner, error);
    end_call(p->watch, CALL_BIND);
    if (status == QRT_OK)
        *instance = made;
    else
        free(made);
    return status;
}

static void watch_release_program(void *program)
{
    watched_program *p = program;
    p->plugin->release_program(p->inner);
    free(p);
}

static void watch_release_instance(void *instance)
{
    watched_instance *i = instance;
    i->program->plugin->release_instance(i->inner);
    free(i);
}

/* One input or output: guards, then `bytes` at `start`, then guards. */
typedef struct guarded_copy {
    unsigned char *image, *original;
    size_t start, bytes, image_bytes;
    void *device_memory;
} guarded_copy;

typedef struct guarded_run {
    const watched_instance *instance;
    const watched_program *program;
    const qrt_run *request;
    size_t count; /* of inputs and outputs */
    guarded_copy *copies;
    qrt_memory *memory;
    qrt_error *error;
} guarded_run;

static qrt_status make_copy(const guarded_run *r, size_t index)
{
    const qrt_plugin *plugin = r->program->plugin;
    const qrt_buffer *buffer = r->program->partition->buffers[index];
    guarded_copy *copy = &r->copies[index];
    copy->start = GUARD_BYTES + buffer->element_bytes; /* as little aligned as is allowed */
    copy->bytes = (size_t)r->request->extents[buffer->count] * buffer->element_bytes;
    copy->image_bytes = copy->start + copy->bytes + GUARD_BYTES;
    copy->image = malloc(copy->image_bytes);
    if (!copy->image)
        return FAIL(r->error, QRT_NO_MEMORY, "out of memory");
    memset(copy->image, GUARD_VALUE, copy->image_bytes);
    qrt_memory original = r->request->memory[index];
    if (copy->bytes)
        copy->original = (unsigned char *)original.handle + original.offset;
    if (copy->bytes && index < r->program->partition->input_count)
        memcpy(copy->image + copy->start, copy->original, copy->bytes);
    r->memory[index] = (qrt_memory){copy->image, copy->start};
    if (!plugin->alloc)
        return QRT_OK;
    void *handle = NULL;
    TRY(plugin->alloc(r->program->watch->watched->handle, copy->image_bytes, &handle, r->error));
    r->memory[index].handle = copy->device_memory = handle;
    return plugin->upload(r->instance->inner, (qrt_memory){handle, 0}, copy->image,
                          copy->image_bytes, r->error);
}

/* Replaces core's `cancelled`, which works only on the qrt_run that core made, not on a copy. */
static bool never_cancelled(const qrt_run *run)
{
    (void)run;
    return false;
}

static qrt_status enqueue(const guarded_run *r)
{
    const qrt_plugin *plugin = r->program->plugin;
    for (size_t i = 0; i < r->count; i++)
        TRY(make_copy(r, i));
    qrt_run run = *r->request;
    run.memory = r->memory;
    run.cancelled = never_cancelled;
    if (run.profile)
        memset(run.profile, 0, r->program->partition->node_count * sizeof *run.profile);
    begin_call(r->program->watch, CALL_RUN);
    qrt_status status = plugin->run(r->instance->inner, &run, r->error);
    if (end_call(r->program->watch, CALL_RUN))
        return FAIL(r->error, QRT_DEVICE, "allocates memory in run");
    TRY(status);
    for (size_t i = 0; run.profile && i < r->program->partition->node_count; i++)
        if (!run.profile[i].kernel || !run.profile[i].precision)
            return FAIL(r->error, QRT_DEVICE, "leaves the profile of node %zu unfilled", i);
    for (size_t i = 0; plugin->alloc && i < r->count; i++)
        TRY(plugin->download(r->instance->inner, r->copies[i].image,
                             (qrt_memory){r->copies[i].device_memory, 0}, r->copies[i].image_bytes,
                             r->error));
    return QRT_OK;
}

static bool is_untouched(const unsigned char *guard, size_t bytes)
{
    return guard[0] == GUARD_VALUE && memcmp(guard, guard + 1, bytes - 1) == 0;
}

static bool is_cache(const qrt_partition *partition, size_t buffer)
{
    for (size_t i = 0; i < partition->node_count; i++) {
        const qrt_node *n = partition->nodes[i];
        if (strcmp(n->op, op_row_of(OP_CACHED_ATTENTION)->name) == 0 &&
            (size_t)n->inputs[CACHED_CACHE]->buffer == buffer)
            return true;
    }
    return false;
}

static qrt_status inspect_copy(const guarded_run *r, size_t index)
{
    const guarded_copy *copy = &r->copies[index];
    const unsigned char *content = copy->image + copy->start;
    bool is_input = index < r->program->partition->input_count;
    const char *role = is_input ? "input" : "output";
    if (!is_untouched(copy->image, copy->start))
        return FAIL(r->error, QRT_DEVICE, "writes before the start of an %s, buffer %zu", role,
                    index);
    if (!is_untouched(content + copy->bytes, GUARD_BYTES))
        return FAIL(r->error, QRT_DEVICE, "writes past the end of an %s, buffer %zu", role, index);
    bool is_written = !is_input || is_cache(r->program->partition, index);
    if (copy->bytes && !is_written && memcmp(content, copy->original, copy->bytes) != 0)
        return FAIL(r->error, QRT_DEVICE, "changes an input, buffer %zu", index);
    if (copy->bytes && is_written)
        memcpy(copy->original, content, copy->bytes);
    return QRT_OK;
}

static qrt_status run_guarded(const guarded_run *r)
{
    const device *d = r->program->watch->watched;
    qrt_status status = device_wait(d, r->instance->inner, enqueue(r), r->error);
    for (size_t i = 0; i < r->count; i++) {
        if (status == QRT_OK)
            status = inspect_copy(r, i);
        device_free(d, r->copies[i].device_memory);
        free(r->copies[i].image);
    }
    return status;
}

static qrt_status watch_run(void *instance, const qrt_run *request, qrt_error *error)
{
    const watched_instance *i = instance;
    size_t count = i->program->partition->input_count + i->program->partition->output_count;
    guarded_run r = {.instance = i,
                     .program = i->program,
                     .request = request,
                     .count = count,
                     .copies = calloc(count, sizeof *r.copies),
                     .memory = calloc(count, sizeof *r.memory),
                     .error = error};
    qrt_status status =
        r.copies && r.memory ? run_guarded(&r) : FAIL(error, QRT_NO_MEMORY, "out of memory");
    free(r.copies);
    free(r.memory);
    return status;
}

watch *watch_create(arena *a, const device *watched)
{
    /* Core sees an open device that uses the host's memory, whatever the watched device does. */
    static const qrt_plugin table = {.size = sizeof table,
                                     .abi = QRT_PLUGIN_ABI,
                                     .name = "WATCH",
                                     .claim = watch_claim,
                                     .compile = watch_compile,
                                     .bind = watch_bind,
                                     .run = watch_run,
                                     .release_program = watch_release_program,
                                     .release_instance = watch_release_instance};
    watch *w = ARENA_NEW(a, watch, 1);
    w->watched = watched;
    w->device = *watched;
    w->device.plugin = &table;
    w->device.handle = w;
    return w;
}
