/* AUTO among mocks. Their runs are sleeps of very different lengths, so load changes no verdict. */
#include "tests/core/runtime/mocks.h"

#include <stdlib.h>
#include <sys/wait.h>
#include <unistd.h>

#define SLOW "[SLOW]\nrun_ms = 100\n" MOCK_FILE
#define FAST "[FAST]\njournal = fast\n" MOCK_FILE

typedef struct client {
    qrt_session *session;
    qrt_request *request;
} client;

static client connect_to(session_options options)
{
    client c = {0};
    assert_ok(session_create(test_arena, mock_model(), &options, &c.session, &test_error));
    assert_ok(request_create(test_arena, c.session, &c.request, &test_error));
    return c;
}

static void work_until_logged(client c, const char *words)
{
    while (!has_logged(words))
        run_mock_model(c.request);
}

static void the_fastest_wins_and_is_remembered(void **state)
{
    static const char ini[] = SLOW FAST "[SLOWER]\nrun_ms = 200\njournal = slower\n" MOCK_FILE;
    use_plugins(ini);
    session_options options = {.device = "AUTO:SLOW,FAST,SLOWER"};
    client first = connect_to(options);
    assert_string_equal(session_device(first.session), "SLOW");
    work_until_logged(first, "AUTO: chose");
    assert_string_equal(session_device(first.session), "FAST");
    run_mock_model(first.request);

    const char *journal = text_of("slower");
    assert_true(*journal);
    use_plugins(ini);
    client second = connect_to(options);
    work_until_logged(second, "AUTO: chose");
    assert_true(has_logged("chose FAST, which was fastest when last measured"));
    assert_string_equal(text_of("slower"), journal);
}

static void streams_move_together_under_the_throughput_hint(void **state)
{
    use_plugins(SLOW FAST);
    client c = connect_to(
        (session_options){.device = "AUTO:SLOW,FAST", .hint = HINT_THROUGHPUT, .threads = 3});
    work_until_logged(c, "AUTO: chose FAST");
    assert_true(has_logged("for 3 request(s) at once"));
    run_mock_model(c.request);
}

static void requests_are_answered_during_a_slow_compile(void **state)
{
    use_plugins(SLOW "[LATE]\ncompile_gate = gate\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:SLOW,LATE"});
    while (!file_exists("gate.reached"))
        run_mock_model(c.request);
    run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "SLOW");
    test_write_text("gate", "");
    work_until_logged(c, "AUTO: chose LATE");
}

static void a_little_work_stays_on_the_cpu_and_opens_nothing_else(void **state)
{
    use_plugins(FAST);
    static const char *const choices[] = {"AUTO", "auto:fast, cpu"};
    for (size_t i = 0; i < COUNT_OF(choices); i++) {
        client c = connect_to((session_options){.device = choices[i]});
        run_mock_model(c.request);
        assert_string_equal(session_device(c.session), "CPU");
    }
    assert_string_equal(text_of("fast"), "");
}

static void plain_auto_tries_every_device_that_allows_it(void **state)
{
    use_plugins("[SLOW]\nrun_ms = 100\njournal = slow\n" MOCK_FILE
                "[SHY]\nonly_when_named = yes\njournal = shy\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO"});
    named_tensor x = {"x", random_tensor(2, (int64_t[]){50000, 2})};
    while (!has_logged("AUTO: chose"))
        assert_ok(request_run_with(c.request, &x, 1, &test_error));
    assert_true(has_logged("AUTO: chose CPU, the fastest"));
    assert_true(*text_of("slow"));
    assert_string_equal(text_of("shy"), "");
}

static void one_device_keeps_the_first_that_is_listed(void **state)
{
    use_plugins(SLOW FAST);
    client c = connect_to((session_options){.device = "AUTO:SLOW,FAST,CPU", .one_device = true});
    for (int i = 0; i < 13; i++)
        run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "SLOW");
    assert_string_equal(text_of("fast"), "");
}

static void no_failure_loses_a_request(void **state)
{
    use_plugins("[A]\nfail = compile\n" MOCK_FILE "[B]\nfail = bind\n" MOCK_FILE
                "[C]\nfail = 2\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:A,B,C"});
    assert_true(has_logged("warning: AUTO: A cannot compile the model: as asked"));
    for (int i = 0; i < 4; i++) {
        run_mock_model(c.request);
        assert_string_equal(session_device(c.session), i < 2 ? "C" : "CPU");
    }
    assert_true(has_logged("warning: AUTO: B failed, so C takes over"));
    assert_true(has_logged("warning: AUTO: C failed, so CPU takes over: C: as asked"));
}

static void an_io_error_of_the_device_itself_loses_no_request(void **state)
{
    use_plugins("[A]\nfail = 0\nfail_io = 1\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:A"});
    run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "CPU");
}

static void a_named_device_fails_in_the_open(void **state)
{
    use_plugins("[C]\nfail = 0\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "C"});
    set_mock_input(c.request);
    assert_fails(qrt_request_run(c.request, &test_error), QRT_DEVICE, "C: as asked");
    assert_null(qrt_request_output(c.request, 0));
}

static void a_list_may_name_absent_hardware_but_not_nonsense(void **state)
{
    use_plugins("");
    assert_string_equal(
        session_device(connect_to((session_options){.device = "AUTO:GPU,CPU"}).session), "CPU");
    qrt_session *s = NULL;
    assert_fails(session_create(test_arena, mock_model(), &(session_options){.device = "AUTO:GPU"},
                                &s, &test_error),
                 QRT_NOT_FOUND, "no device \"GPU\"");
    assert_fails(session_create(test_arena, mock_model(),
                                &(session_options){.device = "AUTO:CUP,CPU"}, &s, &test_error),
                 QRT_NOT_FOUND, "no device \"CUP\"");
    assert_fails(session_create(test_arena, mock_model(),
                                &(session_options){.device = "AUTO:CPU GPU"}, &s, &test_error),
                 QRT_NOT_FOUND, "no device \"CPU GPU\"");
}

static void exit_waits_for_a_compile_that_is_under_way(void **state)
{
    use_plugins(SLOW "[LATE]\ncompile_gate = gate\n" MOCK_FILE);
    fflush(NULL);
    pid_t child = fork();
    if (child == 0) {
        client c = connect_to((session_options){.device = "AUTO:SLOW,LATE"});
        while (!file_exists("gate.reached"))
            run_mock_model(c.request);
        test_write_text("leaving", "");
        exit(0);
    }
    await_file("leaving");
    usleep(100000);
    int status = 0;
    assert_int_equal(waitpid(child, &status, WNOHANG), 0);
    test_write_text("gate", "");
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_true(WIFEXITED(status));
}

static void a_forked_child_does_not_wait_for_its_parents_compile(void **state)
{
    use_plugins(SLOW "[LATE]\ncompile_gate = gate\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:SLOW,LATE"});
    while (!file_exists("gate.reached"))
        run_mock_model(c.request);
    pid_t child = fork();
    if (child == 0)
        _exit(sessions_are_searching());
    test_write_text("gate", "");
    int status = 0;
    assert_int_equal(waitpid(child, &status, 0), child);
    assert_int_equal(status, 0);
}

static void a_verdict_is_not_remembered_if_a_candidate_failed(void **state)
{
    use_plugins(SLOW "[FLAKY]\nfail = 1\n" MOCK_FILE);
    work_until_logged(connect_to((session_options){.device = "AUTO:SLOW,FLAKY"}), "AUTO: chose");
    assert_false(folder_exists("cache"));
}

static void a_request_that_no_device_can_run_costs_none_its_place(void **state)
{
    use_plugins("[A]\nfail = 0\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:CPU,A"});
    run_mock_model(c.request);
    named_tensor larger = {"x", random_tensor(2, (int64_t[]){3, 2})};
    memory_fail_nth(2); /* the first is the output's */
    assert_fails(request_run_with(c.request, &larger, 1, &test_error), QRT_DEVICE, "as asked");
    run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "CPU");
}

static void the_cpu_stays_the_last_resort_after_running_out_of_memory(void **state)
{
    use_plugins("[A]\nfail = 1\n" MOCK_FILE);
    client c = connect_to((session_options){.device = "AUTO:CPU,A"});
    memory_fail_nth(2);
    run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "A");
    run_mock_model(c.request);
    assert_string_equal(session_device(c.session), "CPU");
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(exit_waits_for_a_compile_that_is_under_way),
        TEST(the_fastest_wins_and_is_remembered),
        TEST(streams_move_together_under_the_throughput_hint),
        TEST(requests_are_answered_during_a_slow_compile),
        TEST(a_little_work_stays_on_the_cpu_and_opens_nothing_else),
        TEST(plain_auto_tries_every_device_that_allows_it),
        TEST(one_device_keeps_the_first_that_is_listed),
        TEST(no_failure_loses_a_request),
        TEST(an_io_error_of_the_device_itself_loses_no_request),
        TEST(a_named_device_fails_in_the_open),
        TEST(a_list_may_name_absent_hardware_but_not_nonsense),
        TEST(a_forked_child_does_not_wait_for_its_parents_compile),
        TEST(a_verdict_is_not_remembered_if_a_candidate_failed),
        TEST(a_request_that_no_device_can_run_costs_none_its_place),
        TEST(the_cpu_stays_the_last_resort_after_running_out_of_memory),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
