/* A request is IDLE, QUEUED or RUNNING. Its callback is called once it is idle again, with
 * `in_callback` set. Starting it during the callback makes it QUEUED at once, but it joins the
 * queue only after the callback returns, so two calls of one request's callback never overlap. */
#include "core/base/system.h"
#include "core/runtime/session_state.h"

typedef enum request_state { IDLE, QUEUED, RUNNING } request_state;

struct qrt_request {
    qrt_session *session;
    arena *arena;
    tensor *given; /* by the session's input; of type 0 until it is set */
    run_state *run;
    const decoding_driver *driver;
    qrt_tensor *outputs;
    bool has_outputs;

    request_state state;
    bool in_callback;
    bool released;  /* so it cannot be started again */
    bool abandoned; /* released from a callback, so the dispatcher frees it */
    qrt_status status;
    qrt_error error;
    qrt_callback callback;
    void *user;
    TAILQ_ENTRY(qrt_request) in_session, in_queue;
};

static _Thread_local bool is_dispatcher;

static qrt_status fail_closed(qrt_error *error)
{
    return FAIL(error, QRT_CANCELLED, "the session has been closed");
}

static qrt_status fail_busy(qrt_error *error)
{
    return FAIL(error, QRT_BUSY, "the request is already in flight");
}

typedef struct creation {
    qrt_session *session;
    arena *arena;
    qrt_request *request;
} creation;

static qrt_status build_request(void *context, qrt_error *error)
{
    (void)error;
    creation *c = context;
    c->arena = arena_create(NULL);
    qrt_request *r = c->request = ARENA_NEW(c->arena, qrt_request, 1);
    r->session = c->session;
    r->arena = c->arena;
    r->run =
        run_state_create(c->arena, c->session->engine->graphs.items[0], c->session->profile_rows);
    r->given = ARENA_NEW(c->arena, tensor, c->session->inputs.count);
    r->outputs = ARENA_NEW(c->arena, qrt_tensor, c->session->outputs.count);
    return QRT_OK;
}

qrt_status qrt_request_create(qrt_session *session, qrt_request **request, qrt_error *error)
{
    if (!session || !request)
        return FAIL(error, QRT_INVALID, "qrt_request_create needs a session and a request pointer");
    creation c = {.session = session};
    qrt_status status = guarded(build_request, &c, error);
    *request = status == QRT_OK ? c.request : NULL;
    if (status != QRT_OK) {
        arena_destroy(c.arena);
        return status;
    }
    pthread_mutex_lock(&session->lock);
    session->references++;
    TAILQ_INSERT_TAIL(&session->requests, c.request, in_session);
    pthread_mutex_unlock(&session->lock);
    return QRT_OK;
}

static void release_deferred(void *request)
{
    qrt_request_release(request);
}

qrt_status request_create(arena *owner, qrt_session *session, qrt_request **request,
                          qrt_error *error)
{
    TRY(qrt_request_create(session, request, error));
    arena_defer(owner, release_deferred, *request);
    return QRT_OK;
}

static void destroy(qrt_request *r)
{
    qrt_session *s = r->session;
    pthread_mutex_lock(&s->lock);
    TAILQ_REMOVE(&s->requests, r, in_session);
    pthread_mutex_unlock(&s->lock);
    arena_destroy(r->arena);
    session_unreference(s);
}

static bool is_settled(const qrt_request *r)
{
    return r->state == IDLE && !r->in_callback;
}

/* Takes no lock, since a signal handler may call it. */
void qrt_request_cancel(qrt_request *request)
{
    request->run->cancelled = true;
    request->session->has_cancelled = true;
}

void qrt_request_release(qrt_request *request)
{
    if (!request)
        return;
    qrt_session *s = request->session;
    pthread_mutex_lock(&s->lock);
    request->released = true;
    qrt_request_cancel(request);
    /* A dispatcher that waited for the queue or for a callback might be waiting for itself. */
    while (is_dispatcher ? request->state == RUNNING : !is_settled(request))
        pthread_cond_wait(&s->request_ended, &s->lock);
    bool abandoned = request->abandoned = !is_settled(request);
    pthread_mutex_unlock(&s->lock);
    if (!abandoned)
        destroy(request);
}

/* ---- Inputs and outputs ---- */

static qrt_status fail_unknown_input(const qrt_session *s, const char *name, qrt_error *error)
{
    qrt_error names = {""};
    for (size_t i = 0; i < s->inputs.count; i++)
        error_set(&names, "%s%s%s", names.message, i ? ", " : "", s->inputs.items[i].name);
    return FAIL(error, QRT_INVALID, "the model has no input \"%s\"; its inputs are %s", name,
                names.message);
}

static qrt_status check_input(const qrt_tensor *wanted, bool takes_any_rank,
                              const qrt_tensor *given, qrt_error *error)
{
    const char *name = wanted->name;
    if (given->type != wanted->type)
        return FAIL(error, QRT_INVALID, "input \"%s\" is %s, but the model needs %s", name,
                    type_name(given->type), type_name(wanted->type));
    if (given->rank && !given->shape)
        return FAIL(error, QRT_INVALID, "input \"%s\" has no shape", name);
    if (takes_any_rank && given->rank > QRT_MAX_RANK)
        return FAIL(error, QRT_INVALID, "input \"%s\" has %zu axes; the limit is %d", name,
                    given->rank, QRT_MAX_RANK);
    if (!takes_any_rank && given->rank != wanted->rank)
        return FAIL(error, QRT_INVALID, "input \"%s\" has shape %s, but the model needs %s", name,
                    shape_text(given->shape, given->rank).text,
                    shape_text(wanted->shape, wanted->rank).text);
    int64_t count = shape_count(given->shape, given->rank);
    if (count < 0)
        return FAIL(error, QRT_INVALID, "input \"%s\" has a negative extent or over 2^36 elements",
                    name);
    if (count && (!given->data || (uintptr_t)given->data % type_bytes(given->type) != 0))
        return FAIL(error, QRT_INVALID, "input \"%s\" has no data, or data not aligned for %s",
                    name, type_name(given->type));
    return QRT_OK;
}

/* A run overwrites or frees its outputs while it reads its inputs. The request must be idle. */
static qrt_status refuse_own_output(const qrt_request *r, const char *name, const void *data,
                                    qrt_error *error)
{
    for (size_t i = 0; i < r->run->output_count; i++) {
        const run_state_output *output = &r->run->outputs[i];
        if (output->tensor.data &&
            (uintptr_t)data - (uintptr_t)output->tensor.data < output->capacity)
            return FAIL(error, QRT_INVALID,
                        "input \"%s\" is the request's own output \"%s\", which the next run "
                        "overwrites; copy it first",
                        name, r->session->outputs.items[i].name);
    }
    return QRT_OK;
}

qrt_status qrt_request_set_input(qrt_request *request, const char *name, qrt_type type, size_t rank,
                                 const int64_t *shape, const void *data, qrt_error *error)
{
    qrt_session *s = request->session;
    size_t index = 0;
    while (name && index < s->inputs.count && strcmp(s->inputs.items[index].name, name) != 0)
        index++;
    if (!name || index == s->inputs.count)
        return fail_unknown_input(s, name ? name : "", error);
    TRY(check_input(&s->inputs.items[index], s->takes_any_rank[index],
                    &(qrt_tensor){name, type, rank, shape, data, NULL}, error));
    tensor given = {.type = type, .rank = (int)rank, .data = (void *)data};
    for (size_t axis = 0; axis < rank; axis++)
        given.shape[axis] = shape[axis];

    pthread_mutex_lock(&s->lock);
    qrt_status status =
        request->state == IDLE ? refuse_own_output(request, name, data, error) : fail_busy(error);
    if (status == QRT_OK)
        request->given[index] = given;
    pthread_mutex_unlock(&s->lock);
    return status;
}

qrt_status qrt_request_clear_inputs(qrt_request *request, qrt_error *error)
{
    qrt_session *s = request->session;
    pthread_mutex_lock(&s->lock);
    const qrt_status status = request->state == IDLE ? QRT_OK : fail_busy(error);
    for (size_t i = 0; status == QRT_OK && i < s->inputs.count; i++)
        request->given[i].type = 0;
    pthread_mutex_unlock(&s->lock);
    return status;
}

const qrt_tensor *qrt_request_output(const qrt_request *request, size_t index)
{
    return request->has_outputs && index < request->session->outputs.count
               ? &request->outputs[index]
               : NULL;
}

size_t request_profile(const qrt_request *request, const profile_row **rows)
{
    *rows = request->run->profile;
    return request->run->profile_count;
}

/* ---- Running ---- */

static qrt_status run_on_engine(qrt_request *r)
{
    qrt_session *s = r->session;
    if (!s->stepper != !r->driver)
        return FAIL(&r->error, QRT_INVALID, "the session was opened to %s",
                    s->stepper ? "generate text" : "run on tensors");
    r->run->loop_watcher = is_dispatcher ? (watcher){0} : s->loop_watcher;
    r->run->next_report = 0;
    r->run->noise = s->noise;
    r->run->noise.run = atomic_fetch_add(&s->runs, 1);
    bool suits_first_plan = true;
    for (size_t i = 0; i < s->required_inputs; i++) {
        if (!r->given[i].type)
            return FAIL(&r->error, QRT_INVALID, "input \"%s\" is missing", s->inputs.items[i].name);
        r->run->inputs[i] = r->given[i];
        suits_first_plan &= (size_t)r->given[i].rank == s->inputs.items[i].rank;
    }
    for (size_t i = s->required_inputs; i < s->inputs.count; i++)
        suits_first_plan &= !r->given[i].type;
    if (s->stepper)
        return stepper_run(s->stepper, r->run, r->driver, &r->error);
    if (suits_first_plan) {
        r->run->shapes_misfit = false;
        const qrt_status status = engine_run(s->engine, r->run, &r->error);
        if (status == QRT_OK)
            auto_selection_observe(s->auto_selection, r->run);
        if (status == QRT_OK || !r->run->shapes_misfit || !s->variants)
            return status;
    }
    return variants_run(s->variants, &(variant_request){r->given, r->run, r->arena},
                        suits_first_plan, &r->error);
}

/* Called and returns with the lock held, but runs without it. Leaves the request idle. */
static void execute(qrt_request *r)
{
    qrt_session *s = r->session;
    bool dropped = s->closing || r->run->cancelled;
    r->state = RUNNING;
    s->running++;
    pthread_mutex_unlock(&s->lock);

    qrt_status status = dropped ? FAIL(&r->error, QRT_CANCELLED, "cancelled") : run_on_engine(r);
    for (size_t i = 0; status == QRT_OK && i < s->outputs.count; i++) {
        const tensor *t = &r->run->outputs[i].tensor;
        r->outputs[i] = (qrt_tensor){
            s->outputs.items[i].name, t->type, (size_t)t->rank, t->shape, t->data, NULL};
    }

    pthread_mutex_lock(&s->lock);
    r->has_outputs = status == QRT_OK;
    r->status = status;
    r->state = IDLE;
    s->running--;
    pthread_cond_broadcast(&s->request_ended);
}

static qrt_status latest_result(const qrt_request *r, qrt_error *error)
{
    if (r->status != QRT_OK && error)
        *error = r->error;
    return r->status;
}

static qrt_status refuse_in_callback(const char *function, qrt_error *error)
{
    return is_dispatcher ? FAIL(error, QRT_INVALID, "a callback must not call %s", function)
                         : QRT_OK;
}

qrt_status qrt_request_run(qrt_request *request, qrt_error *error)
{
    TRY(refuse_in_callback(__func__, error));
    qrt_session *s = request->session;
    pthread_mutex_lock(&s->lock);
    while (request->state == IDLE && request->in_callback)
        pthread_cond_wait(&s->request_ended, &s->lock);
    qrt_status status = request->state != IDLE ? fail_busy(error) : QRT_OK;
    if (status == QRT_OK && s->closing)
        status = fail_closed(error);
    if (status == QRT_OK) {
        request->run->cancelled = false;
        execute(request);
        status = latest_result(request, error);
    }
    pthread_mutex_unlock(&s->lock);
    return status;
}

qrt_status request_run_with(qrt_request *request, const named_tensor *inputs, size_t count,
                            qrt_error *error)
{
    for (size_t i = 0; i < count; i++) {
        const tensor *t = &inputs[i].tensor;
        TRY(qrt_request_set_input(request, inputs[i].name, t->type, (size_t)t->rank, t->shape,
                                  t->data, error));
    }
    return qrt_request_run(request, error);
}

void request_watch_bodies(qrt_request *request, body_watcher w)
{
    request->run->body_watcher = w;
}

void request_set_driver(qrt_request *request, const decoding_driver *driver)
{
    request->driver = driver;
}

/* ---- The queue ---- */

static void enqueue(qrt_session *s, qrt_request *r)
{
    TAILQ_INSERT_TAIL(&s->queue, r, in_queue);
    pthread_cond_signal(&s->has_work);
}

/* Calls the request's callback. Called and returns with the lock held. */
static void call_back(qrt_request *r)
{
    qrt_session *s = r->session;
    qrt_callback callback = r->callback;
    void *user = r->user;
    r->in_callback = true;
    pthread_mutex_unlock(&s->lock);
    if (callback)
        callback(user, r, r->status, r->status == QRT_OK ? NULL : &r->error);
    pthread_mutex_lock(&s->lock);
    r->in_callback = false;
    if (r->state == QUEUED)
        enqueue(s, r);
    pthread_cond_broadcast(&s->request_ended);
    if (r->abandoned && r->state == IDLE) {
        pthread_mutex_unlock(&s->lock);
        destroy(r);
        pthread_mutex_lock(&s->lock);
    }
}

/* Moves cancelled requests to the queue's head, so that they end promptly. Hold the lock. */
static void advance_cancelled(qrt_session *s)
{
    if (!atomic_exchange(&s->has_cancelled, false))
        return;
    for (qrt_request *r = TAILQ_FIRST(&s->queue), *next; r; r = next) {
        next = TAILQ_NEXT(r, in_queue);
        if (r->run->cancelled) {
            TAILQ_REMOVE(&s->queue, r, in_queue);
            TAILQ_INSERT_HEAD(&s->queue, r, in_queue);
        }
    }
}

static void *dispatch(void *session)
{
    qrt_session *s = session;
    is_dispatcher = true;
    pthread_mutex_lock(&s->lock);
    while (!TAILQ_EMPTY(&s->queue) || !s->closing) {
        advance_cancelled(s);
        qrt_request *r = TAILQ_FIRST(&s->queue);
        if (!r) {
            pthread_cond_wait(&s->has_work, &s->lock);
            continue;
        }
        TAILQ_REMOVE(&s->queue, r, in_queue);
        s->queued--;
        execute(r);
        call_back(r);
    }
    pthread_mutex_unlock(&s->lock);
    return NULL;
}

static qrt_status admit(qrt_request *r, qrt_error *error)
{
    qrt_session *s = r->session;
    if (r->state != IDLE)
        return fail_busy(error);
    if (s->closing)
        return fail_closed(error);
    if (r->released)
        return FAIL(error, QRT_CANCELLED, "the request is being released");
    if (s->queued >= s->queue_limit)
        return FAIL(error, QRT_BUSY, "the queue is full: %zu requests are waiting", s->queued);
    for (; s->dispatcher_count < s->stream_count; s->dispatcher_count++)
        TRY(thread_start(&s->dispatchers[s->dispatcher_count], dispatch, s, error));
    return QRT_OK;
}

qrt_status qrt_request_start(qrt_request *request, qrt_callback callback, void *user,
                             qrt_error *error)
{
    qrt_session *s = request->session;
    pthread_mutex_lock(&s->lock);
    qrt_status status = admit(request, error);
    if (status == QRT_OK) {
        request->run->cancelled = false;
        request->callback = callback;
        request->user = user;
        request->state = QUEUED;
        s->queued++;
        if (!request->in_callback)
            enqueue(s, request);
    }
    pthread_mutex_unlock(&s->lock);
    return status;
}

qrt_status qrt_request_wait(qrt_request *request, qrt_error *error)
{
    TRY(refuse_in_callback(__func__, error));
    qrt_session *s = request->session;
    pthread_mutex_lock(&s->lock);
    while (!is_settled(request))
        pthread_cond_wait(&s->request_ended, &s->lock);
    qrt_status status = latest_result(request, error);
    pthread_mutex_unlock(&s->lock);
    return status;
}

void requests_shut_down(qrt_session *session)
{
    pthread_mutex_lock(&session->lock);
    session->closing = true;
    pthread_cond_broadcast(&session->has_work);
    while (session->running)
        pthread_cond_wait(&session->request_ended, &session->lock);
    pthread_mutex_unlock(&session->lock);
    for (size_t i = 0; i < session->dispatcher_count; i++)
        pthread_join(session->dispatchers[i], NULL);
}

/* ---- Forks ---- */

static void end_at_fork(qrt_request *r)
{
    /* A run may have been between freeing an output and replacing it. */
    for (size_t i = 0; r->state == RUNNING && i < r->run->output_count; i++)
        r->run->outputs[i] = (run_state_output){0};
    r->state = IDLE;
    r->has_outputs = false;
    r->status = FAIL(&r->error, QRT_CANCELLED,
                     "the request was in flight when the process was forked; run it again");
}

void requests_after_fork(qrt_session *session)
{
    is_dispatcher = false;
    pthread_cond_init(&session->has_work, NULL);
    pthread_cond_init(&session->request_ended, NULL);
    TAILQ_INIT(&session->queue);
    session->running = session->queued = session->dispatcher_count = 0;
    for (qrt_request *r = TAILQ_FIRST(&session->requests); r; r = TAILQ_NEXT(r, in_session)) {
        r->in_callback = false;
        if (r->state != IDLE)
            end_at_fork(r);
    }
}
