/* Prints what a T5 model makes of the text on the command line, word by word as it is made. */
#include <qrt/qrt.h>

#include <stdio.h>

static int print_piece(void *user, size_t index, const char *piece, int is_last)
{
    (void)user;
    (void)index;
    return printf("%s%s", piece, is_last ? "\n" : "") < 0 || fflush(stdout) == EOF;
}

int main(int argc, char **argv)
{
    if (argc != 3) {
        fprintf(stderr, "usage: translate MODEL TEXT\n");
        return 2;
    }
    const char *texts[] = {argv[2]};
    const char *options[] = {"max_new_tokens", "128", NULL};
    const qrt_hooks hooks = {.size = sizeof hooks, .piece = print_piece};
    qrt_error error;
    qrt_model *model = NULL;
    qrt_status status = qrt_model_open(argv[1], NULL, &model, &error);
    if (status == QRT_OK)
        status = qrt_generate(model, texts, 1, options, &hooks, NULL, &error);
    if (status != QRT_OK)
        fprintf(stderr, "translate: %s\n", error.message);
    qrt_model_close(model);
    return status != QRT_OK;
}
