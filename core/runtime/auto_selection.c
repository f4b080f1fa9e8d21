#include "core/runtime/auto_selection.h"

#include "core/base/file.h"
#include "core/base/pool.h"
#include "core/base/system.h"
#include "core/runtime/devices/host.h"
#include "core/runtime/session.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#define SECONDS_BEFORE_SEARCH 1.0
#define SECONDS_OF_TIMING 0.1
#define TIE 1.03     /* a later candidate must be faster by this much */
#define HOPELESS 4.0 /* a candidate this much slower in its warm-up is not timed */
enum { MIN_ROUNDS = 2, MAX_ROUNDS = 50, LINE_BYTES = 4096, SECONDS_IN_DAY = 24 * 60 * 60 };

struct auto_selection {
    engine *engine;
    atomic_uint_fast64_t nanoseconds;
    atomic_bool begun, stopping;

    /* From here on, set by the thread that begins the search and then used by the search alone. */
    const run_state *first_run; /* borrowed, until it has been copied */
    arena *arena;
    run_state **runs; /* one for each stream */
    double request_seconds;
    pthread_t thread;
    qrt_team *own_team, *drivers; /* as large as a stream; one thread for each stream */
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

/* An exit handler: a driver's compiler crashes if exit destroys its static objects while it works.
 * Handlers run latest first, so this one is registered again after each driver has loaded. */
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

/* A compiler also registers exit handlers in mid-build. exit runs the calling thread's destructors
 * before any handler, so a destructor on the main thread is certain to wait first. */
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

static bool must_stop(const auto_selection *self)
{
    return self->stopping || exiting;
}

/* ---- Remembering ---- */

/* The cache key: the model's structure, the rough input size, the threads and the candidates. */
static const char *question(const auto_selection *self)
{
    const engine *e = self->engine;
    int64_t elements = 1;
    for (size_t i = 0; i < e->graphs.items[0]->graph->inputs.count; i++)
        elements += tensor_count(&self->runs[0]->inputs[i]);
    const char *text =
        arena_printf(self->arena, "AUTO " QRT_VERSION " %016" PRIx64 " %d %zu %zu %d",
                     e->graphs.items[0]->fingerprint, ilogb((double)elements) / 2,
                     e->streams->threads, e->streams->count, e->open_ended);
    for (size_t i = 0; i < e->candidate_count; i++)
        text = arena_printf(self->arena, "%s %s", text, e->candidates[i].name);
    return text;
}

/* A verdict holds until the plugins change or the machine restarts, as it does for new hardware.
 * A new driver cannot be seen without loading it, so no verdict outlasts the day. */
static qrt_status circumstances(const auto_selection *self, const char **text, qrt_error *error)
{
    const char *plugins = NULL;
    TRY(plugins_signature(self->arena, &plugins, error));
    char *boot = "";
    size_t size = 0;
    file_read_text(self->arena, "/proc/sys/kernel/random/boot_id", LINE_BYTES, &boot, &size, NULL);
    const candidate *now = self->engine->current;
    *text = arena_printf(self->arena, "%lld %s%s\n%s\n", (long long)(time(NULL) / SECONDS_IN_DAY),
                         boot, plugins, now->device->info.fingerprint);
    return QRT_OK;
}

/* Returns the cached winner's name, or NULL. An entry is the circumstances, then that name. */
static const char *recall(const auto_selection *self, const char *key, const char *context)
{
    size_t size = 0;
    char *entry = cache_load(key, &size);
    if (!entry)
        return NULL;
    arena_defer(self->arena, memory_free, entry);
    return strncmp(entry, context, strlen(context)) == 0 ? entry + strlen(context) : NULL;
}

/* ---- Timing ---- */

typedef struct timing {
    const auto_selection *selection;
    const candidate *candidate;
    atomic_bool failed;
} timing;

static void run_on_stream(void *context, size_t index)
{
    timing *r = context;
    bool device_failed = false;
    qrt_error why;
    qrt_team *team = r->selection->engine->streams->streams[index].team;
    qrt_status status = pool_start(team, &why); /* a forked child may not have used this stream */
    if (status == QRT_OK)
        status = executor_run(r->candidate->lanes[index].executors[0], r->selection->runs[index],
                              COMPUTE, team, &device_failed, &why);
    if (status != QRT_OK && !atomic_exchange(&r->failed, true) && device_failed)
        log_warning("AUTO: %s", why.message);
}

/* The best time for every stream to run one request: the latency if there is one stream, and
 * otherwise the inverse of the throughput. The caller holds all the streams. */
static double time_rounds(const auto_selection *self, const candidate *c)
{
    timing r = {.selection = self, .candidate = c};
    double best = INFINITY;
    double begin = system_seconds();
    for (int i = 0; i < MAX_ROUNDS && !r.failed; i++) {
        double start = system_seconds();
        if (i >= MIN_ROUNDS && start - begin > SECONDS_OF_TIMING)
            break;
        self->drivers->enter(self->drivers, run_on_stream, &r);
        best = fmin(best, system_seconds() - start);
    }
    return r.failed ? INFINITY : best;
}

/* Compiles `c` and runs it twice on a private executor, while requests go on: once for the device's
 * lazy set-up, and once for a rough time. Returns that time, or infinity on failure. */
static double warm_up(auto_selection *self, candidate *c)
{
    qrt_error why;
    qrt_status status = candidate_compile(self->engine, c, self->own_team, &why);
    arena *briefly = arena_create(self->arena);
    executor *trial = status == QRT_OK ? executor_create(briefly, c->plans[0], NULL) : NULL;
    for (int i = 0; i < 2 && status == QRT_OK; i++) {
        bool device_failed = false;
        status = must_stop(self) ? QRT_CANCELLED
                                 : executor_run(trial, self->runs[0], COMPUTE, self->own_team,
                                                &device_failed, &why);
    }
    arena_destroy(briefly);
    if (status == QRT_OK)
        return self->runs[0]->seconds;
    if (status == QRT_NOT_FOUND) {
        log_info("AUTO: %s", why.message);
    } else if (status != QRT_CANCELLED) {
        log_warning("AUTO: passing over %s: %s", c->name, why.message);
        c->failed = true;
        self->inconclusive = true;
    }
    return INFINITY;
}

static bool beats(auto_selection *self, const candidate *challenger, const candidate *incumbent)
{
    double theirs = time_rounds(self, incumbent);
    double ours = time_rounds(self, challenger);
    self->inconclusive |= isinf(theirs) || isinf(ours);
    log_info("AUTO: %s takes %.3g ms and %s takes %.3g ms for %zu request(s) at once",
             incumbent->device->name, 1e3 * theirs, challenger->device->name, 1e3 * ours,
             self->engine->streams->count);
    return challenger < incumbent ? ours < theirs * TIE : ours * TIE < theirs;
}

/* Requests wait while the two are timed, so a hopeless challenger is turned away before that. */
static void challenge(auto_selection *self, candidate *c, bool known_winner)
{
    engine *e = self->engine;
    double rough = warm_up(self, c);
    bool hopeful = isfinite(rough) && (known_winner || rough < HOPELESS * self->request_seconds);
    if (isfinite(rough) && !hopeful)
        log_info("AUTO: %s takes about %.3g ms, against %.3g ms", c->device->name, 1e3 * rough,
                 1e3 * self->request_seconds);
    streams_acquire_all(e->streams);
    candidate *incumbent = e->current;
    if (c != incumbent) {
        bool wins = hopeful && !must_stop(self) && (known_winner || beats(self, c, incumbent));
        e->current = wins ? c : incumbent;
        candidate_unload(wins ? incumbent : c);
    }
    streams_release_all(e->streams);
}

/* ---- The search ---- */

static qrt_status add_every_device(auto_selection *self, qrt_error *error)
{
    arena *briefly = arena_create(self->arena);
    device_list list;
    TRY(devices_list(briefly, &list, error));
    /* A driver that has fork stubs here still works in the other processes that share the cache. */
    self->inconclusive |= is_forked && list.problems.count > 0;
    for (size_t i = 0; i < list.devices.count; i++) {
        const device *d = list.devices.items[i];
        if (!d->info.only_when_named)
            engine_add_candidate(self->engine, arena_printf(self->arena, "%s", d->name));
        else if (d->plugin)
            log_info("AUTO: %s (%s) is a candidate only when named", d->name, d->info.full_name);
    }
    arena_destroy(briefly);
    return QRT_OK;
}

/* Loads the candidate's driver first, so that await_searches runs before the driver's handlers. */
static void try_candidate(auto_selection *self, candidate *c, bool known_winner)
{
    self->inconclusive |= c && c->failed && c->device;
    if (!c || c == self->engine->current || c->failed || c->spare || must_stop(self))
        return;
    arena *briefly = arena_create(self->arena);
    const device *d = NULL;
    device_open(briefly, c->name, &d, NULL);
    arena_destroy(briefly);
    atexit(await_searches);
    challenge(self, c, known_winner);
}

static qrt_status search(void *context, qrt_error *error)
{
    auto_selection *self = context;
    engine *e = self->engine;
    const char *key = question(self);
    const char *around = NULL;
    TRY(circumstances(self, &around, error));
    TRY(pool_create(self->arena, e->streams->streams[0].team->threads, NULL, &self->own_team,
                    error));
    TRY(pool_create(self->arena, e->streams->count, NULL, &self->drivers, error));

    const char *remembered = recall(self, key, around);
    candidate *winner = remembered ? engine_add_candidate(e, remembered) : NULL;
    try_candidate(self, winner, true);
    if (winner && winner == e->current) {
        log_info("AUTO: chose %s, which was fastest when last measured", winner->device->name);
        return QRT_OK;
    }
    if (e->open_ended)
        TRY(add_every_device(self, error));
    for (size_t i = 0; i < e->candidate_count; i++)
        try_candidate(self, &e->candidates[i], false);
    if (must_stop(self))
        return QRT_OK;
    winner = e->current;
    const char *verdict = arena_printf(self->arena, "%s%s", around, winner->name);
    if (!self->inconclusive)
        cache_store(key, verdict, strlen(verdict));
    log_info("AUTO: chose %s, %s", winner->device->name,
             e->candidate_count > 1 ? "the fastest candidate" : "the only candidate");
    return QRT_OK;
}

static void *search_thread(void *self)
{
    qrt_error why;
    if (guarded(search, self, &why) != QRT_OK)
        log_warning("AUTO: cannot compare devices: %s", why.message);
    count_search(-1);
    return NULL;
}

static qrt_status begin_search(void *context, qrt_error *error)
{
    auto_selection *self = context;
    const engine *e = self->engine;
    self->arena = arena_create(NULL);
    self->request_seconds = self->first_run->seconds;
    self->runs = ARENA_NEW(self->arena, run_state *, e->streams->count);
    for (size_t i = 0; i < e->streams->count; i++)
        self->runs[i] = run_state_copy(self->arena, e->graphs.items[0], self->first_run);
    atexit(await_searches);
    count_search(+1);
    qrt_status status = thread_start(&self->thread, search_thread, self, error);
    self->has_thread = status == QRT_OK;
    if (!self->has_thread)
        count_search(-1);
    return status;
}

void auto_selection_observe(auto_selection *self, const run_state *run)
{
    if (!self || self->begun)
        return;
    /* Only the work before this run counts, so that a single long request starts no search. */
    uint_fast64_t before =
        atomic_fetch_add(&self->nanoseconds, (uint_fast64_t)(run->seconds * 1e9));
    if ((double)before < SECONDS_BEFORE_SEARCH * 1e9 || atomic_exchange(&self->begun, true))
        return;
    self->first_run = run;
    qrt_error why;
    if (guarded(begin_search, self, &why) != QRT_OK)
        log_warning("AUTO: cannot compare devices: %s", why.message);
}

static void stop_search(void *resource)
{
    auto_selection *self = resource;
    self->stopping = true;
    if (self->has_thread) {
        self->runs[0]->cancelled = true;
        pthread_join(self->thread, NULL);
    }
    arena_destroy(self->arena);
}

auto_selection *auto_selection_create(arena *a, engine *e)
{
    size_t asked_for = 0;
    for (size_t i = 0; i < e->candidate_count; i++)
        asked_for += !e->candidates[i].spare;
    if (!e->open_ended && asked_for < 2)
        return NULL;
    auto_selection *self = ARENA_NEW(a, auto_selection, 1);
    self->engine = e;
    arena_defer(a, stop_search, self);
    return self;
}

void auto_selection_after_fork(auto_selection *self)
{
    if (!self)
        return;
    self->has_thread = false;
    self->arena = NULL;
}
