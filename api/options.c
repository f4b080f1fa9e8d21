#include "api/options.h"

#include "core/base/settings.h"

/* The search's keys come first, and the session's last. */
enum { KEY_PREFIX = SEARCH_KEYS, KEY_BATCH, KEY_TOKENIZER, KEY_MAX_INPUT_TOKENS, KEY_OF_SESSION };

static const char *const call_keys[] = {"prefix", "batch", NULL};
static const char *const opening_keys[] = {"tokenizer", "max_input_tokens", NULL};

static const char *const *list_keys(arena *a, bool opening)
{
    const char *const *const lists[] = {search_keys, call_keys, opening ? opening_keys : NULL,
                                        session_option_keys, NULL};
    LIST(const char *) keys = {0};
    for (const char *const *const *list = lists; *list; list++)
        for (const char *const *key = *list; *key; key++)
            LIST_PUSH(a, keys, *key);
    LIST_PUSH(a, keys, NULL);
    return keys.items;
}

static qrt_status parse_size(const char *key, const char *text, size_t *size, qrt_error *error)
{
    int64_t number = 0;
    TRY(parse_integer(key, text, 0, INT32_MAX, &number, error));
    *size = (size_t)number;
    return QRT_OK;
}

qrt_status model_options_parse(arena *a, const char *const *pairs, task_options *options,
                               session_options *session, qrt_error *error)
{
    const char *const *keys = list_keys(a, session != NULL);
    for (; pairs && pairs[0]; pairs += 2) {
        int key = 0;
        TRY(parse_option_key(pairs, keys, &key, error));
        const char *text = arena_printf(a, "%s", pairs[1]);
        if (key < SEARCH_KEYS)
            options->search.values[key] = text;
        else if (key == KEY_PREFIX)
            options->prefix = text;
        else if (key == KEY_TOKENIZER)
            options->tokenizer = text;
        else if (key >= KEY_OF_SESSION)
            TRY(session_options_parse((const char *[]){pairs[0], text, NULL}, session, error));
        else
            TRY(parse_size(keys[key], text,
                           key == KEY_BATCH ? &options->batch : &options->max_length, error));
    }
    return QRT_OK;
}
