#include "tests/support/test.h"
#include "worker.h"

enum { MOST_THREADS = 9, MOST_ITEMS = 40 };

/* Workers take turns in a random order, as threads of any speeds would. */
static void every_item_of_every_step_is_taken_once(void **state)
{
    (void)state;
    for (size_t threads = 1; threads <= MOST_THREADS; threads++) {
        tally tallies[MOST_THREADS] = {0};
        worker workers[MOST_THREADS];
        for (size_t t = 0; t < threads; t++)
            workers[t] = (worker){.thread = t, .threads = threads, .tallies = tallies};
        for (size_t total = 0; total <= MOST_ITEMS; total++) {
            int taken[MOST_ITEMS] = {0};
            bool begun[MOST_THREADS] = {0}, done[MOST_THREADS] = {0};
            for (size_t busy = threads, item; busy;) {
                const size_t t = test_random((uint32_t)threads);
                if (!begun[t])
                    worker_begin_step(&workers[t]);
                begun[t] = true;
                if (done[t])
                    continue;
                done[t] = !take_item(&workers[t], total, &item);
                if (done[t])
                    busy--;
                else
                    taken[item]++;
            }
            for (size_t i = 0; i < MOST_ITEMS; i++)
                assert_int_equal(taken[i], i < total);
        }
    }
}

static void a_stalled_thread_loses_its_items_from_the_back(void **state)
{
    (void)state;
    tally tallies[2] = {0};
    worker w = {.threads = 2, .tallies = tallies};
    worker_begin_step(&w);
    static const size_t expected[] = {0, 1, 2, 5, 4, 3};
    size_t item;
    for (size_t i = 0; i < 6; i++) {
        assert_true(take_item(&w, 6, &item));
        assert_int_equal(item, expected[i]);
    }
    assert_false(take_item(&w, 6, &item));
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        TEST(every_item_of_every_step_is_taken_once),
        TEST(a_stalled_thread_loses_its_items_from_the_back),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
