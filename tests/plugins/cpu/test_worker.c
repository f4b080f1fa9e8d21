#include "tests/support/test.h"
#include "worker.h"

enum { MOST_THREADS = 9, STEPS = 40 };

static worker *new_workers(size_t threads)
{
    progress *shared = ARENA_NEW(test_arena, progress, 1);
    shared->counts = ARENA_NEW(test_arena, _Atomic uint64_t, (threads + 1) * STEPS);
    shared->row_length = STEPS;
    worker *workers = ARENA_NEW(test_arena, worker, threads);
    for (size_t t = 0; t < threads; t++)
        workers[t] = (worker){.thread = t, .threads = threads, .progress = shared};
    return workers;
}

/* Workers take turns in a random order, as threads of any speeds would. Step n has n items. */
static void check_step(worker *workers, size_t threads, size_t step)
{
    int taken[STEPS] = {0};
    bool holding[MOST_THREADS] = {0}, waiting[MOST_THREADS] = {0};
    const size_t sharers = step % 2 ? threads : 1 + test_random((uint32_t)threads);
    for (size_t t = 0; t < threads; t++) {
        worker_begin_step(&workers[t], step);
        workers[t].sharers = sharers;
    }
    for (size_t busy = threads, item; busy;) {
        const size_t t = test_random((uint32_t)threads);
        if (waiting[t])
            continue;
        holding[t] = take_item(&workers[t], step, &item);
        waiting[t] = !holding[t];
        busy -= waiting[t];
        if (holding[t])
            taken[item] += t < sharers;
        for (size_t other = 0; other < threads; other++)
            assert_false(holding[other] && worker_step_is_done(&workers[t]));
    }
    for (size_t i = 0; i < STEPS; i++)
        assert_int_equal(taken[i], i < step);
    for (size_t t = 0; t < threads; t++)
        assert_true(worker_step_is_done(&workers[t]));
}

static void a_step_ends_when_each_item_has_been_done_once(void **state)
{
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        worker *workers = new_workers(threads);
        for (size_t step = 0; step < STEPS; step++)
            check_step(workers, threads, step);
    }
}

static void nobody_waits_for_a_thread_that_has_not_come(void **state)
{
    (void)state;
    worker *workers = new_workers(2);
    static const size_t expected[] = {0, 1, 2, 5, 4, 3};
    size_t item;
    worker_begin_step(&workers[0], 0);
    for (size_t i = 0; i < COUNT_OF(expected); i++) {
        assert_true(take_item(&workers[0], COUNT_OF(expected), &item));
        assert_int_equal(item, expected[i]);
    }
    worker_begin_step(&workers[1], 0);
    for (size_t t = 0; t < 2; t++) {
        assert_false(take_item(&workers[t], COUNT_OF(expected), &item));
        assert_true(worker_await_step(&workers[t]));
    }
}

static void a_stopped_run_frees_those_that_wait(void **state)
{
    (void)state;
    worker *workers = new_workers(2);
    size_t item;
    worker_begin_step(&workers[0], 0);
    worker_begin_step(&workers[1], 0);
    assert_true(take_item(&workers[1], 1, &item));
    assert_false(take_item(&workers[0], 1, &item));
    workers[1].progress->stopped = true;
    assert_false(worker_await_step(&workers[0]));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(a_step_ends_when_each_item_has_been_done_once),
        TEST(nobody_waits_for_a_thread_that_has_not_come),
        TEST(a_stopped_run_frees_those_that_wait),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
