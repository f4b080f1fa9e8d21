#include "core/base/error.h"

#include "core/base/modes.h"

#include <errno.h>
#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static qrt_log_handler log_handler;
static void *log_user;
static _Thread_local bool names_keys;

/* A fork cannot wait for this lock: the handler may be waiting for the thread that forks. */
static void free_log_lock(void)
{
    pthread_mutex_init(&log_lock, NULL);
}

__attribute__((constructor)) static void watch_forks(void)
{
    pthread_atfork(NULL, NULL, free_log_lock);
}

/* Messages quote names from users' files, which may hold anything. */
static void make_printable(char *text)
{
    size_t length = strlen(text);
    for (size_t i = 0; i < length;) {
        utf8proc_int32_t code = 0;
        utf8proc_ssize_t used =
            utf8proc_iterate((const uint8_t *)text + i, (utf8proc_ssize_t)(length - i), &code);
        if (used <= 0 || code < ' ') {
            text[i] = used <= 0 ? '?' : ' ';
            used = 1;
        }
        i += (size_t)used;
    }
}

bool messages_name_keys(bool on)
{
    const bool earlier = names_keys;
    names_keys = on;
    return earlier;
}

/* A flag starts a word. What is between quotes is the user's, and stays. */
static qrt_error with_keys_for_flags(const char *text)
{
    qrt_error result = {""};
    char *out = result.message;
    const char *const last = out + sizeof result.message - 1;
    bool quoted = false;
    for (const char *at = text; *at && out < last;) {
        const bool starts_flag = !quoted && (at == text || at[-1] == ' ') &&
                                 strncmp(at, "--", 2) == 0 && at[2] >= 'a' && at[2] <= 'z';
        if (!starts_flag) {
            quoted ^= *at == '"';
            *out++ = *at++;
            continue;
        }
        const int length = (int)strspn(at + 2, "abcdefghijklmnopqrstuvwxyz0123456789-");
        snprintf(out, (size_t)(last - out) + 1, "option \"%.*s\"", length, at + 2);
        for (; *out; out++)
            *out = (char)(*out == '-' ? '_' : *out);
        at += 2 + length;
    }
    return result;
}

static qrt_error format_message(const char *format, va_list arguments)
{
    qrt_error result;
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): every caller has run va_start */
    vsnprintf(result.message, sizeof result.message, format, arguments);
    if (names_keys)
        result = with_keys_for_flags(result.message);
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

void qrt_set_log_handler(qrt_log_handler handler, void *user)
{
    pthread_mutex_lock(&log_lock);
    log_handler = handler;
    log_user = user;
    pthread_mutex_unlock(&log_lock);
}

static void log_message(qrt_log_level level, const char *format, va_list arguments)
{
    pthread_mutex_lock(&log_lock);
    if (log_handler) {
        qrt_error line = format_message(format, arguments);
        const thread_modes before = modes_switch(HOST_MODES);
        log_handler(log_user, level, line.message);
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
