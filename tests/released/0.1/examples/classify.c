/* Prints a text classifier's logits for the token ids on the command line. */
#include <qrt/qrt.h>

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_TOKENS = 512 };

static qrt_status classify(qrt_session *session, qrt_request *request, char **words, int count,
                           qrt_error *error)
{
    int64_t ids[MAX_TOKENS];
    int64_t ones[MAX_TOKENS];
    int64_t zeros[MAX_TOKENS] = {0};
    for (int i = 0; i < count; i++) {
        ids[i] = strtoll(words[i], NULL, 10);
        ones[i] = 1;
    }
    const int64_t shape[] = {1, count};
    qrt_status status = QRT_OK;
    for (size_t i = 0; status == QRT_OK && qrt_session_input(session, i); i++) {
        const char *name = qrt_session_input(session, i)->name;
        const int64_t *data = strcmp(name, "attention_mask") == 0 ? ones : zeros;
        if (strcmp(name, "input_ids") == 0)
            data = ids;
        status = qrt_request_set_input(request, name, QRT_I64, 2, shape, data, error);
    }
    if (status == QRT_OK)
        status = qrt_request_run(request, error);
    if (status != QRT_OK)
        return status;

    const qrt_tensor *logits = qrt_request_output(request, 0);
    for (int64_t i = 0; i < logits->shape[logits->rank - 1]; i++)
        printf("logit %lld: %g\n", (long long)i, ((const float *)logits->data)[i]);
    return QRT_OK;
}

int main(int argc, char **argv)
{
    if (argc < 3 || argc - 2 > MAX_TOKENS) {
        fprintf(stderr, "usage: classify MODEL ID...\n");
        return 2;
    }
    qrt_error error;
    qrt_session *session = NULL;
    qrt_request *request = NULL;
    qrt_status status = qrt_session_open(argv[1], NULL, &session, &error);
    if (status == QRT_OK)
        status = qrt_request_create(session, &request, &error);
    if (status == QRT_OK)
        status = classify(session, request, argv + 2, argc - 2, &error);
    if (status != QRT_OK)
        fprintf(stderr, "classify: %s\n", error.message);
    qrt_request_release(request);
    qrt_session_close(session);
    return status != QRT_OK;
}
