/* An output is the earlier one or the new one, whole, however its writing ends. */
#include "core/formats/numpy/npz.h"
#include "core/formats/onnx/onnx.h"
#include "core/runtime/devices/host.h"
#include "jobs/save/model_output.h"
#include "tests/cli/program.h"
#include "tests/service/process.h"
#include "tests/support/by_hand.h"
#include "tests/support/running.h"

#include <signal.h>
#include <stdlib.h>
#include <sys/ptrace.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { SIDE = 64, OLD = 1, NEW = 2 };

/* Each writes or reads an output all of whose numbers are its version. */
typedef struct output_kind {
    const char *name;
    size_t entries; /* that it makes in its folder */
    qrt_status (*write)(arena *a, const char *path, int version);
    int (*read)(arena *a, const char *path);
} output_kind;

static tensor filled(arena *a, int version)
{
    float *numbers = ARENA_NEW(a, float, SIDE *SIDE);
    for (int i = 0; i < SIDE * SIDE; i++)
        numbers[i] = (float)version;
    return (tensor){QRT_F32, 2, {SIDE, SIDE}, numbers};
}

static int version_in(tensor t)
{
    const double first = element_real(t.data, t.type, 0);
    assert_true(first == element_real(t.data, t.type, SIDE * SIDE - 1));
    return (int)first;
}

static qrt_status write_arrays_of(arena *a, const char *path, int version)
{
    return npz_write(path, &(named_tensor){"x", filled(a, version)}, 1, &test_error);
}

static int read_arrays(arena *a, const char *path)
{
    named_tensor *arrays = NULL;
    size_t count = 0;
    assert_ok(npz_read(a, path, &arrays, &count, &test_error));
    return version_in(arrays[0].tensor);
}

/* The output's name is in the graph and the numbers in the weights, so that a mixture shows. */
static const graph *graph_of(arena *a, int version)
{
    builder b = {.graph = graph_create(a, "test"), .name = "node", .error = &test_error};
    const tensor weights = filled(a, version);
    value *x = hand_input(&b, QRT_F32, "[rows,64]");
    graph_add_output(b.graph, arena_printf(a, "%d", version),
                     BUILD(&b, OP_MATMUL, x, graph_constant(b.graph, "w", &weights)));
    return b.graph;
}

static qrt_status write_model(arena *a, const char *path, int version)
{
    model_output *output = NULL;
    TRY(model_output_open(a, path, &(model){0}, NULL, &output, &test_error));
    TRY(model_output_write(output, graph_of(a, version), &test_error));
    return model_output_commit(a, output, &test_error);
}

/* As onnx_write does past 2 GiB. */
static qrt_status write_model_and_data(arena *a, const char *path, int version)
{
    model_output *output = NULL;
    TRY(model_output_open(a, path, &(model){0}, NULL, &output, &test_error));
    TRY(onnx_write_shared(&(onnx_part){basename(path), graph_of(a, version)}, 1, output->staging,
                          arena_printf(a, "%s" EXTERNAL_DATA_SUFFIX, basename(path)), &test_error));
    return model_output_commit(a, output, &test_error);
}

static int read_model(arena *a, const char *path)
{
    model m = {0};
    assert_ok(model_read(a, path, &m, &test_error));
    const graph_output *y = &m.graph->outputs.items[0];
    const int version = version_in(constant_tensor(a, y->value->producer->inputs[1]));
    assert_int_equal(strtol(y->name, NULL, 10), version);
    return version;
}

static const output_kind kinds[] = {
    {"out.npz", 1, write_arrays_of, read_arrays},
    {"out.onnx", 1, write_model, read_model},
    {"large.onnx", 2, write_model_and_data, read_model},
    {"folder", 1, write_model, read_model},
};

static const output_kind *kind;
static const char *folder, *target;

static qrt_status write_version(int version)
{
    arena *a = arena_create(test_arena);
    const qrt_status status = kind->write(a, target, version);
    arena_destroy(a);
    return status;
}

static int read_version(void)
{
    arena *a = arena_create(test_arena);
    const int version = kind->read(a, target);
    arena_destroy(a);
    return version;
}

/* A folder also gets a file of the user's. */
static void begin_kind(const output_kind *k, const char *parent)
{
    kind = k;
    folder = arena_printf(test_arena, "%s/%td", parent, k - kinds);
    target = path_join(test_arena, folder, k->name);
    assert_int_equal(mkdir(folder, S_IRWXU), 0);
    assert_ok(write_version(OLD));
    if (folder_exists(target))
        assert_int_equal(mknod(path_join(test_arena, target, "notes"), S_IFREG | S_IRWXU, 0), 0);
}

static void assert_old_and_tidy(void)
{
    assert_int_equal(read_version(), OLD);
    assert_int_equal(count_entries(folder), kind->entries);
    assert_true(!folder_exists(target) || file_exists(path_join(test_arena, target, "notes")));
}

/* ---- A kill ---- */

static int write_when_traced(void)
{
    if (ptrace(PTRACE_TRACEME, 0, NULL, NULL) != 0)
        _exit(child_skips("this system does not permit ptrace"));
    raise(SIGSTOP);
    _exit(write_version(NEW));
}

static bool may_change_files(pid_t child)
{
    static const unsigned long harmless[] = {SYS_newfstatat, SYS_fstat, SYS_mmap,  SYS_munmap,
                                             SYS_brk,        SYS_read,  SYS_close, SYS_getdents64,
                                             SYS_madvise,    SYS_fcntl, SYS_fsync};
    struct __ptrace_syscall_info call = {0};
    ptrace(PTRACE_GET_SYSCALL_INFO, child, sizeof call, &call);
    bool may = call.op == PTRACE_SYSCALL_INFO_ENTRY;
    for (size_t i = 0; i < COUNT_OF(harmless); i++)
        may = may && call.entry.nr != harmless[i];
    return may;
}

/* Kills a writer as it enters the nth such system call. False if it finished before that. */
static bool kill_writer_at(size_t n)
{
    const pid_t child = child_start(write_when_traced);
    int status = 0;
    waitpid(child, &status, 0);
    ptrace(PTRACE_SETOPTIONS, child, NULL, PTRACE_O_TRACESYSGOOD | PTRACE_O_EXITKILL);
    while (WIFSTOPPED(status) && (n -= may_change_files(child)) > 0) {
        ptrace(PTRACE_SYSCALL, child, NULL, NULL);
        waitpid(child, &status, 0);
    }
    if (WIFSTOPPED(status)) {
        kill(child, SIGKILL);
        return child_finish(child) == -SIGKILL;
    }
    if (WIFEXITED(status) && WEXITSTATUS(status) == EXIT_SKIPPED)
        skip();
    assert_int_equal(status, 0);
    return false;
}

static void a_kill_at_any_moment_leaves_a_whole_output_and_the_next_run_tidies_up(void **state)
{
    for (const output_kind *k = kinds; k < kinds + COUNT_OF(kinds); k++) {
        begin_kind(k, test_path("."));
        size_t seen[NEW + 1] = {0}, leftovers = 0;
        for (size_t n = 1; kill_writer_at(n); n++) {
            seen[read_version()]++;
            leftovers += count_entries(folder) > k->entries;
            assert_ok(write_version(OLD));
            assert_old_and_tidy();
        }
        assert_true(seen[OLD] > 0 && seen[NEW] > 0 && leftovers > 0);
    }
}

static void a_run_does_not_take_the_work_of_another_for_a_leftover(void **state)
{
    begin_kind(&kinds[COUNT_OF(kinds) - 1], test_path("."));
    arena *a = arena_create(test_arena);
    model_output *slower = NULL;
    assert_ok(model_output_open(a, target, &(model){0}, NULL, &slower, &test_error));
    assert_ok(model_output_write(slower, graph_of(a, OLD), &test_error));
    assert_ok(write_version(NEW));
    assert_ok(model_output_commit(a, slower, &test_error));
    arena_destroy(a);
    assert_old_and_tidy();
}

static const char *late_file;

/* NOLINTBEGIN(bugprone-reserved-identifier): the linker's --wrap chose these names */
int __real_renameat2(int from_folder, const char *from, int to_folder, const char *to,
                     unsigned how);

int __wrap_renameat2(int from_folder, const char *from, int to_folder, const char *to, unsigned how)
{
    if (late_file)
        assert_int_equal(mknod(late_file, S_IFREG | S_IRWXU, 0), 0);
    late_file = NULL;
    return __real_renameat2(from_folder, from, to_folder, to, how);
}
/* NOLINTEND(bugprone-reserved-identifier) */

static void a_file_that_comes_just_before_the_swap_is_not_lost(void **state)
{
    begin_kind(&kinds[COUNT_OF(kinds) - 1], test_path("."));
    const char *late = late_file = path_join(test_arena, target, "late");
    assert_ok(write_version(NEW));
    assert_null(late_file);
    assert_ok(write_version(OLD));
    assert_true(file_exists(late));
    assert_old_and_tidy();
}

static void a_private_output_stays_private(void **state)
{
    for (const output_kind *k = kinds; k < kinds + COUNT_OF(kinds); k++) {
        begin_kind(k, test_path("."));
        const char *last =
            k->entries > 1 ? arena_printf(test_arena, "%s" EXTERNAL_DATA_SUFFIX, target) : target;
        assert_int_equal(chmod(target, S_IRWXU) | chmod(last, S_IRWXU), 0);
        assert_ok(write_version(NEW));
        struct stat first_info, last_info;
        assert_int_equal(stat(target, &first_info) | stat(last, &last_info), 0);
        assert_int_equal((first_info.st_mode | last_info.st_mode) & ACCESSPERMS, S_IRWXU);
    }
}

/* ---- A full disk ---- */

/* Gives the disk a page more each time, until the write succeeds. */
static void write_as_room_grows(const char *ballast)
{
    static const char page[4096];
    FILE *stream = fopen(ballast, "we");
    while (fwrite(page, sizeof page, 1, stream) == 1)
        continue;
    fclose(stream);
    struct stat info;
    size_t failures = 0;
    for (qrt_status status; (status = write_version(NEW)) != QRT_OK; failures++) {
        assert_fails(status, QRT_IO, "No space left");
        assert_old_and_tidy();
        assert_int_equal(stat(ballast, &info), 0);
        assert_int_equal(truncate(ballast, info.st_size - (off_t)sizeof page), 0);
    }
    assert_true(failures > 0);
    assert_int_equal(read_version(), NEW);
    unlink(ballast);
}

static int write_to_a_small_disk(void)
{
    enum { DISK_KIBIBYTES = 1024 };
    if (!enter_own_namespaces(0) || !mount_small_disk(test_path("disk"), DISK_KIBIBYTES))
        return child_skips("this system does not permit a mount in a namespace");
    for (const output_kind *k = kinds; k < kinds + COUNT_OF(kinds); k++) {
        begin_kind(k, test_path("disk"));
        write_as_room_grows(test_path("disk/ballast"));
    }
    return EXIT_SUCCESS;
}

static void a_full_disk_leaves_the_earlier_output(void **state)
{
    test_path(""); /* the parent's, so that it is removed */
    assert_child_passes(write_to_a_small_disk);
}

static void the_commands_keep_earlier_predictions_and_pages_when_a_write_fails(void **state)
{
    tiny_model("m", TINY_CLASSIFIER);
    write_sentences("d.tsv", 100);
    test_write_text("out", "earlier");
    const char *const *commands[] = {
        WORDS("eval", "m", "--data", "d.tsv", "--threads", "1", "--predictions", "out"),
        WORDS("compare", "m", "m", "--data", "d.tsv", "--threads", "1", "--limit", "4", "--html",
              "out")};
    for (size_t i = 0; i < COUNT_OF(commands); i++) {
        const outcome o = program_finish(program_start(
            (surroundings){.max_file_bytes = 150, .output = "/dev/null"}, commands[i]));
        assert_refused(o, FAILED, "out: cannot write: File too large");
        assert_string_equal(read_text("out"), "earlier");
        assert_false(file_exists(test_path("out.qrt-0.tmp")));
    }
}

/* ---- The cache ---- */

/* An entry is one byte, repeated that many thousand times. */
static int store_and_load(void)
{
    enum { ROUNDS = 25, THOUSAND = 1000 };
    for (size_t round = 0; round < ROUNDS; round++) {
        const size_t byte = 1 + ((size_t)getpid() + round) % 50;
        cache_store("key",
                    memset(arena_alloc(test_arena, byte, THOUSAND), (int)byte, byte * THOUSAND),
                    byte * THOUSAND);
        size_t size = 0;
        uint8_t *entry = cache_load("key", &size);
        assert_non_null(entry);
        assert_int_equal(size, entry[0] * THOUSAND);
        assert_int_equal(entry[size - 1], entry[0]);
        memory_free(entry);
    }
    return EXIT_SUCCESS;
}

static void processes_share_the_cache(void **state)
{
    setenv("QRT_CACHE_DIR", test_path("cache"), 1);
    pid_t children[4];
    for (size_t i = 0; i < COUNT_OF(children); i++)
        children[i] = child_start(store_and_load);
    for (size_t i = 0; i < COUNT_OF(children); i++)
        assert_int_equal(child_finish(children[i]), EXIT_SUCCESS);
    assert_int_equal(count_entries(test_path("cache")), 1);
}

/* ---- A model that is in use ---- */

static void a_session_keeps_its_model_when_the_file_is_replaced(void **state)
{
    begin_kind(&kinds[2], test_path("."));
    qrt_request *request = open_request(optimized_model(target), (session_options){.threads = 1});
    qrt_request *reference =
        open_request(optimized_model(target), (session_options){.device = "REFERENCE"});
    assert_ok(write_version(NEW));
    const named_tensor x = {"input0", filled(test_arena, 1)};
    assert_ok(request_run_with(request, &x, 1, &test_error));
    assert_ok(request_run_with(reference, &x, 1, &test_error));
    assert_int_equal(version_in(output_at(request, 0)), OLD * SIDE);
    assert_int_equal(version_in(output_at(reference, 0)), OLD * SIDE);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_kill_at_any_moment_leaves_a_whole_output_and_the_next_run_tidies_up),
        TEST(a_run_does_not_take_the_work_of_another_for_a_leftover),
        TEST(a_file_that_comes_just_before_the_swap_is_not_lost),
        TEST(a_private_output_stays_private),
        TEST(a_full_disk_leaves_the_earlier_output),
        TEST(the_commands_keep_earlier_predictions_and_pages_when_a_write_fails),
        TEST(processes_share_the_cache),
        TEST(a_session_keeps_its_model_when_the_file_is_replaced),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
