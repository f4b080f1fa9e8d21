#include "tests/core/runtime/mocks.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tokens.h"

#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

enum { CLIENTS = 6, BATCHES = 8, ROUNDS = 40 };

typedef struct workload {
    qrt_session *session;
    token_batch batches[BATCHES];
    tensor expected[BATCHES];
    atomic_int right, next;
} workload;

static workload *new_workload(const char *const *options)
{
    workload *w = ARENA_NEW(test_arena, workload, 1);
    const char *path = tiny_model("model", TINY_CLASSIFIER);
    qrt_request *alone = open_request(optimized_model(path), (session_options){.threads = 1});
    for (int i = 0; i < BATCHES; i++) {
        w->batches[i] = random_tokens(1 + test_random(3), 1 + test_random(TINY_POSITIONS));
        w->expected[i] = run_tokens(alone, &w->batches[i]);
    }
    assert_ok(qrt_session_open(path, options, &w->session, &test_error));
    return w;
}

static void count_if_right(workload *w, const qrt_request *request, int batch)
{
    const qrt_tensor *got = qrt_request_output(request, 0);
    w->right +=
        got && memcmp(got->data, w->expected[batch].data, tensor_bytes(&w->expected[batch])) == 0;
}

static void *be_a_client(void *context)
{
    workload *w = context;
    qrt_request *request = NULL;
    qrt_request_create(w->session, &request, NULL);
    for (int round = 0; round < ROUNDS; round++) {
        int batch = w->next++ % BATCHES;
        set_tokens(request, &w->batches[batch], NULL);
        if (round % 2)
            qrt_request_run(request, NULL);
        else if (qrt_request_start(request, NULL, NULL, NULL) == QRT_OK)
            qrt_request_wait(request, NULL);
        count_if_right(w, request, batch);
    }
    qrt_request_release(request);
    return NULL;
}

static void many_threads_get_their_own_answers(void **state)
{
    workload *w =
        new_workload((const char *[]){"device", "CPU", "threads", "4", "streams", "2", NULL});
    pthread_t clients[CLIENTS];
    for (int i = 0; i < CLIENTS; i++)
        assert_int_equal(pthread_create(&clients[i], NULL, be_a_client, w), 0);
    for (int i = 0; i < CLIENTS; i++)
        pthread_join(clients[i], NULL);
    qrt_session_close(w->session);
    assert_int_equal(w->right, CLIENTS * ROUNDS);
}

static void run_again_or_release(void *user, qrt_request *request, qrt_status status,
                                 const qrt_error *error)
{
    workload *w = user;
    if (status == QRT_OK)
        count_if_right(w, request, 0);
    if (status != QRT_OK || qrt_request_start(request, run_again_or_release, w, NULL) != QRT_OK) {
        qrt_request_release(request);
        w->next++;
    }
}

static void closing_ends_requests_that_restart_themselves(void **state)
{
    workload *w =
        new_workload((const char *[]){"device", "CPU", "hint", "throughput", "threads", "3", NULL});
    assert_int_equal(qrt_session_streams(w->session), 3);
    for (int i = 0; i < CLIENTS; i++) {
        qrt_request *request = NULL;
        assert_ok(qrt_request_create(w->session, &request, &test_error));
        assert_ok(set_tokens(request, &w->batches[0], &test_error));
        assert_ok(qrt_request_start(request, run_again_or_release, w, &test_error));
    }
    while (w->right < ROUNDS)
        usleep(1000);
    qrt_session_close(w->session);
    assert_int_equal(w->next, CLIENTS);
}

/* ---- With one request held inside the device ---- */

enum { QUEUE_LIMIT = 2, HELD = QUEUE_LIMIT + 2 };

typedef struct held {
    qrt_session *session;
    qrt_request *requests[HELD];
    atomic_int calls;
} held;

static void count_call(void *user, qrt_request *request, qrt_status status, const qrt_error *error)
{
    ((held *)user)->calls++;
}

/* The first request is running, the next two are queued, and the last is idle. */
static held *hold(arena *owner)
{
    use_plugins("[GATED]\nrun_gate = gate\n" MOCK_FILE);
    held *h = ARENA_NEW(test_arena, held, 1);
    session_options options = {.device = "GATED", .queue_limit = QUEUE_LIMIT};
    assert_ok(session_create(owner, mock_model(), &options, &h->session, &test_error));
    for (int i = 0; i < HELD; i++) {
        assert_ok(request_create(test_arena, h->session, &h->requests[i], &test_error));
        set_mock_input(h->requests[i]);
        if (i < HELD - 1)
            assert_ok(qrt_request_start(h->requests[i], count_call, h, &test_error));
        await_file("gate.reached");
    }
    return h;
}

static void a_full_queue_and_a_request_in_flight_are_busy(void **state)
{
    held *h = hold(test_arena);
    assert_fails(qrt_request_start(h->requests[3], NULL, NULL, &test_error), QRT_BUSY,
                 "queue is full");
    assert_fails(qrt_request_start(h->requests[1], NULL, NULL, &test_error), QRT_BUSY, "in flight");
    assert_fails(qrt_request_run(h->requests[0], &test_error), QRT_BUSY, "in flight");
    test_write_text("gate", "");
    assert_ok(qrt_request_wait(h->requests[2], &test_error));
    assert_mock_output(h->requests[2]);
    assert_int_equal(h->calls, 3);
}

static void cancelling_ends_queued_and_running_requests(void **state)
{
    held *h = hold(test_arena);
    qrt_request_cancel(h->requests[0]);
    qrt_request_cancel(h->requests[2]);
    test_write_text("gate", "");
    assert_fails(qrt_request_wait(h->requests[0], &test_error), QRT_CANCELLED, "cancelled");
    assert_fails(qrt_request_wait(h->requests[2], &test_error), QRT_CANCELLED, "cancelled");
    assert_ok(qrt_request_wait(h->requests[1], &test_error));
    assert_int_equal(h->calls, 3);
    run_mock_model(h->requests[0]);
}

static void *close_session(void *session)
{
    qrt_session_close(session);
    return NULL;
}

static void closing_finishes_the_running_request_and_cancels_the_rest(void **state)
{
    held *h = hold(NULL);
    pthread_t closer;
    assert_int_equal(pthread_create(&closer, NULL, close_session, h->session), 0);
    while (qrt_request_start(h->requests[3], NULL, NULL, NULL) == QRT_BUSY)
        usleep(1000);
    test_write_text("gate", "");
    pthread_join(closer, NULL);
    assert_int_equal(h->calls, 3);
    assert_mock_output(h->requests[0]);
    assert_fails(qrt_request_wait(h->requests[1], &test_error), QRT_CANCELLED, "cancelled");
    assert_fails(qrt_request_run(h->requests[0], &test_error), QRT_CANCELLED, "closed");
}

static void always_run_again(void *user, qrt_request *request, qrt_status status,
                             const qrt_error *error)
{
    ++*(atomic_int *)user;
    qrt_request_start(request, always_run_again, user, NULL);
}

static void releasing_ends_a_request_that_restarts_itself(void **state)
{
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    atomic_int calls = 0;
    assert_ok(session_create(test_arena, mock_model(), &(session_options){.device = "CPU"},
                             &session, &test_error));
    assert_ok(qrt_request_create(session, &request, &test_error));
    set_mock_input(request);
    assert_ok(qrt_request_start(request, always_run_again, &calls, &test_error));
    while (calls < 2)
        usleep(1000);
    qrt_request_release(request);
    int at_release = calls;
    usleep(10000);
    assert_int_equal(calls, at_release);
}

static void release_other(void *other, qrt_request *request, qrt_status status,
                          const qrt_error *error)
{
    qrt_request_release(*(qrt_request * _Atomic *)other);
    *(qrt_request * _Atomic *)other = NULL;
}

/* Until then the run reads inputs that the caller is about to free. */
static void a_callback_that_releases_a_running_request_waits_for_it(void **state)
{
    use_plugins("[GATED]\nrun_gate = gate\n" MOCK_FILE);
    qrt_session *session = NULL;
    qrt_request *running = NULL;
    qrt_request *releaser = NULL;
    assert_ok(session_create(test_arena, mock_model(),
                             &(session_options){.device = "GATED", .streams = 2}, &session,
                             &test_error));
    assert_ok(qrt_request_create(session, &running, &test_error));
    assert_ok(request_create(test_arena, session, &releaser, &test_error));
    set_mock_input(running);
    assert_ok(qrt_request_start(running, NULL, NULL, &test_error));
    await_file("gate.reached");
    qrt_request *_Atomic unreleased = running;
    assert_ok(qrt_request_start(releaser, release_other, (void *)&unreleased, &test_error));
    usleep(50000);
    bool waited = unreleased != NULL;
    test_write_text("gate", "");
    qrt_request_wait(releaser, NULL);
    assert_true(waited);
    assert_null(unreleased);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(many_threads_get_their_own_answers),
        TEST(closing_ends_requests_that_restart_themselves),
        TEST(a_full_queue_and_a_request_in_flight_are_busy),
        TEST(cancelling_ends_queued_and_running_requests),
        TEST(closing_finishes_the_running_request_and_cancels_the_rest),
        TEST(releasing_ends_a_request_that_restarts_itself),
        TEST(a_callback_that_releases_a_running_request_waits_for_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
