/* Classifies the texts on the command line from several threads, which share one model as the
 * workers of a service would. */
#include <qrt/qrt.h>

#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>

enum { WORKERS = 4 };

typedef struct worker {
    qrt_model *model;
    const char *const *texts;
    qrt_result **results; /* by text */
    size_t first, count;  /* it takes every WORKERS-th of `count` texts */
    qrt_status status;
    qrt_error error;
} worker;

static void *work(void *user)
{
    worker *w = user;
    for (size_t i = w->first; i < w->count && w->status == QRT_OK; i += WORKERS)
        w->status =
            qrt_classify(w->model, &w->texts[i], NULL, 1, NULL, NULL, &w->results[i], &w->error);
    return NULL;
}

static void print_message(void *user, qrt_log_level level, const char *message)
{
    (void)user;
    if (level == QRT_LOG_WARNING)
        fprintf(stderr, "threads: warning: %s\n", message);
}

/* Gives how many workers failed. */
static int classify_all(qrt_model *model, const char *const *texts, size_t count,
                        qrt_result **results)
{
    worker workers[WORKERS];
    pthread_t threads[WORKERS];
    size_t started = 0;
    for (; started < WORKERS; started++) {
        workers[started] = (worker){model, texts, results, .first = started, .count = count};
        if (pthread_create(&threads[started], NULL, work, &workers[started]) != 0) {
            fprintf(stderr, "threads: cannot start a thread\n");
            break;
        }
    }
    int failures = (int)(WORKERS - started);
    for (size_t i = 0; i < started; i++) {
        pthread_join(threads[i], NULL);
        if (workers[i].status != QRT_OK) {
            fprintf(stderr, "threads: %s\n", workers[i].error.message);
            failures++;
        }
    }
    return failures;
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fprintf(stderr, "usage: threads MODEL TEXT...\n");
        return 2;
    }
    qrt_set_log_handler(print_message, NULL);

    /* A stream for each core: so many calls run at once, on one copy of the weights. */
    const char *options[] = {"hint", "throughput", NULL};
    qrt_model *model;
    qrt_error error;
    if (qrt_model_open(argv[1], options, &model, &error) != QRT_OK) {
        fprintf(stderr, "threads: %s\n", error.message);
        return 1;
    }
    const size_t count = (size_t)argc - 2;
    qrt_result **results = calloc(count, sizeof(qrt_result *));
    const int failed =
        !results || classify_all(model, (const char *const *)argv + 2, count, results);
    qrt_model_close(model);

    for (size_t i = 0; results && i < count; i++) {
        if (!failed)
            printf("%s\t%s\n", qrt_result_text(results[i], 0), argv[i + 2]);
        qrt_result_release(results[i]);
    }
    free(results);
    return failed;
}
