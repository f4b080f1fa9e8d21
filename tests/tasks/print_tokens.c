/* print_tokens TOKENIZER DATA MAX_LENGTH prints "ids;types" for each sample, with no types where
 * the tokenizer gives none. A length of 0 is no limit. */
#include "core/base/settings.h"
#include "tasks/data/dataset.h"
#include "tasks/tokenizer/tokenizer.h"

#include <stdio.h>

static void print_ids(const id_list *ids)
{
    for (size_t i = 0; i < ids->count; i++)
        printf(i ? " %d" : "%d", ids->items[i]);
}

typedef struct command {
    arena *arena;
    char **arguments;
} command;

static qrt_status print_all(void *context, qrt_error *error)
{
    command *c = context;
    arena *a = c->arena = arena_create(NULL);
    tokenizer *t;
    dataset *data;
    int64_t max_length;
    TRY(tokenizer_load(a, c->arguments[0], &t, error));
    TRY(dataset_read(a, c->arguments[1], &(data_options){0}, &data, error));
    TRY(parse_integer("the length", c->arguments[2], 0, INT32_MAX, &max_length, error));
    encoding e = {0};
    for (size_t i = 0; i < data->count; i++) {
        tokenizer_encode(t, a, dataset_text(data, i), dataset_pair(data, i),
                         max_length ? (size_t)max_length : SIZE_MAX, &e);
        print_ids(&e.ids);
        putchar(';');
        if (tokenizer_gives_types(t))
            print_ids(&e.types);
        putchar('\n');
    }
    return QRT_OK;
}

int main(int argc, char **argv)
{
    command c = {.arguments = argv + 1};
    qrt_error error = {"usage: print_tokens TOKENIZER DATA MAX_LENGTH"};
    qrt_status status = argc == 4 ? guarded(print_all, &c, &error) : QRT_INVALID;
    arena_destroy(c.arena);
    if (status != QRT_OK)
        fprintf(stderr, "%s\n", error.message);
    return status != QRT_OK;
}
