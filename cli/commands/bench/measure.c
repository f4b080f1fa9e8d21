#include "cli/commands/bench/measure.h"

#include "core/base/pool.h"
#include "core/base/system.h"

#include <math.h>
#include <pthread.h>
#include <stdlib.h>
#include <time.h>

enum { FIRST_CAPACITY = 1024 };

static const double ns_per_second = 1e9;

typedef struct loop loop;

/* A request, and the iteration that it is on. */
typedef struct slot {
    loop *loop;
    qrt_request *request;
    size_t set;
    double started;
    const generator *generator; /* or NULL */
    double first_step_ended;    /* 0 until the first decoding step ends */
} slot;

/* Callbacks and callers share this, so `iterations` is on the heap and not in an arena. */
struct loop {
    const measure_options *options;
    const input_sets *sets;
    slot *slots;
    double started;

    pthread_mutex_t lock; /* guards the rest */
    size_t begun, samples_begun;
    iteration *iterations;
    size_t finished, capacity;
    double last_finish;
    qrt_status status; /* the first failure */
    qrt_error error;
};

static void release_iterations(void *context)
{
    loop *l = context;
    free(l->iterations);
}

static void fail(loop *l, qrt_status status, const qrt_error *error)
{
    pthread_mutex_lock(&l->lock);
    if (l->status == QRT_OK) {
        l->status = status;
        l->error = *error;
    }
    pthread_mutex_unlock(&l->lock);
}

static qrt_status set_inputs(const slot *s, qrt_error *error)
{
    const input_set *set = &s->loop->sets->items[s->set];
    for (const named_tensor *input = set->tensors; input < set->tensors + set->count; input++)
        TRY(qrt_request_set_input(s->request, input->name, input->tensor.type, input->tensor.rank,
                                  input->tensor.shape, input->tensor.data, error));
    return QRT_OK;
}

static void sleep_until(double time)
{
    const double seconds = time - system_seconds();
    if (seconds <= 0)
        return;
    const struct timespec span = {(time_t)seconds, (long)(fmod(seconds, 1) * ns_per_second)};
    nanosleep(&span, NULL);
}

/* Readies the slot for the next iteration, unless the loop is over. */
static bool begin_iteration(slot *s)
{
    loop *l = s->loop;
    const measure_options *options = l->options;
    pthread_mutex_lock(&l->lock);
    const bool more = l->status == QRT_OK && (l->begun == 0 || l->begun < options->iterations ||
                                              system_seconds() - l->started < options->seconds);
    const size_t samples_before = l->samples_begun;
    if (more) {
        s->set = l->begun++ % l->sets->count;
        l->samples_begun += l->sets->items[s->set].samples;
    }
    pthread_mutex_unlock(&l->lock);
    if (!more)
        return false;
    if (options->max_rate > 0)
        sleep_until(l->started + (double)samples_before / options->max_rate);

    qrt_error error;
    const qrt_status status = options->set_inputs_once ? QRT_OK : set_inputs(s, &error);
    if (status != QRT_OK)
        fail(l, status, &error);
    s->first_step_ended = 0;
    s->started = system_seconds();
    return status == QRT_OK;
}

static bool make_room(loop *l)
{
    if (l->finished < l->capacity)
        return true;
    const size_t capacity = l->capacity ? 2 * l->capacity : FIRST_CAPACITY;
    iteration *grown = realloc(l->iterations, capacity * sizeof *grown);
    if (!grown)
        return false;
    l->iterations = grown;
    l->capacity = capacity;
    return true;
}

static qrt_status note_step(void *user, qrt_error *error)
{
    (void)error;
    slot *s = user;
    if (s->first_step_ended == 0)
        s->first_step_ended = system_seconds();
    return QRT_OK;
}

static iteration iteration_of(const slot *s, double now)
{
    iteration it = {.seconds = now - s->started, .set = s->set};
    if (!s->generator)
        return it;
    it.first_token_seconds = s->first_step_ended - s->started;
    for (size_t i = 0; i < s->loop->sets->items[s->set].samples; i++)
        it.tokens += generator_result(s->generator, i).length;
    return it;
}

static void end_iteration(const slot *s, qrt_status status, const qrt_error *error)
{
    const double now = system_seconds();
    loop *l = s->loop;
    if (status != QRT_OK) {
        fail(l, status, error);
        return;
    }
    pthread_mutex_lock(&l->lock);
    const bool room = make_room(l);
    if (room)
        l->iterations[l->finished++] = iteration_of(s, now);
    l->last_finish = fmax(l->last_finish, now);
    pthread_mutex_unlock(&l->lock);
    if (!room)
        fail(l, QRT_NO_MEMORY, &(qrt_error){"out of memory for the latencies"});
}

static void run_as_caller(void *context, size_t caller)
{
    loop *l = context;
    for (size_t i = caller; begin_iteration(&l->slots[i]);
         i = (i + l->options->callers) % l->options->requests) {
        qrt_error error;
        const qrt_status status = qrt_request_run(l->slots[i].request, &error);
        end_iteration(&l->slots[i], status, &error);
    }
}

static bool start_next(slot *s);

static void on_finish(void *user, qrt_request *request, qrt_status status, const qrt_error *error)
{
    (void)request;
    slot *s = user;
    end_iteration(s, status, error);
    if (s->loop->options->max_rate == 0)
        start_next(s);
}

static bool start_next(slot *s)
{
    if (!begin_iteration(s))
        return false;
    qrt_error error;
    const qrt_status status = qrt_request_start(s->request, on_finish, s, &error);
    if (status != QRT_OK)
        fail(s->loop, status, &error);
    return status == QRT_OK;
}

/* With a rate limit, this thread starts every iteration, because a callback that slept until its
 * start time would block a stream. */
static void start_in_turn(loop *l)
{
    for (size_t i = 0; start_next(&l->slots[i]);) {
        i = (i + 1) % l->options->requests;
        qrt_request_wait(l->slots[i].request, NULL);
    }
}

static void run_async(loop *l)
{
    if (l->options->max_rate > 0)
        start_in_turn(l);
    else
        for (size_t i = 0; i < l->options->requests; i++)
            start_next(&l->slots[i]);
    /* The callbacks have noted any failure. */
    for (size_t i = 0; i < l->options->requests; i++)
        qrt_request_wait(l->slots[i].request, NULL);
}

static qrt_status create_slots(arena *a, qrt_session *session, loop *l, qrt_error *error)
{
    l->slots = ARENA_NEW(a, slot, l->options->requests);
    for (slot *s = l->slots; s < l->slots + l->options->requests; s++) {
        s->loop = l;
        TRY(request_create(a, session, &s->request, error));
        if (l->options->search)
            s->generator = generator_attach(a, s->request, l->options->search, note_step, s);
        TRY(set_inputs(s, error));
    }
    return QRT_OK;
}

qrt_status measure(arena *a, qrt_session *session, const input_sets *sets,
                   const measure_options *options, measurement *result, qrt_error *error)
{
    loop *l = ARENA_NEW(a, loop, 1);
    *l = (loop){.options = options, .sets = sets, .lock = PTHREAD_MUTEX_INITIALIZER};
    arena_defer(a, release_iterations, l);
    TRY(create_slots(a, session, l, error));
    qrt_team *callers;
    TRY(pool_create(a, options->callers, NULL, &callers, error));

    const double before_warm_up = system_seconds();
    if (options->warm_up)
        TRY(qrt_request_run(l->slots[0].request, error));
    l->started = system_seconds();
    if (options->async)
        run_async(l);
    else
        callers->enter(callers, run_as_caller, l);
    if (l->status != QRT_OK)
        return FAIL(error, l->status, "%s", l->error.message);

    /* With a rate limit, the last iteration lasts until the next one could start. */
    const double paced = options->max_rate > 0 ? (double)l->samples_begun / options->max_rate : 0;
    sleep_until(l->started + paced);
    *result = (measurement){.iterations = l->iterations,
                            .count = l->finished,
                            .samples = l->samples_begun,
                            .seconds = fmax(l->last_finish - l->started, paced),
                            .first_seconds = options->warm_up ? l->started - before_warm_up
                                                              : l->iterations[0].seconds,
                            .request = l->slots[0].request};
    return QRT_OK;
}
