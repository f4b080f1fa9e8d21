/* print_tokens TOKENIZER DATA MAX_LENGTH prints an object for each sample: "ids"; "types" if the
 * tokenizer gives them; the "places" of the first text; and "decoded", if it decodes. A length of 0
 * is no limit. */
#include "core/base/json.h"
#include "core/base/settings.h"
#include "tasks/data/dataset.h"
#include "tasks/tokenizer/tokenizer.h"

#include <stdio.h>

static json_t *ids_json(const id_list *ids)
{
    json_t *list = json_array();
    for (size_t i = 0; i < ids->count; i++)
        json_array_append_new(list, json_integer(ids->items[i]));
    return list;
}

static json_t *places_json(const tokenizer *t, arena *a, const char *text, encoding *scratch)
{
    id_list ids = {0};
    place_list places = {0};
    tokenizer_split(t, a, text, scratch, &ids, &places);
    json_t *list = json_array();
    for (size_t i = 0; i < places.count; i++)
        json_array_append_new(list, json_pack("[ii]", places.items[i].start, places.items[i].end));
    return list;
}

static void print_sample(const tokenizer *t, arena *a, const char *text, encoding *e)
{
    json_t *row = json_object();
    json_object_set_new(row, "ids", ids_json(&e->ids));
    if (tokenizer_gives_types(t))
        json_object_set_new(row, "types", ids_json(&e->types));
    if (tokenizer_decodes(t)) {
        char_list decoded = {0};
        tokenizer_decode(t, a, e->ids.items, e->ids.count, &decoded);
        json_object_set_new(row, "decoded", json_string(decoded.items));
    }
    json_object_set_new(row, "places", places_json(t, a, text, e));
    json_dumpf(row, stdout, JSON_COMPACT | JSON_ENSURE_ASCII);
    putchar('\n');
    json_decref(row);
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
    TRY(tokenizer_load(a, model_folder_at(a, c->arguments[0]), &t, error));
    TRY(dataset_read(a, c->arguments[1], &(data_options){0}, &data, error));
    TRY(parse_integer("the length", c->arguments[2], 0, INT32_MAX, &max_length, error));
    encoding e = {0};
    for (size_t i = 0; i < data->count; i++) {
        tokenizer_encode(t, a, dataset_text(data, i), dataset_pair(data, i),
                         max_length ? (size_t)max_length : SIZE_MAX, &e);
        print_sample(t, a, dataset_text(data, i), &e);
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
