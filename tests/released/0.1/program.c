/* Calls every function of qrt.h on the models in stored/, which is the current folder. The one
 * argument is a folder to write. */
#include <qrt/qrt.h>

#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define OPTIONS(...) ((const char *const[]){__VA_ARGS__, NULL})
#define EXPECT(condition) expect(condition, #condition, __LINE__)
#define OK(call) EXPECT((call) == QRT_OK)

static qrt_error error;
static const char *const texts[] = {"a warm funny film", "the long dull story"};

static void expect(int holds, const char *what, int line)
{
    if (!holds) {
        fprintf(stderr, "line %d: %s; the last error was \"%s\"\n", line, what, error.message);
        exit(EXIT_FAILURE);
    }
}

static void count_warning(void *user, qrt_log_level level, const char *message)
{
    *(int *)user += level == QRT_LOG_WARNING && *message;
}

static void note_status(void *user, qrt_request *request, qrt_status status, const qrt_error *why)
{
    *(int *)user = request && !why && status == QRT_OK;
}

static void set_tokens(qrt_request *request)
{
    static const int64_t shape[] = {1, 6}, ids[] = {2, 5, 6, 7, 9, 3};
    static const int64_t mask[] = {1, 1, 1, 1, 1, 1}, types[6];
    OK(qrt_request_set_input(request, "input_ids", QRT_I64, 2, shape, ids, &error));
    OK(qrt_request_set_input(request, "attention_mask", QRT_I64, 2, shape, mask, &error));
    OK(qrt_request_set_input(request, "token_type_ids", QRT_I64, 2, shape, types, &error));
}

static void run_tensors(const char *device)
{
    static const float logits[] = {-0.35233F, -0.29382F}; /* ONNX Runtime's */
    qrt_session *session;
    qrt_request *request;
    OK(qrt_session_open("classifier", OPTIONS("device", device, "threads", "2", "streams", "2"),
                        &session, &error));
    const qrt_tensor *input = qrt_session_input(session, 0);
    EXPECT(strcmp(input->name, "input_ids") == 0 && input->type == QRT_I64 && input->rank == 2);
    EXPECT(input->shape[0] == -1 && input->extent_names[0] && !input->data);
    EXPECT(qrt_session_output(session, 0)->shape[1] == 2 && !qrt_session_output(session, 1));
    EXPECT(qrt_session_streams(session) == 2);
    OK(qrt_request_create(session, &request, &error));
    EXPECT(qrt_request_run(request, &error) == QRT_INVALID);
    set_tokens(request);
    OK(qrt_request_run(request, &error));
    int succeeded = 0;
    OK(qrt_request_start(request, note_status, &succeeded, &error));
    OK(qrt_request_wait(request, &error));
    qrt_request_cancel(request);
    const qrt_tensor *output = qrt_request_output(request, 0);
    EXPECT(succeeded && output->type == QRT_F32);
    for (int i = 0; i < 2; i++)
        EXPECT(fabsf(((const float *)output->data)[i] - logits[i]) < 0.03F);
    qrt_request_release(request);
    qrt_session_close(session);
}

static void expect_json(qrt_result *result, const char *part)
{
    EXPECT(strstr(qrt_result_json(result, 0), part) != NULL);
    qrt_result_release(result);
}

static void classify(void)
{
    int warnings = 0;
    qrt_model *model;
    qrt_result *result;
    OK(qrt_model_open("classifier", NULL, &model, &error));
    EXPECT(strstr(qrt_model_json(model), "\"classification\"") != NULL);
    OK(qrt_tokenize(model, texts, NULL, 1, NULL, NULL, &result, &error));
    EXPECT(((const int64_t *)qrt_result_tensor(result, 0, "input_ids")->data)[4] == 9);
    expect_json(result, "\"token_type_ids\"");
    qrt_set_log_handler(count_warning, &warnings);
    OK(qrt_classify(model, texts, texts, 2, OPTIONS("max_length", "8"), NULL, &result, &error));
    qrt_set_log_handler(NULL, NULL);
    EXPECT(warnings > 0 && *(const char *)qrt_result_tensor(result, 1, "input_truncated")->data);
    EXPECT(qrt_result_tensor(result, 1, "scores")->shape[0] == 2 && !qrt_result_text(result, 2));
    expect_json(result, qrt_result_text(result, 0));
    EXPECT(qrt_embed(model, texts, 1, NULL, NULL, NULL, &error) == QRT_INVALID);
    qrt_model_close(model);
}

static int count_pieces(void *user, size_t index, const char *piece, int is_last)
{
    *(size_t *)user += index == 1 && piece && is_last;
    return 0;
}

static void answer_embed_and_generate(void)
{
    qrt_model *answerer, *embedder, *translator;
    qrt_result *result;
    OK(qrt_model_open("answerer", NULL, &answerer, &error));
    OK(qrt_answer(answerer, texts, texts + 1, 1, NULL, NULL, &result, &error));
    EXPECT(strstr(texts[1], qrt_result_text(result, 0)) && qrt_result_tensor(result, 0, "score"));
    expect_json(result, "\"start\"");
    OK(qrt_model_open("embedder", NULL, &embedder, &error));
    OK(qrt_embed(embedder, texts, 2, NULL, NULL, &result, &error));
    EXPECT(qrt_result_tensor(result, 1, "embedding")->shape[0] == 32);
    expect_json(result, "\"embedding\"");
    size_t ends = 0;
    const qrt_hooks hooks = {sizeof hooks, &ends, NULL, count_pieces, NULL, NULL};
    OK(qrt_model_open("translator", OPTIONS("min_new_tokens", "4"), &translator, &error));
    OK(qrt_generate(translator, texts, 2, OPTIONS("max_new_tokens", "4"), &hooks, &result, &error));
    EXPECT(ends == 1 && qrt_result_tensor(result, 0, "token_ids")->shape[0] == 4);
    expect_json(result, "\"output_truncated\"");
    qrt_model_close(answerer);
    qrt_model_close(embedder);
    qrt_model_close(translator);
}

static int give_text(void *user, qrt_sample *sample)
{
    return qrt_sample_set_text(sample, texts[++*(int *)user % 2], NULL, NULL) != QRT_OK;
}

static int give_tensors(void *user, qrt_sample *sample)
{
    const int64_t shape[] = {1, 3}, ids[] = {2, 5 + ++*(int *)user, 3}, ones[] = {1, 1, 1};
    return qrt_sample_set_input(sample, "input_ids", QRT_I64, 2, shape, ids, NULL) ||
           qrt_sample_set_input(sample, "attention_mask", QRT_I64, 2, shape, ones, NULL) ||
           qrt_sample_set_input(sample, "token_type_ids", QRT_I64, 2, shape, ones, NULL);
}

static int prefer_the_original(void *user, const char *path, double *score)
{
    (void)user;
    *score = strcmp(path, "float") == 0;
    return 0;
}

static int refuse(void *user, const char *stage, size_t done, size_t total)
{
    return user && stage && (done <= total || total == 0);
}

static void quantize(const char *output)
{
    int given = 0;
    qrt_result *report;
    qrt_hooks hooks = {sizeof hooks, &given, NULL, NULL, give_tensors, NULL};
    OK(qrt_quantize("float", output, OPTIONS("samples", "4"), &hooks, &report, &error));
    EXPECT(given == 4);
    expect_json(report, "\"bytes_after\"");
    hooks = (qrt_hooks){sizeof hooks, &given, NULL, NULL, give_text, prefer_the_original};
    EXPECT(qrt_quantize("float", output, OPTIONS("samples", "4", "max_trials", "1"), &hooks,
                        &report, &error) == QRT_GOAL_MISSED);
    expect_json(report, "\"trials\"");
    hooks = (qrt_hooks){sizeof hooks, &given, refuse, NULL, NULL, NULL};
    EXPECT(qrt_quantize("float", output, NULL, &hooks, NULL, &error) == QRT_CANCELLED);
}

int main(int count, char **arguments)
{
    qrt_result *devices;
    qrt_session *none;
    EXPECT(count == 2 && *qrt_version());
    OK(qrt_devices(&devices, &error));
    expect_json(devices, "Old device");
    EXPECT(qrt_session_open("absent", NULL, &none, &error) == QRT_NOT_FOUND);
    run_tensors("CPU");
    run_tensors("OLD");
    classify();
    answer_embed_and_generate();
    quantize(arguments[1]);
    return EXIT_SUCCESS;
}
