#include "tasks/tokenizer/pipeline.h"

/* transformers' clean_up_tokenization, in its order. */
static const char *const clean_ups[][2] = {
    {" .", "."},     {" ?", "?"},   {" !", "!"},   {" ,", ","},     {" ' ", "'"},
    {" n't", "n't"}, {" 'm", "'m"}, {" 's", "'s"}, {" 've", "'ve"}, {" 're", "'re"}};

/* Every character that can come before the last character of a pattern. */
#define UNFINISHED " 'nvr"

/* The start of the text's tail that later text could complete into a pattern. It is a space. */
static size_t start_of_pending(const char_list *text)
{
    size_t start = text->count;
    for (size_t at = start; at > 0 && strchr(UNFINISHED, text->items[at - 1]); at--)
        if (text->items[at - 1] == ' ')
            start = at - 1;
    return start;
}

static void clean_up(char_list *text, size_t start)
{
    for (size_t i = 0; i < COUNT_OF(clean_ups); i++)
        chars_replace(text, start, clean_ups[i][0], clean_ups[i][1]);
}

/* Returns how many bytes are final. No pattern spans that point, so each side is cleaned alone. */
static size_t clean_up_both_sides(char_list *text)
{
    size_t start = start_of_pending(text);
    clean_up(text, start);
    span pending = {text->items + start, text->count - start};
    text->count = start;
    clean_up(text, 0);
    size_t final = text->count;
    memmove(text->items + final, pending.data, pending.size);
    text->count += pending.size;
    return final;
}

bool tokenizer_decodes(const tokenizer *t)
{
    return t->model->spell != NULL;
}

size_t tokenizer_decode(const tokenizer *t, arena *a, const int32_t *ids, size_t count,
                        char_list *text)
{
    text->count = 0;
    bool first = true;
    for (size_t i = 0; i < count; i++) {
        const added_token *added = map_get(&t->added_by_id, &ids[i], sizeof ids[i]);
        if (added ? added->special : (size_t)ids[i] >= t->model->size)
            continue;
        span token = added ? span_of(added->content) : t->model->tokens[ids[i]];
        t->model->spell(t->model, a, token, first, text);
        first = false;
    }
    LIST_RESERVE(a, *text, text->count + 1);
    size_t final = t->cleans_up ? clean_up_both_sides(text) : text->count;
    text->items[text->count] = '\0';
    return final;
}
