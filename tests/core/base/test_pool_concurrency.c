#include "core/base/pool.h"
#include "core/base/system.h"
#include "tests/support/test.h"

#include <sys/stat.h>
#include <unistd.h>

enum { THREADS = 5, PHASES = 50 };

typedef struct relay {
    qrt_team *team;
    int values[2][THREADS];
} relay;

/* Each phase reads what a neighbour wrote in the one before. */
static void pass_along(void *context, size_t thread)
{
    relay *r = context;
    for (int phase = 0; phase < PHASES; phase++) {
        r->values[!(phase % 2)][thread] = r->values[phase % 2][(thread + 1) % THREADS] + 1;
        r->team->barrier(r->team);
    }
}

static void barriers_order_the_phases_even_after_the_workers_slept(void **state)
{
    relay r = {0};
    assert_ok(pool_create(test_arena, THREADS, NULL, &r.team, &test_error));
    for (int round = 1; round <= 4; round++) {
        r.team->enter(r.team, pass_along, &r);
        for (int i = 0; i < THREADS; i++)
            assert_int_equal(r.values[0][i], round * PHASES);
        usleep(round % 2 ? 5000 : 0);
    }
}

static void the_tightest_quota_of_any_ancestor_counts(void **state)
{
    mkdir(test_path("pod"), S_IRWXU);
    mkdir(test_path("pod/app"), S_IRWXU);
    const char *membership = test_write_text("membership", "0::/pod/app\n");
    test_write_text("pod/app/cpu.max", "max 100000\n");
    assert_int_equal(cgroup_cpu_limit(membership, test_path("")), 0);
    test_write_text("pod/cpu.max", "250000 100000\n");
    assert_int_equal(cgroup_cpu_limit(membership, test_path("")), 3);
    test_write_text("cpu.max", "50000 100000\n");
    assert_int_equal(cgroup_cpu_limit(membership, test_path("")), 1);
}

static void a_version_1_quota_is_found_inside_a_container(void **state)
{
    mkdir(test_path("cpu,cpuacct"), S_IRWXU);
    test_write_text("cpu,cpuacct/cpu.cfs_quota_us", "400000\n");
    test_write_text("cpu,cpuacct/cpu.cfs_period_us", "100000\n");
    const char *membership =
        test_write_text("membership", "5:memory:/x\n4:cpu,cpuacct:/docker/1\n");
    assert_int_equal(cgroup_cpu_limit(membership, test_path("")), 4);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(barriers_order_the_phases_even_after_the_workers_slept),
        TEST(the_tightest_quota_of_any_ancestor_counts),
        TEST(a_version_1_quota_is_found_inside_a_container),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
