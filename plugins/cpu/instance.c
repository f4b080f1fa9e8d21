/* An instance: the memory for a program's slots, and the loop that each thread runs. */
#include "kernels/windows.h"
#include "program.h"

/* Up to this size, sharing a step among the threads takes longer than running it. */
enum { SMALL_STEP_ELEMENTS = 4096 };

typedef struct instance {
    const program *program;
    void **addresses;
    _Atomic uint64_t *counts; /* storage for progress.counts */
    char *memory;             /* the slots, then each thread's scratch */
    size_t slot_bytes, scratch_bytes;
} instance;

typedef struct execution {
    const instance *instance;
    const qrt_run *run;
    progress progress;
    atomic_bool failed; /* the thread that sets it fills in the next two */
    const char *problem;
    size_t failed_node;
} execution;

/* Padded so that no two threads' rows of counts share a cache line. */
static size_t progress_row_length(const program *p)
{
    return round_up(p->step_count, CACHE_LINE / sizeof(uint64_t));
}

static size_t progress_bytes(const program *p, size_t threads)
{
    return (threads + 1) * progress_row_length(p) * sizeof(uint64_t);
}

static bool is_planned(const program *p, slot_id id)
{
    const size_t supplied = p->partition->input_count + p->partition->output_count;
    return id >= slot_of_buffer(supplied) && p->slots[id].used && !p->slots[id].constant;
}

static size_t scratch_bytes(const program *p, const int64_t *capacity)
{
    size_t bytes = 0;
    for (const step *s = p->steps; s < p->steps + p->step_count; s++)
        if (s->scratch_bytes)
            bytes = larger(bytes, s->scratch_bytes(s, p->device->isa.kernels, capacity));
    return round_up(bytes, CACHE_LINE);
}

/* Plans and allocates the slots and the scratch. `blocks` has room for one entry per slot. */
static bool place_slots(instance *in, const int64_t *capacity, size_t threads, qrt_block *blocks)
{
    const program *p = in->program;
    size_t count = 0;
    for (slot_id id = 0; id < p->slot_count; id++) {
        const slot *s = &p->slots[id];
        if (is_planned(p, id))
            blocks[count++] = (qrt_block){
                .bytes = (size_t)capacity[s->count] / s->unit * s->unit_bytes + QUANTIZED_SLACK,
                .first = s->first_step,
                .last = s->last_step};
    }
    if (p->device->host->plan(blocks, count, CACHE_LINE, &in->slot_bytes) != QRT_OK)
        return false;
    in->slot_bytes = round_up(in->slot_bytes + 1, CACHE_LINE);
    in->scratch_bytes = scratch_bytes(p, capacity);
    in->memory = p->device->host->alloc(in->slot_bytes + threads * in->scratch_bytes);
    if (!in->memory)
        return false;
    for (slot_id id = 0; id < p->slot_count; id++)
        in->addresses[id] =
            is_planned(p, id) ? in->memory + (blocks++)->offset : (void *)p->slots[id].constant;
    return true;
}

qrt_status instance_bind(void *compiled, const int64_t *capacity, size_t threads, void **bound,
                         qrt_error *error)
{
    const program *p = compiled;
    const qrt_host *host = p->device->host;
    instance *in = host->alloc(sizeof *in);
    qrt_block *blocks = host->alloc(p->slot_count * sizeof *blocks);
    if (in)
        *in = (instance){.program = p,
                         .addresses = host->alloc(p->slot_count * sizeof *in->addresses),
                         .counts = host->alloc(progress_bytes(p, threads))};
    const bool placed =
        in && blocks && in->addresses && in->counts && place_slots(in, capacity, threads, blocks);
    host->free(blocks);
    if (!placed) {
        if (in)
            instance_release(in);
        return report(error, QRT_NO_MEMORY, "out of memory for the CPU's intermediate tensors");
    }
    *bound = in;
    return QRT_OK;
}

void instance_release(void *bound)
{
    instance *in = bound;
    const qrt_host *host = in->program->device->host;
    host->free(in->memory);
    host->free(in->counts);
    host->free(in->addresses);
    host->free(in);
}

static void name_kernels(const program *p, qrt_timing *profile)
{
    for (const step *s = p->steps; s < p->steps + p->step_count; s++)
        for (size_t i = 0; i < s->node_count; i++)
            profile[s->first_node + i] = (qrt_timing){s->kernel, s->precision, 0};
}

/* The end of the series of small steps that starts at `first`, which may be empty. */
static size_t end_of_small_steps(const program *p, const int64_t *extents, size_t first)
{
    while (first < p->step_count && p->steps[first].sized_by &&
           extents[p->steps[first].sized_by->count] <= SMALL_STEP_ELEMENTS)
        first++;
    return first;
}

static void run_step(execution *e, worker *w, size_t index)
{
    const step *s = &e->instance->program->steps[index];
    worker_begin_step(w, index);
    s->run(s, w);
    if (w->problem && !atomic_exchange(&e->failed, true)) {
        e->problem = w->problem;
        e->failed_node = s->first_node;
    }
    if (w->problem)
        e->progress.stopped = true;
}

/* Charges the time since `*start` to a step. Only thread 0 keeps time. */
static void charge_step(const execution *e, const worker *w, size_t index, double *start)
{
    if (w->thread != 0 || !e->run->profile)
        return;
    const double end = seconds_now();
    e->run->profile[e->instance->program->steps[index].first_node].seconds += end - *start;
    *start = end;
}

/* Thread 0 runs a series of small steps as one item, so the threads meet only once. */
static void run_small_steps(execution *e, worker *w, size_t first, size_t end, double *start)
{
    worker_begin_step(w, first);
    w->sharers = 1;
    for (size_t item; take_item(w, 1, &item);) {
        worker alone = *w;
        alone.alone = true;
        alone.threads = 1;
        for (size_t i = first; i < end && !alone.problem; i++) {
            run_step(e, &alone, i);
            charge_step(e, w, i, start);
        }
    }
}

static void work(void *context, size_t thread)
{
    execution *e = context;
    const instance *in = e->instance;
    const program *p = in->program;
    const qrt_run *run = e->run;
    worker w = {.thread = thread,
                .threads = run->team->threads,
                .kernels = p->device->isa.kernels,
                .extents = run->extents,
                .addresses = in->addresses,
                .scratch = in->memory + in->slot_bytes + thread * in->scratch_bytes,
                .progress = &e->progress};
    double start = thread == 0 && run->profile ? seconds_now() : 0;
    for (size_t i = 0, end; i < p->step_count; i = end) {
        end = end_of_small_steps(p, run->extents, i);
        if (end > i)
            run_small_steps(e, &w, i, end, &start);
        else
            run_step(e, &w, end++);
        if (run->cancelled && run->cancelled(run))
            e->progress.stopped = true;
        if (!worker_await_step(&w))
            return;
        charge_step(e, &w, end - 1, &start);
    }
}

qrt_status instance_run(void *bound, const qrt_run *run, qrt_error *error)
{
    const instance *in = bound;
    const program *p = in->program;
    for (size_t i = 0; i < p->partition->input_count + p->partition->output_count; i++) {
        const qrt_memory *m = &run->memory[i];
        in->addresses[slot_of_buffer(i)] = m->handle ? (char *)m->handle + m->offset : NULL;
    }
    memset((void *)in->counts, 0, progress_bytes(p, run->team->threads));
    if (run->profile)
        name_kernels(p, run->profile);

    execution e = {.instance = in,
                   .run = run,
                   .progress = {.counts = in->counts, .row_length = progress_row_length(p)}};
    if (end_of_small_steps(p, run->extents, 0) == p->step_count)
        work(&e, 0);
    else
        run->team->enter(run->team, work, &e);
    if (e.problem)
        return report(error, QRT_INVALID, "%s: %s", p->partition->nodes[e.failed_node]->name,
                      e.problem);
    if (e.progress.stopped)
        return report(error, QRT_CANCELLED, "the run was cancelled");
    return QRT_OK;
}
