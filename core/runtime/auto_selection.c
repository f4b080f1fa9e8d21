#include "core/runtime/auto_selection.h"

#include "core/base/file.h"
#include "core/base/pool.h"
#include "core/base/system.h"
#include "core/base/thread.h"
#include "core/runtime/devices/cache.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SECONDS_BEFORE_SEARCH 1.0
#define SECONDS_OF_TIMING 0.1
#define TIE 1.03     /* a later candidate must be faster by this much */
#define HOPELESS 4.0 /* slower by this much even for sharing the cores with the requests */
enum { MIN_ROUNDS = 2, MAX_ROUNDS = 50, LINE_BYTES = 4096, SECONDS_IN_DAY = 24 * 60 * 60 };

struct auto_selection {
    engine *engine;
    atomic_uint_fast64_t nanoseconds;
    atomic_bool begun, stopping;

    /* From here on, set by the thread that begins the search and then used by the search alone. */
    arena *arena;
    run_state **jobs; /* one for each stream */
    double request_seconds;
    pthread_t thread;
    qrt_team *own_team, *drivers; /* a stream's worth of threads; one thread for each stream */
    bool has_thread;
    bool inconclusive; /* a device failed, and may not next time */
};

/* ---- Leaving while a search runs ---- */

static pthread_mutex_t searches_lock = PTHREAD_MUTEX_INITIALIZER;
static pthread_cond_t searches_changed = PTHREAD_COND_INITIALIZER;
static size_t searches;
static atomic_bool exiting;
static bool is_forked;

static void count_search(int change)
{
    pthread_mutex_lock(&searches_lock);
    searches += (size_t)change;
    pthread_cond_broadcast(&searches_changed);
    pthread_mutex_unlock(&searches_lock);
}

bool sessions_are_searching(void)
{
    pthread_mutex_lock(&searches_lock);
    bool searching = searches > 0;
    pthread_mutex_unlock(&searches_lock);
    return searching;
}

/* A compiler whose static objects are destroyed under it crashes. Exit handlers run latest first,
 * so this one is registered again after each driver has registered its own. */
static void await_searches(void)
{
    exiting = true;
    pthread_mutex_lock(&searches_lock);
    while (searches)
        pthread_cond_wait(&searches_changed, &searches_lock);
    pthread_mutex_unlock(&searches_lock);
}

/* glibc's registration of a thread-local object's destructor; `module` is any address in ours. */
extern int at_thread_exit(void (*handler)(void *object), void *object,
                          void *module) __asm__("__cxa_thread_atexit_impl") __attribute__((weak));

static void await_searches_for_thread(void *unused)
{
    (void)unused;
    await_searches();
}

/* A compiler also registers handlers in the middle of a build. exit runs its own thread's
 * destructors before any handler, so on the main thread the wait can come first for certain. */
__attribute__((constructor)) static void await_searches_when_main_ends(void)
{
    if (at_thread_exit && gettid() == getpid())
        at_thread_exit(await_searches_for_thread, NULL, &searches);
}

/* A forked child has none of the threads, so its exit has nothing to wait for. */
static void forget_searches(void)
{
    pthread_mutex_init(&searches_lock, NULL);
    pthread_cond_init(&searches_changed, NULL);
    searches = 0;
    is_forked = true;
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, forget_searches);
}

static bool must_stop(const auto_selection *x)
{
    return x->stopping || exiting;
}

/* ---- Remembering ---- */

/* What is being asked: this model, on inputs of about this size, among these candidates. */
static const char *question(const auto_selection *x)
{
    const engine *e = x->engine;
    int64_t elements = 1;
    for (size_t i = 0; i < e->graphs.items[0]->graph->inputs.count; i++)
        elements += tensor_count(&x->jobs[0]->inputs[i]);
    const char *text = arena_printf(x->arena, "AUTO " QRT_VERSION " %016" PRIx64 " %d %zu %zu %d",
                                    e->graphs.items[0]->fingerprint, ilogb((double)elements) / 2,
                                    e->streams->threads, e->streams->count, e->open_ended);
    for (size_t i = 0; i < e->candidate_count; i++)
        text = arena_printf(x->arena, "%s %s", text, e->candidates[i].name);
    return text;
}

/* A verdict holds until the plugins change or the machine restarts, as it does for new hardware.
 * A new driver cannot be seen without loading it, so no verdict outlasts the day. */
static qrt_status circumstances(const auto_selection *x, const char **text, qrt_error *error)
{
    const char *plugins = NULL;
    TRY(plugins_signature(x->arena, &plugins, error));
    char *boot = "";
    size_t size = 0;
    file_read_text(x->arena, "/proc/sys/kernel/random/boot_id", LINE_BYTES, &boot, &size, NULL);
    const candidate *now = x->engine->current;
    *text = arena_printf(x->arena, "%lld %s%s\n%s\n", (long long)(time(NULL) / SECONDS_IN_DAY),
                         boot, plugins, now->device->info.fingerprint);
    return QRT_OK;
}

/* An entry is the circumstances, then the winner's name. */
static const char *recall(const auto_selection *x, const char *key, const char *context)
{
    size_t size = 0;
    char *entry = cache_load(key, &size);
    if (!entry)
        return NULL;
    arena_defer(x->arena, memory_free, entry);
    return strncmp(entry, context, strlen(context)) == 0 ? entry + strlen(context) : NULL;
}

/* ---- Timing ---- */

typedef struct heat {
    const auto_selection *auto_selection;
    const candidate *candidate;
    atomic_bool failed;
} heat;

static void run_on_stream(void *context, size_t index)
{
    heat *r = context;
    bool device_failed = false;
    qrt_error why;
    qrt_team *team = r->auto_selection->engine->streams->streams[index].team;
    qrt_status status = pool_start(team, &why); /* a forked child may not have used this stream */
    if (status == QRT_OK)
        status = executor_run(r->candidate->lanes[index].executors[0],
                              r->auto_selection->jobs[index], team, &device_failed, &why);
    if (status != QRT_OK && !atomic_exchange(&r->failed, true) && device_failed)
        log_warning("AUTO: %s", why.message);
}

/* The best time for every stream to do one request, which is the latency when there is one stream
 * and the inverse of the throughput otherwise. Hold all the streams. */
static double time_rounds(const auto_selection *x, const candidate *c)
{
    heat r = {.auto_selection = x, .candidate = c};
    double best = INFINITY;
    double begin = system_seconds();
    for (int i = 0; i < MAX_ROUNDS && !r.failed; i++) {
        double start = system_seconds();
        if (i >= MIN_ROUNDS && start - begin > SECONDS_OF_TIMING)
            break;
        x->drivers->enter(x->drivers, run_on_stream, &r);
        best = fmin(best, system_seconds() - start);
    }
    return r.failed ? INFINITY : best;
}

/* Compiles, and runs beside the requests on an executor of its own: once for whatever the device
 * leaves until its first run, and once for a rough time. Returns infinity on failure. */
static double warm_up(auto_selection *x, candidate *c)
{
    qrt_error why;
    qrt_status status = candidate_compile(x->engine, c, x->own_team, &why);
    arena *briefly = arena_create(x->arena);
    executor *trial = status == QRT_OK ? executor_create(briefly, c->plans[0], NULL) : NULL;
    for (int i = 0; i < 2 && status == QRT_OK; i++) {
        bool device_failed = false;
        status = must_stop(x) ? QRT_CANCELLED
                              : executor_run(trial, x->jobs[0], x->own_team, &device_failed, &why);
    }
    arena_destroy(briefly);
    if (status == QRT_OK)
        return x->jobs[0]->seconds;
    if (status == QRT_NOT_FOUND) {
        log_info("AUTO: %s", why.message);
    } else if (status != QRT_CANCELLED) {
        log_warning("AUTO: passing over %s: %s", c->name, why.message);
        c->failed = true;
        x->inconclusive = true;
    }
    return INFINITY;
}

static bool beats(auto_selection *x, const candidate *challenger, const candidate *incumbent)
{
    double theirs = time_rounds(x, incumbent);
    double ours = time_rounds(x, challenger);
    x->inconclusive |= isinf(theirs) || isinf(ours);
    log_info("AUTO: %s takes %.3g ms and %s takes %.3g ms for %zu request(s) at once",
             incumbent->device->name, 1e3 * theirs, challenger->device->name, 1e3 * ours,
             x->engine->streams->count);
    return challenger < incumbent ? ours < theirs * TIE : ours * TIE < theirs;
}

/* Requests wait while the two are timed, so a hopeless challenger is turned away before that. */
static void challenge(auto_selection *x, candidate *c, bool known_winner)
{
    engine *e = x->engine;
    double rough = warm_up(x, c);
    bool hopeful = isfinite(rough) && (known_winner || rough < HOPELESS * x->request_seconds);
    if (isfinite(rough) && !hopeful)
        log_info("AUTO: %s takes about %.3g ms, against %.3g ms", c->device->name, 1e3 * rough,
                 1e3 * x->request_seconds);
    streams_acquire_all(e->streams);
    candidate *incumbent = e->current;
    if (c != incumbent) {
        bool wins = hopeful && !must_stop(x) && (known_winner || beats(x, c, incumbent));
        e->current = wins ? c : incumbent;
        candidate_unload(wins ? incumbent : c);
    }
    streams_release_all(e->streams);
}

/* ---- The search ---- */

static qrt_status add_every_device(auto_selection *x, qrt_error *error)
{
    arena *briefly = arena_create(x->arena);
    device_list list;
    TRY(devices_list(briefly, &list, error));
    /* A driver that a fork has cut off works for the other processes that share the cache. */
    x->inconclusive |= is_forked && list.problems.count > 0;
    for (size_t i = 0; i < list.devices.count; i++) {
        const device *d = list.devices.items[i];
        if (!d->info.only_when_named)
            engine_add_candidate(x->engine, arena_printf(x->arena, "%s", d->name));
        else if (d->plugin)
            log_info("AUTO: %s (%s) is a candidate only when named", d->name, d->info.full_name);
    }
    arena_destroy(briefly);
    return QRT_OK;
}

/* Loads the candidate's driver first, so that await_searches runs before the driver's handlers. */
static void try_candidate(auto_selection *x, candidate *c, bool known_winner)
{
    x->inconclusive |= c && c->failed && c->device;
    if (!c || c == x->engine->current || c->failed || c->spare || must_stop(x))
        return;
    arena *briefly = arena_create(x->arena);
    const device *d = NULL;
    device_open(briefly, c->name, &d, NULL);
    arena_destroy(briefly);
    atexit(await_searches);
    challenge(x, c, known_winner);
}

static qrt_status search(void *context, qrt_error *error)
{
    auto_selection *x = context;
    engine *e = x->engine;
    const char *key = question(x);
    const char *around = NULL;
    TRY(circumstances(x, &around, error));
    TRY(pool_create(x->arena, e->streams->streams[0].team->threads, NULL, &x->own_team, error));
    TRY(pool_create(x->arena, e->streams->count, NULL, &x->drivers, error));

    const char *remembered = recall(x, key, around);
    candidate *winner = remembered ? engine_add_candidate(e, remembered) : NULL;
    try_candidate(x, winner, true);
    if (winner && winner == e->current) {
        log_info("AUTO: chose %s, which was fastest when last measured", winner->device->name);
        return QRT_OK;
    }
    if (e->open_ended)
        TRY(add_every_device(x, error));
    for (size_t i = 0; i < e->candidate_count; i++)
        try_candidate(x, &e->candidates[i], false);
    if (must_stop(x))
        return QRT_OK;
    winner = e->current;
    const char *verdict = arena_printf(x->arena, "%s%s", around, winner->name);
    if (!x->inconclusive)
        cache_store(key, verdict, strlen(verdict));
    log_info("AUTO: chose %s, %s", winner->device->name,
             e->candidate_count > 1 ? "the fastest candidate" : "the only candidate");
    return QRT_OK;
}

static void *search_thread(void *x)
{
    qrt_error why;
    if (guarded(search, x, &why) != QRT_OK)
        log_warning("AUTO: cannot compare devices: %s", why.message);
    count_search(-1);
    return NULL;
}

typedef struct beginning {
    auto_selection *auto_selection;
    const run_state *run;
} beginning;

static qrt_status begin_search(void *context, qrt_error *error)
{
    const beginning *b = context;
    auto_selection *x = b->auto_selection;
    const engine *e = x->engine;
    x->arena = arena_create(NULL);
    x->request_seconds = b->run->seconds;
    x->jobs = ARENA_NEW(x->arena, run_state *, e->streams->count);
    for (size_t i = 0; i < e->streams->count; i++)
        x->jobs[i] = run_state_copy(x->arena, e->graphs.items[0], b->run);
    atexit(await_searches);
    count_search(+1);
    qrt_status status = thread_start(&x->thread, search_thread, x, error);
    x->has_thread = status == QRT_OK;
    if (!x->has_thread)
        count_search(-1);
    return status;
}

void auto_selection_observe(auto_selection *x, const run_state *j)
{
    if (!x || x->begun)
        return;
    /* The work before this job counts, so that a single long request starts nothing. */
    uint_fast64_t before = atomic_fetch_add(&x->nanoseconds, (uint_fast64_t)(j->seconds * 1e9));
    qrt_error why;
    if ((double)before >= SECONDS_BEFORE_SEARCH * 1e9 && !atomic_exchange(&x->begun, true) &&
        guarded(begin_search, &(beginning){x, j}, &why) != QRT_OK)
        log_warning("AUTO: cannot compare devices: %s", why.message);
}

static void stop_search(void *resource)
{
    auto_selection *x = resource;
    x->stopping = true;
    if (x->has_thread) {
        x->jobs[0]->cancelled = true;
        pthread_join(x->thread, NULL);
    }
    arena_destroy(x->arena);
}

auto_selection *auto_selection_create(arena *a, engine *e)
{
    size_t asked_for = 0;
    for (size_t i = 0; i < e->candidate_count; i++)
        asked_for += !e->candidates[i].spare;
    if (!e->open_ended && asked_for < 2)
        return NULL;
    auto_selection *x = ARENA_NEW(a, auto_selection, 1);
    x->engine = e;
    arena_defer(a, stop_search, x);
    return x;
}

void auto_selection_after_fork(auto_selection *x)
{
    if (!x)
        return;
    x->has_thread = false;
    x->arena = NULL;
}
