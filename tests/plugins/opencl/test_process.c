/* What loading a driver does to a process. Each test runs in a child, which loads it afresh. */
#include "tests/plugins/opencl/meddler.h"
#include "tests/plugins/opencl/trial.h"
#include "tests/support/child.h"

#include <dlfcn.h>
#include <pthread.h>
#include <semaphore.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/stat.h>
#include <unistd.h>

static void empty_the_caches(void)
{
    setenv("QRT_CACHE_DIR", test_path("cache"), 1);
    setenv("POCL_CACHE_DIR", test_path("pocl"), 1);
}

static int open_with_no_driver(void)
{
    setenv("OCL_ICD_VENDORS", test_path("vendors"), 1);
    unsetenv("OCL_ICD_FILENAMES");
    const device *d = NULL;
    assert_fails(device_open(test_arena, "OPENCL", &d, &test_error), QRT_NOT_FOUND,
                 "no OpenCL driver is installed");
    return EXIT_SUCCESS;
}

static void with_no_driver_the_reason_is_given(void **state)
{
    (void)state;
    assert_int_equal(mkdir(test_path("vendors"), S_IRWXU), 0);
    assert_int_equal(in_child(open_with_no_driver), EXIT_SUCCESS);
}

static int run_without_products(void)
{
    trial t = softmax_trial();
    trial_check(&t, fresh_opencl(), CLOSE);
    assert_null(dlopen("libclblast.so.1", RTLD_NOW | RTLD_NOLOAD));
    return EXIT_SUCCESS;
}

static void clblast_is_not_loaded_without_an_fp32_product(void **state)
{
    (void)state;
    assert_int_equal(in_child(run_without_products), EXIT_SUCCESS);
}

static void host_handler(int number)
{
    _exit(number);
}

static int run_with_handlers(void)
{
    static const int numbers[] = {SIGFPE, SIGSEGV, SIGBUS, SIGILL, SIGINT, SIGTERM, SIGUSR1};
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        signal(numbers[i], host_handler);
    trial t = softmax_trial();
    trial_check(&t, fresh_opencl(), CLOSE);
    for (size_t i = 0; i < COUNT_OF(numbers); i++)
        assert_true(signal(numbers[i], SIG_DFL) == host_handler);
    return EXIT_SUCCESS;
}

static void signal_handlers_survive_a_build_and_a_cached_start(void **state)
{
    (void)state;
    empty_the_caches();
    assert_int_equal(in_child(run_with_handlers), EXIT_SUCCESS);
    assert_int_equal(in_child(run_with_handlers), EXIT_SUCCESS);
}

static sem_t time_to_exit;

/* By now the driver has registered the destructors of its first build, and has more to compile. */
static void let_the_host_exit(void)
{
    enum { PAUSE_MICROSECONDS = 200000 };
    usleep(PAUSE_MICROSECONDS);
    sem_post(&time_to_exit);
    usleep(PAUSE_MICROSECONDS);
}

static void *compile_and_run(void *opened)
{
    trial t = softmax_trial();
    qrt_request *request = NULL;
    trial_run_on(&t, test_arena, opened, &request);
    return NULL;
}

static int exit_while_compiling(void)
{
    sem_init(&time_to_exit, 0, 0);
    meddle.during_build = let_the_host_exit;
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, compile_and_run, (void *)fresh_opencl()), 0);
    pthread_detach(thread);
    sem_wait(&time_to_exit);
    return EXIT_SUCCESS;
}

static void exiting_in_the_middle_of_a_compile_does_not_crash(void **state)
{
    (void)state;
    empty_the_caches();
    assert_int_equal(in_child(exit_while_compiling), EXIT_SUCCESS);
}

static int look_for_a_device(void)
{
    require_opencl();
    return EXIT_SUCCESS;
}

int main(void)
{
    if (in_child(look_for_a_device) == EXIT_SKIPPED)
        return EXIT_SKIPPED;
    const struct CMUnitTest tests[] = {
        TEST(with_no_driver_the_reason_is_given),
        TEST(clblast_is_not_loaded_without_an_fp32_product),
        TEST(signal_handlers_survive_a_build_and_a_cached_start),
        TEST(exiting_in_the_middle_of_a_compile_does_not_crash),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
