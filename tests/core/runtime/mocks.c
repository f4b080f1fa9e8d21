#include "tests/core/runtime/mocks.h"

#include <pthread.h>
#include <stdlib.h>
#include <unistd.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static char logged[1 << 16];

static void keep_message(void *user, qrt_log_level level, const char *message)
{
    (void)user;
    pthread_mutex_lock(&log_lock);
    size_t length = strlen(logged);
    snprintf(logged + length, sizeof logged - length, "%s%s\n",
             level == QRT_LOG_WARNING ? "warning: " : "", message);
    pthread_mutex_unlock(&log_lock);
}

bool has_logged(const char *words)
{
    pthread_mutex_lock(&log_lock);
    bool found = strstr(logged, words) != NULL;
    pthread_mutex_unlock(&log_lock);
    return found;
}

void use_plugins(const char *ini)
{
    test_write_text("plugins.ini", ini);
    assert_int_equal(chdir(test_path("")), 0);
    setenv("QRT_PLUGIN_PATH", test_path(""), 1);
    setenv("QRT_CACHE_DIR", test_path("cache"), 1);
    /* With no drivers, a machine's real GPU takes no part. */
    setenv("OCL_ICD_VENDORS", test_path(""), 1);
    logged[0] = '\0';
    qrt_set_log_handler(keep_message, NULL);
}

const char *text_of(const char *name)
{
    char *text = "";
    size_t size = 0;
    file_read_text(test_arena, test_path(name), 1 << 20, &text, &size, NULL);
    return text;
}

void await_file(const char *name)
{
    const char *path = test_path(name);
    while (!file_exists(path))
        usleep(1000);
}

graph *mock_model(void)
{
    builder b = new_builder();
    graph *g = b.graph;
    value *x = graph_add_input(
        g, "x", QRT_F32, 2, (const dim *[]){dim_symbol(g->dims, "rows"), dim_constant(g->dims, 2)});
    value *w = graph_constant(g, "w", &(tensor){QRT_F32, 2, {2, 2}, (float[]){1, 2, 3, -4}});
    graph_add_output(g, "y", BUILD(&b, OP_RELU, BUILD(&b, OP_MATMUL, x, w)));
    assert_ok(b.status);
    return g;
}

void set_mock_input(qrt_request *request)
{
    static const float x[] = {1, 1, 5, 1};
    assert_ok(qrt_request_set_input(request, "x", QRT_F32, 2, (int64_t[]){2, 2}, x, &test_error));
}

void assert_mock_output(const qrt_request *request)
{
    tensor got = output_at(request, 0);
    assert_close(&got, &(tensor){QRT_F32, 2, {2, 2}, (float[]){4, 0, 8, 6}}, 0, 0);
}

void run_mock_model(qrt_request *request)
{
    set_mock_input(request);
    assert_ok(qrt_request_run(request, &test_error));
    assert_mock_output(request);
}
