#include "core/base/error.h"

#include "core/base/modes.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

#define KEY_CHARACTERS "abcdefghijklmnopqrstuvwxyz0123456789_"

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static qrt_log_handler log_handler;
static void *log_user;
static option_speller log_speller;

/* Resets the lock in a forked child. Taking it before the fork could deadlock, since the log
 * handler may be waiting for the thread that forks. */
static void reset_log_lock(void)
{
    pthread_mutex_init(&log_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, reset_log_lock);
}

/* If `text` starts with a key between the two `marks`, its length with the marks; else 0. */
static size_t marked_key_length(const char *text, const char *marks)
{
    const size_t key = *text == marks[0] ? strspn(text + 1, KEY_CHARACTERS) : 0;
    return key && text[key + 1] == marks[1] ? key + 2 : 0;
}

/* Messages quote names from users' files, which may hold anything. */
static void make_printable(char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < length;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t used = (utf8proc_ssize_t)marked_key_length(text + i, OPTION(""));
        if (!used) {
            used =
                utf8proc_iterate((const uint8_t *)text + i, (utf8proc_ssize_t)(length - i), &code);
            if (used <= 0 || code < ' ') {
                text[i] = used <= 0 ? '?' : ' ';
                used = 1;
            }
        }
        i += (size_t)used;
    }
}

void spell_as_key(const char *key, qrt_error *spelled)
{
    error_set(spelled, "option \"%s\"", key);
}

qrt_error message_spelled(const char *message, option_speller spell)
{
    qrt_error result = {""}, key, spelled;
    for (const char *at = message; *at;) {
        const size_t option = marked_key_length(at, OPTION(""));
        const size_t length = option ? option : 1 + strcspn(at + 1, OPTION_START);
        if (option) {
            error_set(&key, "%.*s", (int)length - 2, at + 1);
            spell(key.message, &spelled);
        } else {
            error_set(&spelled, "%.*s", (int)length, at);
        }
        error_set(&result, "%s%s", result.message, spelled.message);
        at += length;
    }
    return result;
}

static qrt_error format_message(const char *format, va_list arguments)
{
    qrt_error result, marked;
    snprintf(marked.message, sizeof marked.message, "%s", format);
    for (char *at = marked.message; *at; at++) {
        const size_t length = marked_key_length(at, "{}");
        if (length) {
            at[0] = *OPTION_START;
            at[length - 1] = *OPTION_END;
        }
    }
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): every caller has run va_start */
    vsnprintf(result.message, sizeof result.message, marked.message, arguments);
    make_printable(result.message);
    return result;
}

void error_set(qrt_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    *error = format_message(format, arguments);
    va_end(arguments);
}

void error_prefix(qrt_error *error, const char *format, ...)
{
    if (!error)
        return;
    va_list arguments;
    va_start(arguments, format);
    qrt_error place = format_message(format, arguments);
    va_end(arguments);
    error_set(error, "%s: %s", place.message, error->message);
}

bool error_set_errno(qrt_error *error, const char *path, const char *action)
{
    const int code = errno;
    error_set(error, "%s: cannot %s: %s", path, action, strerror(code));
    return code == ENOMEM;
}

void log_set_handler(qrt_log_handler handler, void *user, option_speller spell)
{
    pthread_mutex_lock(&log_lock);
    log_handler = handler;
    log_user = user;
    log_speller = spell;
    pthread_mutex_unlock(&log_lock);
}

void qrt_set_log_handler(qrt_log_handler handler, void *user)
{
    log_set_handler(handler, user, spell_as_key);
}

static void log_message(qrt_log_level level, const char *format, va_list arguments)
{
    pthread_mutex_lock(&log_lock);
    if (log_handler) {
        const qrt_error line =
            message_spelled(format_message(format, arguments).message, log_speller);
        const thread_modes before = modes_switch(HOST_MODES);
        const bool is_public = log_speller == spell_as_key;
        log_handler(log_user, level == LOG_CHOICE && is_public ? QRT_LOG_INFO : level,
                    line.message);
        modes_switch(before);
    }
    pthread_mutex_unlock(&log_lock);
}

void log_warning(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_message(QRT_LOG_WARNING, format, arguments);
    va_end(arguments);
}

void log_info(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_message(QRT_LOG_INFO, format, arguments);
    va_end(arguments);
}

void log_choice(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    log_message(LOG_CHOICE, format, arguments);
    va_end(arguments);
}
