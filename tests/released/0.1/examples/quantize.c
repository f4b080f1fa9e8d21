/* Quantizes a text classifier on a file of sentences, and then classifies a text with the result.
 */
#include <qrt/qrt.h>

#include <stdio.h>

static qrt_status quantize(const char *original, const char *data, const char *output,
                           qrt_error *error)
{
    const char *options[] = {"data", data, NULL};
    qrt_result *report;
    const qrt_status status = qrt_quantize(original, output, options, NULL, &report, error);
    if (report)
        fprintf(stderr, "%s\n", qrt_result_json(report, 0));
    qrt_result_release(report);
    return status;
}

static qrt_status classify(const char *path, const char *text, qrt_error *error)
{
    qrt_model *model;
    qrt_result *result = NULL;
    qrt_status status = qrt_model_open(path, NULL, &model, error);
    if (status == QRT_OK)
        status = qrt_classify(model, &text, NULL, 1, NULL, NULL, &result, error);
    if (status == QRT_OK)
        puts(qrt_result_json(result, 0));
    qrt_result_release(result);
    qrt_model_close(model);
    return status;
}

int main(int argc, char **argv)
{
    if (argc != 5) {
        fprintf(stderr, "usage: quantize MODEL DATA OUT TEXT\n");
        return 2;
    }
    qrt_error error;
    qrt_status status = quantize(argv[1], argv[2], argv[3], &error);
    if (status == QRT_OK)
        status = classify(argv[3], argv[4], &error);
    if (status != QRT_OK)
        fprintf(stderr, "quantize: %s\n", error.message);
    return status != QRT_OK;
}
