#include "core/base/error.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>
#include <string.h>
#include <utf8proc.h>

static pthread_mutex_t log_lock = PTHREAD_MUTEX_INITIALIZER;
static qrt_log_handler log_handler;
static void *log_user;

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

static qrt_error format_message(const char *format, va_list arguments)
{
    qrt_error result;
    /* NOLINTNEXTLINE(clang-analyzer-valist.Uninitialized): every caller has run va_start */
    vsnprintf(result.message, sizeof result.message, format, arguments);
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
        log_handler(log_user, level, line.message);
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
