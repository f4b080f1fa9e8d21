/* Whatever the host program has set, qrt gives the same results and leaves it so. */
#include "core/base/json.h"
#include "core/base/map.h"
#include "tests/cli/program.h"
#include "tests/service/process.h"
#include "tests/support/by_hand.h"
#include "tests/support/running.h"

#include <ctype.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>
#include <locale.h>
#include <pthread.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <unistd.h>

static const char *source, *sentences, *output;
static const char *expected;
static void (*inspect_host)(void); /* in each hook and message */
static size_t inspections;

static int inspect_in_hook(void *user, const char *stage, size_t done, size_t total)
{
    if (inspect_host)
        inspect_host();
    inspections++;
    return 0;
}

static void inspect_in_message(void *user, qrt_log_level level, const char *message)
{
    inspect_in_hook(NULL, "", 0, 0);
}

static const char *hash_of(const char *name)
{
    bytes content;
    assert_ok(file_load(test_arena, path_join(test_arena, output, name), &content, &test_error));
    return arena_printf(test_arena, "%zx", (size_t)hash_bytes(content.data, content.size));
}

/* Quantizes and classifies, with a fraction and a capital I among the options, and sums up all that
 * came of it. */
static const char *whole_job(void)
{
    const qrt_hooks hooks = {sizeof hooks, .progress = inspect_in_hook};
    qrt_set_log_handler(inspect_in_message, NULL);
    assert_ok(qrt_quantize(
        source, output,
        WORDS("data", sentences, "threads", "2", "approach", "STATIC", "smoothing", "0.25"), &hooks,
        NULL, &test_error));
    qrt_model *m = NULL;
    qrt_result *result = NULL;
    assert_ok(
        qrt_model_open(output, WORDS("threads", "2", "task", "CLASSIFICATION"), &m, &test_error));
    assert_ok(
        qrt_classify(m, WORDS("THIS FILM IS FINE"), NULL, 1, NULL, &hooks, &result, &test_error));
    const char *summary = arena_printf(test_arena, "%s %s %s", qrt_result_json(result, 0),
                                       hash_of("model.onnx"), hash_of("recipe.ini"));
    qrt_result_release(result);
    qrt_model_close(m);
    return summary;
}

static void prepare(void)
{
    source = tiny_model("model", TINY_CLASSIFIER);
    sentences = sentence_file("sentences.txt", 8);
    output = test_path("int8");
    expected = whole_job();
}

static int same_job_under(void (*inspection)(void))
{
    inspection();
    inspect_host = inspection;
    inspections = 0;
    assert_string_equal(whole_job(), expected);
    assert_true(inspections > 0);
    inspection();
    return EXIT_SUCCESS;
}

/* ---- Locale and arithmetic ---- */

static void assert_turkish(void)
{
    assert_string_equal(arena_printf(test_arena, "%.1f", 0.5), "0,5");
    assert_int_not_equal(tolower('I'), 'i');
}

static int work_in_turkish(void)
{
    setenv("LOCPATH", test_path(""), 1);
    if (system(arena_printf(test_arena, "localedef -i tr_TR -f ISO-8859-9 '%s' 2>/dev/null",
                            test_path("made"))) != 0 ||
        !setlocale(LC_ALL, "made"))
        return child_skips("localedef cannot make tr_TR; install the package `locales`");
    same_job_under(assert_turkish);
    setlocale(LC_ALL, "C");
    _exit(EXIT_SUCCESS); /* the C library keeps what it has loaded */
}

static void a_decimal_comma_and_a_dotless_i_change_nothing(void **state)
{
    prepare();
    assert_child_passes(work_in_turkish);
}

static int traps;

static void assert_odd_arithmetic(void)
{
    assert_int_equal(fegetround(), FE_UPWARD);
    assert_int_equal(fegetexcept(), traps);
}

static int work_with_odd_arithmetic(void)
{
    fesetround(FE_UPWARD);
    feenableexcept(FE_INVALID | FE_DIVBYZERO | FE_OVERFLOW | FE_UNDERFLOW);
    traps = fegetexcept(); /* many Arm processors have none */
    return same_job_under(assert_odd_arithmetic);
}

static void another_rounding_and_traps_change_nothing(void **state)
{
    prepare();
    assert_child_passes(work_with_odd_arithmetic);
}

/* ---- Signals and descriptors ---- */

static void host_handler(int number)
{
}

static bool is_catchable(int number)
{
    return number != SIGKILL && number != SIGSTOP && number != SIGABRT && number != SIGALRM;
}

static bool accepts_sigterm(const char *status)
{
    const char *mask = strstr(status, "SigBlk:") + strlen("SigBlk:");
    return !(strtoull(mask, NULL, 16) >> (SIGTERM - 1) & 1);
}

static void assert_own_signals(void)
{
    sigset_t mask;
    pthread_sigmask(SIG_SETMASK, NULL, &mask);
    for (int number = 1; number <= SIGSYS; number++) {
        struct sigaction action;
        sigaction(number, NULL, &action);
        assert_int_equal(action.sa_handler == host_handler, is_catchable(number));
        assert_int_equal(sigismember(&mask, number), number == SIGUSR1);
    }
    assert_false(any_other_thread(accepts_sigterm));
}

static int work_with_handlers(void)
{
    for (int number = 1; number <= SIGSYS; number++)
        if (is_catchable(number))
            signal(number, host_handler);
    sigset_t mask;
    sigemptyset(&mask);
    sigaddset(&mask, SIGUSR1);
    pthread_sigmask(SIG_SETMASK, &mask, NULL);
    return same_job_under(assert_own_signals);
}

static void signals_stay_the_hosts(void **state)
{
    prepare();
    assert_child_passes(work_with_handlers);
}

enum { WATCHED_DESCRIPTORS = 64 };

static void assert_none_survives_exec(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < WATCHED_DESCRIPTORS; descriptor++)
        assert_int_not_equal(fcntl(descriptor, F_GETFD), 0);
}

/* Allocations come at many more moments than hooks do. */
static bool inspect_in_allocation(bool in_arena)
{
    if (!in_arena && gettid() == getpid())
        assert_none_survives_exec();
    return false;
}

static int work_with_descriptors_watched(void)
{
    for (int descriptor = STDERR_FILENO + 1; descriptor < WATCHED_DESCRIPTORS; descriptor++)
        close(descriptor);
    const size_t before = count_entries("/proc/self/fd");
    memory_set_veto(inspect_in_allocation);
    same_job_under(assert_none_survives_exec);
    assert_int_equal(count_entries("/proc/self/fd"), before);
    return EXIT_SUCCESS;
}

static void descriptors_close_on_exec_and_none_is_kept(void **state)
{
    prepare();
    assert_child_passes(work_with_descriptors_watched);
}

/* ---- Libraries that the host uses too ---- */

#define LIBRARY BUILD_DIR "/lib/libqrt.so"

static size_t host_allocations;

static void *host_malloc(size_t size)
{
    host_allocations++;
    return malloc(size);
}

/* Not on the main thread, where the library's exit handler would keep it loaded anyway. */
static void *load_use_and_unload(void *unused)
{
    void *library = dlopen(LIBRARY, RTLD_NOW);
    assert_non_null(library);
    qrt_model *m = NULL;
    assert_ok(((__typeof__(&qrt_model_open))dlsym(library, "qrt_model_open"))(
        source, WORDS("threads", "1"), &m, &test_error));
    ((__typeof__(&qrt_model_close))dlsym(library, "qrt_model_close"))(m);
    dlclose(library);
    return NULL;
}

static int work_beside_jansson(void)
{
    json_set_alloc_funcs(host_malloc, free);
    pthread_t thread;
    assert_int_equal(pthread_create(&thread, NULL, load_use_and_unload, NULL), 0);
    pthread_join(thread, NULL);
    assert_non_null(dlopen(LIBRARY, RTLD_NOW | RTLD_NOLOAD));
    json_malloc_t allocator = NULL;
    json_get_alloc_funcs(&allocator, NULL);
    assert_true(allocator == host_malloc);
    assert_true(host_allocations > 0);
    return EXIT_SUCCESS;
}

static void jansson_keeps_the_hosts_allocator_even_after_dlclose(void **state)
{
    source = tiny_model("model", TINY_CLASSIFIER);
    assert_child_passes(work_beside_jansson);
}

/* ---- A bare container ---- */

static void assert_read_only(void)
{
    assert_int_not_equal(mkdir(test_path("probe"), S_IRWXU), 0);
}

static int work_in_a_bare_container(void)
{
    enum { UNKNOWN_USER = 54321, DISK_KIBIBYTES = 4096 };
    const char *disk = test_path("disk");
    mkdir(disk, S_IRWXU);
    struct mount_attr read_only = {.attr_set = MOUNT_ATTR_RDONLY};
    if (!enter_own_namespaces(UNKNOWN_USER) ||
        mount_setattr(AT_FDCWD, "/", AT_RECURSIVE, &read_only, sizeof read_only) != 0 ||
        !mount_small_disk(disk, DISK_KIBIBYTES))
        return child_skips("this system does not permit a namespace with a read-only root");
    clearenv();
    setenv("CMOCKA_TEST_ABORT", "1", 1);
    output = test_path("disk/int8");
    same_job_under(assert_read_only);

    assert_int_equal(chdir(disk), 0);
    const char *program = "env -i '" BUILD_DIR "/bin/qrt'";
    assert_int_equal(system(arena_printf(test_arena,
                                         "%s quantize ../model -o again --threads 1 >log 2>&1 && "
                                         "%s run again --text fine --threads 1 >answer",
                                         program, program)),
                     0);
    assert_contains(read_text("disk/answer"), "TIVE");
    return EXIT_SUCCESS;
}

static void a_read_only_root_no_home_and_an_unknown_user_are_enough(void **state)
{
    prepare();
    assert_child_passes(work_in_a_bare_container);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_decimal_comma_and_a_dotless_i_change_nothing),
        TEST(another_rounding_and_traps_change_nothing),
        TEST(signals_stay_the_hosts),
        TEST(descriptors_close_on_exec_and_none_is_kept),
        TEST(jansson_keeps_the_hosts_allocator_even_after_dlclose),
        TEST(a_read_only_root_no_home_and_an_unknown_user_are_enough),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
