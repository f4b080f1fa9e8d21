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
    KEY_PADDED_OUTPUTS,
    KEY_FOLD_BATCH_NORM
} option_key;

const char *const session_option_keys[] = {
    "device", "threads",      "streams",        "hint",           "queue_limit",
    "pin",    "keep_padding", "keep_dead_rows", "padded_outputs", "fold_batch_norm",
    NULL};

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
    const char *name = session_option_keys[key];
    int choice = 0;
    switch (key) {
    case KEY_DEVICE:
        options->device = text;
        break;
    case KEY_THREADS:
        return parse_count(name, text, MAX_THREADS, &options->threads, error);
    case KEY_STREAMS:
        return parse_count(name, text, MAX_THREADS, &options->streams, error);
    case KEY_QUEUE_LIMIT:
        return parse_count(name, text, MAX_QUEUE, &options->queue_limit, error);
    case KEY_HINT:
        TRY(parse_choice(name, text, hints, &choice, error));
        options->hint = (session_hint)choice;
        break;
    case KEY_PIN:
        return parse_switch(name, text, &options->pin, error);
    case KEY_KEEP_PADDING:
        return parse_switch(name, text, &options->keep_padding, error);
    case KEY_KEEP_DEAD_ROWS:
        return parse_switch(name, text, &options->keep_dead_rows, error);
    case KEY_PADDED_OUTPUTS:
        TRY(parse_choice(name, text, paddings, &choice, error));
        options->padded_outputs_unspecified = choice;
        break;
    case KEY_FOLD_BATCH_NORM:
        TRY(parse_choice(name, text, norm_folding_names, &choice, error));
        options->norm_folding = (norm_folding)choice;
        break;
    }
    return QRT_OK;
}

qrt_status session_options_parse(const char *const *pairs, session_options *options,
                                 qrt_error *error)
{
    for (; pairs && pairs[0]; pairs += 2) {
        int key = 0;
        TRY(parse_option_key(pairs, session_option_keys, &key, error));
        TRY(parse_option((option_key)key, pairs[1], options, error));
    }
    return QRT_OK;
}
