/* A forked child uses and closes what it inherits, whatever the parent's threads were doing. */
#include "core/runtime/session_state.h"
#include "tests/core/runtime/mocks.h"
#include "tests/service/process.h"
#include "tests/support/by_hand.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tiny_t5.h"
#include "tests/support/tokens.h"

#include <pthread.h>
#include <semaphore.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { HANG_SECONDS = 60 };

/* What the children inherit. */
static const char *path;
static qrt_session *session;
static qrt_request *request;
static token_batch batch;
static tensor expected;
static int (*child_body)(void);

/* A child leaves the memory of the parent's other threads unfreed, which is no leak of its own. */
static int run_child_body(void)
{
    alarm(HANG_SECONDS);
    _exit(child_body());
}

static void assert_in_child_at_once(int (*body)(void))
{
    child_body = body;
    assert_child_passes(run_child_body);
}

static bool is_awake(const char *status)
{
    return !strstr(status, "State:\tS");
}

/* A thread that is still starting may hold a sanitizer's lock, which the child would inherit. */
static void assert_in_child(int (*body)(void))
{
    while (any_other_thread(is_awake))
        usleep(1000);
    assert_in_child_at_once(body);
}

static void open_classifier(const char *const *options)
{
    assert_ok(qrt_session_open(path, options, &session, &test_error));
    assert_ok(qrt_request_create(session, &request, &test_error));
}

static void close_session(void)
{
    qrt_request_release(request);
    qrt_session_close(session);
}

static void prepare_classifier(const char *const *options)
{
    path = tiny_model("model", TINY_CLASSIFIER);
    batch = random_tokens(2, 7);
    open_classifier(options);
    expected = run_tokens(request, &batch);
}

static void assert_answers(void)
{
    tensor got = run_tokens(request, &batch);
    assert_close(&got, &expected, 0, 0);
    assert_ok(qrt_request_start(request, NULL, NULL, &test_error));
    assert_ok(qrt_request_wait(request, &test_error));
    got = output_at(request, 0);
    assert_close(&got, &expected, 0, 0);
}

/* The linker sends qrt's calls of dlopen here. */
static atomic_int libraries_opened;
void *real_dlopen(const char *file, int flags) __asm__("__real_dlopen");
void *counting_dlopen(const char *file, int flags) __asm__("__wrap_dlopen");

void *counting_dlopen(const char *file, int flags)
{
    libraries_opened++;
    return real_dlopen(file, flags);
}

static int close_only(void)
{
    close_session();
    return EXIT_SUCCESS;
}

static int use_old_and_new(void)
{
    assert_answers();
    close_session();
    /* A driver may have been loading at the fork, which leaves dlopen unusable. */
    const int opened_before = libraries_opened;
    open_classifier(WORDS("threads", "2"));
    assert_answers();
    assert_true(opened_before > 0 && libraries_opened == opened_before);
    return close_only();
}

static int use_and_fork_again(void)
{
    assert_answers();
    assert_in_child(use_old_and_new);
    return close_only();
}

static void an_idle_session_works_in_children_and_grandchildren(void **state)
{
    prepare_classifier(WORDS("threads", "4", "streams", "2"));
    assert_answers();
    assert_in_child(close_only);
    assert_in_child(use_and_fork_again);
    assert_answers();
    close_session();
}

static int compare_devices(void)
{
    run_state *j = run_state_create(test_arena, session->engine->graphs.items[0], 0);
    j->inputs[0] = random_tensor(2, (int64_t[]){4096, 2});
    assert_ok(engine_run(session->engine, j, &test_error));
    j->seconds = HANG_SECONDS; /* enough to start the search */
    for (int i = 0; i < 2; i++)
        auto_selection_observe(session->auto_selection, j);
    while (sessions_are_searching())
        usleep(1000);
    assert_true(has_logged("for 2 request(s) at once"));
    return EXIT_SUCCESS;
}

static void a_child_compares_devices_on_streams_that_it_has_not_used(void **state)
{
    use_plugins("");
    const session_options options = {.device = "AUTO:CPU,REFERENCE", .threads = 4, .streams = 2};
    assert_ok(session_create(test_arena, mock_model(), &options, &session, &test_error));
    assert_in_child(compare_devices);
}

/* ---- A fork at any moment ---- */

static atomic_bool stopping;

static void start_again(void *user, qrt_request *r, qrt_status status, const qrt_error *error)
{
    if (!stopping)
        qrt_request_start(r, start_again, NULL, NULL);
}

static void *keep_opening(void *unused)
{
    while (!stopping) {
        qrt_session *other = NULL;
        qrt_session_open(path, WORDS("threads", "1"), &other, NULL);
        qrt_session_close(other);
    }
    return NULL;
}

static void *keep_running(void *unused)
{
    while (!stopping) {
        qrt_request *own = NULL;
        if (qrt_request_create(session, &own, NULL) == QRT_OK &&
            set_tokens(own, &batch, NULL) == QRT_OK)
            qrt_request_run(own, NULL);
        qrt_request_release(own);
    }
    return NULL;
}

static void ignore_message(void *user, qrt_log_level level, const char *message)
{
}

static void a_busy_session_works_in_the_child(void **state)
{
    enum { FORKS = 25 };
    qrt_set_log_handler(ignore_message, NULL);
    prepare_classifier(WORDS("threads", "2", "streams", "2"));
    assert_ok(qrt_request_start(request, start_again, NULL, &test_error));
    pthread_t threads[2];
    assert_int_equal(pthread_create(&threads[0], NULL, keep_opening, NULL), 0);
    assert_int_equal(pthread_create(&threads[1], NULL, keep_running, NULL), 0);
    for (int i = 0; i < FORKS; i++)
        assert_in_child_at_once(use_old_and_new);
    stopping = true;
    for (size_t i = 0; i < COUNT_OF(threads); i++)
        pthread_join(threads[i], NULL);
    close_session();
}

static named_tensor matrix;

static void *keep_multiplying(void *own)
{
    while (!stopping)
        request_run_with(own, &matrix, 1, NULL);
    return NULL;
}

static int multiply(void)
{
    return request_run_with(request, &matrix, 1, NULL);
}

static void a_fork_during_a_product_does_not_stop_the_childs(void **state)
{
    enum { FORKS = 10 };
    builder b = new_builder();
    value *x = hand_input(&b, QRT_F32, "[count,rows,rows]");
    graph_add_output(b.graph, "y", BUILD(&b, OP_MATMUL, x, x));
    matrix = (named_tensor){x->name, random_tensor(3, (int64_t[]){100, 4, 4})};
    const session_options options = {.device = "CPU", .threads = 1};
    request = open_request(b.graph, options);
    qrt_request *busy = open_request(b.graph, options);
    assert_ok(request_run_with(busy, &matrix, 1, &test_error));
    stopping = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, keep_multiplying, busy), 0);
    for (int i = 0; i < FORKS; i++)
        assert_in_child_at_once(multiply);
    stopping = true;
    pthread_join(thread, NULL);
}

/* ---- A fork at chosen moments ---- */

static sem_t arrived, may_go_on;
static atomic_bool has_paused;

/* The first thread to come waits here. */
static void pause_once(void)
{
    if (atomic_exchange(&has_paused, true))
        return;
    sem_post(&arrived);
    sem_wait(&may_go_on);
}

static void fork_while_paused(void *(*other_thread)(void *), int (*body)(void))
{
    sem_init(&arrived, 0, 0);
    sem_init(&may_go_on, 0, 0);
    has_paused = false;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, other_thread, NULL), 0);
    sem_wait(&arrived);
    assert_in_child(body);
    sem_post(&may_go_on);
    pthread_join(thread, NULL);
}

static void pause_in_handler(void *user, qrt_log_level level, const char *message)
{
    pause_once();
}

static void *say_something(void *unused)
{
    log_info("something");
    return NULL;
}

static void a_fork_during_a_message_does_not_stop_the_childs(void **state)
{
    prepare_classifier(WORDS("threads", "1"));
    qrt_set_log_handler(pause_in_handler, NULL);
    fork_while_paused(say_something, use_old_and_new);
    qrt_set_log_handler(NULL, NULL);
    close_session();
}

static qrt_model *translator;
static const char *translation;

static int pause_at_piece(void *user, size_t index, const char *piece, int is_last)
{
    pause_once();
    return 0;
}

static qrt_result *translate(const qrt_hooks *hooks)
{
    qrt_result *result = NULL;
    qrt_generate(translator, WORDS("a good film"), 1, WORDS("max_new_tokens", "4"), hooks, &result,
                 NULL);
    return result;
}

static void *translate_with_a_pause(void *unused)
{
    qrt_result_release(translate(&(qrt_hooks){sizeof(qrt_hooks), .piece = pause_at_piece}));
    return NULL;
}

static int translate_and_close(void)
{
    const qrt_result *result = translate(NULL);
    assert_non_null(result);
    assert_string_equal(qrt_result_json(result, 0), translation);
    qrt_model_close(translator);
    return EXIT_SUCCESS;
}

static void a_model_in_the_middle_of_a_generation_works_in_the_child(void **state)
{
    assert_ok(
        qrt_model_open(tiny_t5("t5", TINY_T5), WORDS("threads", "2"), &translator, &test_error));
    qrt_result *result = translate(NULL);
    translation = qrt_result_json(result, 0);
    fork_while_paused(translate_with_a_pause, translate_and_close);
    qrt_result_release(result);
    qrt_model_close(translator);
}

/* ---- Devices that have a driver ---- */

static void open_mock(const char *device_name)
{
    const session_options options = {.device = device_name, .threads = 1};
    assert_ok(session_create(NULL, mock_model(), &options, &session, &test_error));
    assert_ok(qrt_request_create(session, &request, &test_error));
    set_mock_input(request);
}

static int meet_refusals(void)
{
    assert_fails(qrt_request_wait(request, &test_error), QRT_CANCELLED, "forked");
    assert_null(qrt_request_output(request, 0));
    assert_fails(qrt_request_run(request, &test_error), QRT_DEVICE, "forked");
    close_session();
    assert_fails(session_create(NULL, mock_model(), &(session_options){.device = "HELD"}, &session,
                                &test_error),
                 QRT_DEVICE, "forked");
    return EXIT_SUCCESS;
}

static void a_driver_is_refused_in_the_child_and_a_request_in_flight_has_ended(void **state)
{
    use_plugins("[HELD]\nrun_gate = gate\n" MOCK_FILE);
    open_mock("HELD");
    assert_ok(qrt_request_start(request, NULL, NULL, &test_error));
    await_file("gate.reached");
    assert_in_child(meet_refusals);
    test_write_text("gate", "");
    assert_ok(qrt_request_wait(request, &test_error));
    assert_mock_output(request);
    close_session();
}

static int run_on_the_cpu(void)
{
    run_mock_model(request);
    assert_string_equal(session_device(session), "CPU");
    return close_only();
}

static void auto_moves_to_the_cpu_in_a_child_forked_during_its_search(void **state)
{
    use_plugins("[SLOW]\nrun_ms = 500\n" MOCK_FILE "[LATE]\ncompile_gate = gate\n" MOCK_FILE);
    open_mock("AUTO:SLOW,LATE");
    while (!sessions_are_searching())
        run_mock_model(request);
    await_file("gate.reached");
    assert_in_child(run_on_the_cpu);
    test_write_text("gate", "");
    close_session();
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(an_idle_session_works_in_children_and_grandchildren),
#ifndef QRT_SANITIZED /* a sanitizer's own allocator may be locked at the fork */
        TEST(a_busy_session_works_in_the_child),
        TEST(a_fork_during_a_product_does_not_stop_the_childs),
#endif
        TEST(a_fork_during_a_message_does_not_stop_the_childs),
        TEST(a_model_in_the_middle_of_a_generation_works_in_the_child),
        TEST(a_child_compares_devices_on_streams_that_it_has_not_used),
        TEST(a_driver_is_refused_in_the_child_and_a_request_in_flight_has_ended),
        TEST(auto_moves_to_the_cpu_in_a_child_forked_during_its_search),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
