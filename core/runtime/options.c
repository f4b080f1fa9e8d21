/* Session options as key and value text. */
#include "core/base/pool.h"
#include "core/base/settings.h"
#include "core/runtime/session.h"

enum { MAX_QUEUE = 1 << 20 };

typedef enum option_key {
    KEY_DEVICE,
    KEY_THREADS,
    KEY_STREAMS,
    KEY_HINT,
    KEY_QUEUE_LIMIT,
    KEY_PIN,
    KEY_KEEP_PADDING,
    KEY_KEEP_DEAD_ROWS,
    KEY_PADDED_OUTPUTS
} option_key;

static const char *const keys[] = {"device",         "threads", "streams",      "hint",
                                   "queue_limit",    "pin",     "keep_padding", "keep_dead_rows",
                                   "padded_outputs", NULL};

static qrt_status parse_count(const char *key, const char *text, int64_t max, size_t *count,
                              qrt_error *error)
{
    int64_t number = 0;
    TRY(parse_integer(key, text, 0, max, &number, error));
    *count = (size_t)number;
    return QRT_OK;
}

static qrt_status parse_option(option_key key, const char *text, session_options *options,
                               qrt_error *error)
{
    static const char *const hints[] = {"latency", "throughput", NULL};
    static const char *const paddings[] = {"computed", "unspecified", NULL};
    int choice = 0;
    switch (key) {
    case KEY_DEVICE:
        options->device = text;
        break;
    case KEY_THREADS:
        return parse_count(keys[key], text, MAX_THREADS, &options->threads, error);
    case KEY_STREAMS:
        return parse_count(keys[key], text, MAX_THREADS, &options->streams, error);
    case KEY_QUEUE_LIMIT:
        return parse_count(keys[key], text, MAX_QUEUE, &options->queue_limit, error);
    case KEY_HINT:
        TRY(parse_choice(keys[key], text, hints, &choice, error));
        options->hint = (session_hint)choice;
        break;
    case KEY_PIN:
        return parse_switch(keys[key], text, &options->pin, error);
    case KEY_KEEP_PADDING:
        return parse_switch(keys[key], text, &options->keep_padding, error);
    case KEY_KEEP_DEAD_ROWS:
        return parse_switch(keys[key], text, &options->keep_dead_rows, error);
    case KEY_PADDED_OUTPUTS:
        TRY(parse_choice(keys[key], text, paddings, &choice, error));
        options->padded_outputs_unspecified = choice;
        break;
    }
    return QRT_OK;
}

static qrt_status fail_unknown_key(const char *key, qrt_error *error)
{
    const char *nearest = nearest_name(key, keys);
    if (nearest)
        return FAIL(error, QRT_INVALID, "no option \"%s\"; did you mean \"%s\"?", key, nearest);
    return FAIL(error, QRT_INVALID, "no option \"%s\"; docs/api.md lists them", key);
}

qrt_status session_options_parse(const char *const *pairs, session_options *options,
                                 qrt_error *error)
{
    for (; pairs && pairs[0]; pairs += 2) {
        int key = 0;
        if (parse_choice("", pairs[0], keys, &key, NULL) != QRT_OK)
            return fail_unknown_key(pairs[0], error);
        if (!pairs[1])
            return FAIL(error, QRT_INVALID, "the option \"%s\" has no value", pairs[0]);
        TRY(parse_option((option_key)key, pairs[1], options, error));
    }
    return QRT_OK;
}
