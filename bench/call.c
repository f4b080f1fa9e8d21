/* The C side of python_call.py: prints the median microseconds in which a program sets a model's
 * inputs, runs it and finds its output. The inputs are int64 and of a fixed shape. */
#include <qrt/qrt.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { CALLS = 2001, MAX_INPUT_ELEMENTS = 4096 };

static double microseconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec * 1e6 + (double)now.tv_nsec / 1e3;
}

static int ascending(const void *left, const void *right)
{
    const double a = *(const double *)left, b = *(const double *)right;
    return (a > b) - (a < b);
}

static qrt_status call(const qrt_session *session, qrt_request *request, qrt_error *error)
{
    static const int64_t zeros[MAX_INPUT_ELEMENTS];
    qrt_status status = QRT_OK;
    const qrt_tensor *t;
    for (size_t i = 0; status == QRT_OK && (t = qrt_session_input(session, i)); i++)
        status = qrt_request_set_input(request, t->name, QRT_I64, t->rank, t->shape, zeros, error);
    if (status == QRT_OK)
        status = qrt_request_run(request, error);
    (void)qrt_request_output(request, 0);
    return status;
}

int main(int argc, char **argv)
{
    static const char *const options[] = {"device", "CPU", "threads", "1", NULL};
    static double times[CALLS];
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    qrt_error error;
    qrt_status status = qrt_session_open(argc == 2 ? argv[1] : NULL, options, &session, &error);
    if (status == QRT_OK)
        status = qrt_request_create(session, &request, &error);
    for (size_t i = 0; status == QRT_OK && i < CALLS; i++) {
        const double start = microseconds();
        status = call(session, request, &error);
        times[i] = microseconds() - start;
    }
    qrt_request_release(request);
    qrt_session_close(session);
    if (status != QRT_OK) {
        fprintf(stderr, "%s\n", error.message);
        return 1;
    }
    qsort(times, CALLS, sizeof *times, ascending);
    printf("%.3f\n", times[CALLS / 2]);
    return 0;
}
