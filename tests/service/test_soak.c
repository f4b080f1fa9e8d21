/* Requests of mixed shapes from many threads give right answers in memory that stays flat.
 *
 *     service.soak [REQUESTS] */
#include "tests/service/process.h"
#include "tests/support/tiny_model.h"
#include "tests/support/tokens.h"

#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <unistd.h>

enum { THREADS = 8, CASES = 200, ROUNDS = 10, MOST_SAMPLES = 3, MOST_TOKENS = 12 };

/* The C library's heaps, one for each thread, settle within this. */
enum { MOST_GROWTH_KIBIBYTES = 1024 };

static size_t requests = 4000;
static qrt_session *session;
static token_batch batches[CASES];
static tensor answers[CASES];
static atomic_size_t next_request, wrong;
static pthread_barrier_t between_rounds;

/* Number `n` also decides whether the request is a new one, and whether it is queued. */
static bool is_answered(qrt_request **request, size_t n)
{
    if (n % 7 == 0 || !*request) {
        qrt_request_release(*request);
        if (qrt_request_create(session, request, NULL) != QRT_OK)
            return false;
    }
    const size_t index = n % CASES;
    qrt_status status = set_tokens(*request, &batches[index], NULL);
    if (status == QRT_OK)
        status =
            n % 3 ? qrt_request_run(*request, NULL) : qrt_request_start(*request, NULL, NULL, NULL);
    if (status != QRT_OK || qrt_request_wait(*request, NULL) != QRT_OK)
        return false;
    const qrt_tensor *got = qrt_request_output(*request, 0);
    return got->shape[0] == batches[index].samples &&
           memcmp(got->data, answers[index].data, tensor_bytes(&answers[index])) == 0;
}

static void *serve(void *unused)
{
    qrt_request *request = NULL;
    for (int round = 0; round < ROUNDS; round++) {
        for (size_t i = 0; i < requests / ROUNDS / THREADS; i++)
            wrong += !is_answered(&request, next_request++);
        pthread_barrier_wait(&between_rounds);
    }
    qrt_request_release(request);
    return NULL;
}

static long resident_kibibytes(void)
{
    char line[BUFSIZ] = "";
    FILE *stream = fopen("/proc/self/statm", "re");
    assert_non_null(fgets(line, sizeof line, stream));
    fclose(stream);
    return strtol(strchr(line, ' '), NULL, 10) * (sysconf(_SC_PAGESIZE) >> 10);
}

/* The answers are one thread's, and agree with the reference kernels'. */
static void make_cases(const graph *g)
{
    qrt_request *alone = open_request(g, (session_options){.device = "CPU", .threads = 1});
    qrt_request *reference = open_request(g, (session_options){.device = "REFERENCE"});
    for (size_t i = 0; i < CASES; i++) {
        token_batch *b = &batches[i];
        *b = random_tokens(1 + test_random(MOST_SAMPLES), 1 + test_random(MOST_TOKENS));
        for (int64_t at = 1 + test_random((uint32_t)b->length); at < b->length; at++)
            b->mask[at] = 0;
        answers[i] = run_tokens(alone, b);
        if (i % ROUNDS == 0) {
            const tensor plain = run_tokens(reference, b);
            assert_close(&answers[i], &plain, 1e-4, 1e-4);
        }
    }
}

static void answers_stay_right_and_memory_flat(void **state)
{
    const graph *g = optimized_model(tiny_model("model", TINY_CLASSIFIER));
    make_cases(g);
    const session_options options = {.device = "CPU", .threads = 3, .streams = 2};
    assert_ok(session_create(test_arena, g, &options, &session, &test_error));
    pthread_barrier_init(&between_rounds, NULL, THREADS + 1);
    pthread_t threads[THREADS];
    for (size_t i = 0; i < THREADS; i++)
        assert_int_equal(pthread_create(&threads[i], NULL, serve, NULL), 0);
    long resident[ROUNDS];
    for (int round = 0; round < ROUNDS; round++) {
        pthread_barrier_wait(&between_rounds);
        resident[round] = resident_kibibytes();
    }
    for (size_t i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    printf("%zu requests, %zu wrong; KiB resident after each tenth:", (size_t)next_request,
           (size_t)wrong);
    for (int round = 0; round < ROUNDS; round++)
        printf(" %ld", resident[round]);
    printf("\n");
    assert_int_equal(wrong, 0);
#ifndef QRT_SANITIZED /* ASan holds on to what is freed, and finds leaks by itself */
    assert_true(resident[ROUNDS - 1] - resident[1] < MOST_GROWTH_KIBIBYTES);
#endif
}

int main(int argc, char **argv)
{
    requests = argc > 1 ? strtoul(argv[1], NULL, 10) : requests;
    const struct CMUnitTest tests[] = {TEST(answers_stay_right_and_memory_flat)};
    return cmocka_run_group_tests(tests, NULL, NULL);
}
