#include "core/runtime/engine.h"

#include "core/base/pool.h"

#include <strings.h>

#define SLOW_SHARE 0.1
enum { SLOW_NANOSECONDS = 1000000 }; /* a shorter loss may be just a cold start */

candidate *engine_add_candidate(engine *e, const char *name)
{
    size_t count = e->candidate_count;
    for (size_t i = 0; i < count; i++)
        if (strcasecmp(e->candidates[i].name, name) == 0)
            return &e->candidates[i];
    if (count == MAX_CANDIDATES)
        return NULL;
    candidate *c = &e->candidates[count];
    c->name = name;
    pthread_mutex_init(&c->lock, NULL);
    e->candidate_count = count + 1;
    return c;
}

static void release_residents(void *resource)
{
    const lane *l = resource;
    for (size_t i = 0; i < l->resident_count; i++)
        resident_release(&l->residents[i]);
}

static void fill_lane(const engine *e, const candidate *c, lane *l)
{
    l->residents = ARENA_NEW(c->compiled, resident, e->graphs.resident_count);
    l->resident_count = e->graphs.resident_count;
    arena_defer(c->compiled, release_residents, l);
    for (size_t i = 0; i < e->graphs.count; i++)
        l->executors[i] = executor_create(c->compiled, c->plans[i], l->residents);
}

typedef struct compiling {
    const engine *engine;
    candidate *candidate;
    qrt_team *team;
} compiling;

static qrt_status open_and_compile(void *context, qrt_error *error)
{
    const compiling *call = context;
    const engine *e = call->engine;
    candidate *c = call->candidate;
    if (!c->device) {
        const device *opened = e->sole_device;
        c->arena = c->arena ? c->arena : arena_create(NULL);
        if (!opened)
            TRY(device_open(c->arena, c->name, &opened, error));
        c->device = opened;
    }
    c->compiled = arena_create(c->arena);
    for (size_t i = 0; i < e->graphs.count; i++)
        TRY(execution_plan_compile(c->compiled, e->graphs.items[i], c->device, !e->sole_device,
                                   call->team, &c->plans[i], error));
    c->lanes = ARENA_NEW(c->compiled, lane, e->streams->count);
    for (size_t i = 0; i < e->streams->count; i++)
        fill_lane(e, c, &c->lanes[i]);
    return QRT_OK;
}

static void drop_compiled(candidate *c)
{
    arena_destroy(c->compiled);
    c->compiled = NULL;
}

qrt_status candidate_compile(const engine *e, candidate *c, qrt_team *team, qrt_error *error)
{
    pthread_mutex_lock(&c->lock);
    qrt_status status =
        c->compiled ? QRT_OK : guarded(open_and_compile, &(compiling){e, c, team}, error);
    if (status != QRT_OK) {
        drop_compiled(c);
        c->failed = true;
    }
    pthread_mutex_unlock(&c->lock);
    return status;
}

void candidate_unload(candidate *c)
{
    pthread_mutex_lock(&c->lock);
    drop_compiled(c);
    pthread_mutex_unlock(&c->lock);
}

/* Returns the first candidate that compiles, or NULL with the last failure in `error`. `tried`,
 * unless NULL, marks by index the candidates that have failed to run the current request. */
static candidate *first_working(engine *e, const bool *tried, qrt_team *team, qrt_status *status,
                                qrt_error *error)
{
    bool any_exists = tried != NULL;
    for (size_t i = 0; i < e->candidate_count; i++) {
        candidate *c = &e->candidates[i];
        if ((tried && tried[i]) || c->failed || (c->spare && !any_exists))
            continue;
        *status = candidate_compile(e, c, team, error);
        if (*status == QRT_OK)
            return c;
        any_exists = any_exists || *status != QRT_NOT_FOUND;
        if (tried || i + 1 < e->candidate_count)
            (*status == QRT_NOT_FOUND ? log_info : log_warning)("AUTO: %s", error->message);
    }
    return NULL;
}

static qrt_status add_listed(arena *a, engine *e, const char *list, qrt_error *error)
{
    for (char *rest = arena_printf(a, "%s", list); rest;) {
        char *name = strsep(&rest, ",");
        name += strspn(name, " ");
        for (size_t end = strlen(name); end && name[end - 1] == ' '; end--)
            name[end - 1] = '\0';
        TRY(device_name_check(a, name, error));
        if (!engine_add_candidate(e, name) || e->candidate_count == MAX_CANDIDATES)
            return FAIL(error, QRT_INVALID, "AUTO takes at most %d candidates", MAX_CANDIDATES - 1);
    }
    size_t named = e->candidate_count;
    candidate *cpu = engine_add_candidate(e, "CPU");
    cpu->spare = e->candidate_count > named;
    return QRT_OK;
}

static qrt_status add_candidates(arena *a, engine *e, const char *choice, qrt_error *error)
{
    static const char prefix[] = "AUTO:";
    e->open_ended = strcasecmp(choice, "AUTO") == 0;
    e->automatic = e->open_ended || strncasecmp(choice, prefix, strlen(prefix)) == 0;
    if (e->automatic && !e->open_ended)
        return add_listed(a, e, choice + strlen(prefix), error);
    engine_add_candidate(e, e->open_ended ? "CPU" : arena_printf(a, "%s", choice));
    return QRT_OK;
}

static void release_candidates(void *resource)
{
    engine *e = resource;
    for (size_t i = 0; i < e->candidate_count; i++)
        arena_destroy(e->candidates[i].arena);
}

static qrt_status start(engine *e, bool prefer_cpu, qrt_team *team, qrt_error *error)
{
    qrt_error why = {""};
    qrt_status status = QRT_OK;
    candidate *chosen = NULL;
    candidate *cpu = e->automatic ? engine_add_candidate(e, "CPU") : NULL;
    if (cpu && !cpu->spare && prefer_cpu) {
        status = candidate_compile(e, cpu, team, &why);
        chosen = status == QRT_OK ? cpu : NULL;
        if (!chosen && e->candidate_count > 1)
            log_warning("AUTO: %s", why.message);
    }
    chosen = chosen ? chosen : first_working(e, NULL, team, &status, &why);
    if (!chosen)
        return FAIL(error, status, "%s", why.message);
    e->current = chosen;
    if (e->automatic)
        log_info("AUTO: starting on %s (%s), %s", chosen->device->name,
                 chosen->device->info.full_name,
                 chosen == cpu && prefer_cpu ? "which can answer at once"
                                             : "the first candidate that works");
    return QRT_OK;
}

static qrt_status set_up(arena *a, engine *e, const session_options *options, qrt_error *error)
{
    e->sole_device = options->sole_device;
    e->quiet = options->quiet;
    arena_defer(a, release_candidates, e);
    const char *choice = options->device ? options->device : "AUTO";
    return add_candidates(a, e, e->sole_device ? e->sole_device->name : choice, error);
}

qrt_status engine_create_on(arena *a, stream_set *streams, const engine_graphs *graphs,
                            const session_options *options, engine **created, qrt_error *error)
{
    engine *e = *created = ARENA_NEW(a, engine, 1);
    e->graphs = *graphs;
    e->streams = streams;
    e->borrows_streams = true;
    TRY(set_up(a, e, options, error));
    stream *s = stream_acquire(streams); /* nothing unwinds while it is held */
    qrt_status status = pool_start(s->team, error);
    if (status == QRT_OK)
        status = start(e, !options->one_device, s->team, error);
    stream_release(streams, s);
    return status;
}

qrt_status engine_create(arena *a, const engine_graphs *graphs, const session_options *options,
                         engine **created, qrt_error *error)
{
    engine *e = *created = ARENA_NEW(a, engine, 1);
    e->graphs = *graphs;
    TRY(streams_create(a, options, &e->streams, error));
    TRY(set_up(a, e, options, error));

    /* Packing weights is worth every thread, however they are later split among streams. */
    arena *briefly = arena_create(a);
    qrt_team *team = e->streams->streams[0].team;
    if (e->streams->count > 1)
        TRY(pool_create(briefly, e->streams->threads, NULL, &team, error));
    TRY(start(e, !options->one_device, team, error));
    arena_destroy(briefly);
    return QRT_OK;
}

static void warn_of_slow_ops(engine *e, const execution_plan *p, const run_state *run)
{
    if (e->sole_device || e->quiet || !*p->slow_ops ||
        run->slow_seconds <= SLOW_SHARE * run->seconds)
        return;
    uint_fast64_t lost = (uint_fast64_t)(run->slow_seconds * 1e9);
    uint_fast64_t before = atomic_fetch_add(&e->slow_nanoseconds, lost);
    if (before >= SLOW_NANOSECONDS || before + lost < SLOW_NANOSECONDS)
        return;
    log_warning(
        "%.0f%% of a run went to the slow reference kernels, for%s which the device %s lacks",
        100 * run->slow_seconds / run->seconds, p->slow_ops, p->device->name);
}

static candidate *fail_over(engine *e, const candidate *broken, bool *tried, const stream *s,
                            const qrt_error *cause)
{
    tried[broken - e->candidates] = true;
    qrt_error why;
    qrt_status status = QRT_OK;
    candidate *next = first_working(e, tried, s->team, &status, &why);
    if (!next)
        return NULL;
    lane *l = &broken->lanes[s->index];
    for (size_t i = 0; i < e->graphs.count; i++)
        executor_unbind(l->executors[i]);
    release_residents(l);
    log_warning("AUTO: %s failed, so %s takes over: %s", broken->device->name, next->device->name,
                cause->message);
    return next;
}

/* Marks the tried devices as failed. This waits until another device has run the same request,
 * since the fault might have been the request's. The CPU is never marked: it is the last resort. */
static void hand_over(engine *e, const bool *tried, candidate *from, candidate *to)
{
    for (size_t i = 0; i < e->candidate_count; i++)
        if (tried[i] && strcasecmp(e->candidates[i].name, "CPU") != 0)
            e->candidates[i].failed = true;
    atomic_compare_exchange_strong(&e->current, &from, to);
}

qrt_status lease_run(stream_lease *lease, size_t graph_index, run_state *run, run_mode mode,
                     qrt_error *error)
{
    executor *runner = lease->candidate->lanes[lease->stream->index].executors[graph_index];
    TRY(executor_run(runner, run, mode, lease->stream->team, &lease->device_failed, error));
    if (mode == COMPUTE)
        warn_of_slow_ops(lease->engine, lease->candidate->plans[graph_index], run);
    return QRT_OK;
}

typedef struct performance {
    lease_work work;
    void *context;
    stream_lease lease;
} performance;

static qrt_status perform(void *context, qrt_error *error)
{
    performance *p = context;
    TRY(pool_start(p->lease.stream->team, error));
    const lane *l = &p->lease.candidate->lanes[p->lease.stream->index];
    for (size_t i = 0; i < l->resident_count; i++)
        resident_forget(&l->residents[i]);
    return p->work(p->context, &p->lease, error);
}

qrt_status engine_perform(engine *e, lease_work work, void *context, qrt_error *error)
{
    stream *s = stream_acquire(e->streams);
    bool tried[MAX_CANDIDATES] = {0};
    qrt_status status = QRT_OK;
    qrt_error why;
    candidate *first = e->current;
    for (candidate *c = first; c;) {
        performance p = {work, context, {.engine = e, .candidate = c, .stream = s}};
        status = guarded(perform, &p, &why);
        if (status == QRT_OK && c != first)
            hand_over(e, tried, first, c);
        c = p.lease.device_failed && e->automatic ? fail_over(e, c, tried, s, &why) : NULL;
    }
    stream_release(e->streams, s);
    return status == QRT_OK ? QRT_OK : FAIL(error, status, "%s", why.message);
}

static qrt_status run_once(void *run, stream_lease *lease, qrt_error *error)
{
    return lease_run(lease, 0, run, COMPUTE, error);
}

qrt_status engine_run(engine *e, run_state *run, qrt_error *error)
{
    return engine_perform(e, run_once, run, error);
}

static void abandon_lane(const engine *e, const lane *l)
{
    for (size_t i = 0; i < e->graphs.count; i++)
        executor_abandon(l->executors[i]);
    for (size_t i = 0; i < l->resident_count; i++)
        l->residents[i] = (resident){0};
}

void engine_after_fork(engine *e)
{
    const candidate *current = e->current;
    for (size_t i = 0; i < e->streams->count; i++)
        if (stream_was_held(e->streams, i))
            abandon_lane(e, &current->lanes[i]);
    if (!e->borrows_streams)
        streams_after_fork(e->streams);
    for (candidate *c = e->candidates; c < e->candidates + e->candidate_count; c++) {
        pthread_mutex_init(&c->lock, NULL);
        if (c == current)
            continue;
        c->arena = c->compiled = NULL;
        c->device = NULL;
    }
}
