/* Failures are a qrt_status and a one-line message; warnings go to the process's log handler. */
#ifndef QRT_BASE_ERROR_H
#define QRT_BASE_ERROR_H

#include "qrt/qrt.h"

#include <stdbool.h>

#define PRINTF_LIKE(position) __attribute__((format(printf, position, (position) + 1)))
#define COUNT_OF(array) (sizeof(array) / sizeof((array)[0]))

/* Returns from the calling function if `call` fails. */
#define TRY(call)                                                                                  \
    do {                                                                                           \
        qrt_status try_status = (call);                                                            \
        if (try_status != QRT_OK)                                                                  \
            return try_status;                                                                     \
    } while (0)

/* Sets the message and yields `status`: return FAIL(error, QRT_INVALID, "%s: empty", path). */
#define FAIL(error, status, ...) (error_set(error, __VA_ARGS__), (status))

/* Puts "<place>: " before the message, and yields `status`. */
#define FAIL_AT(error, status, ...) (error_prefix(error, __VA_ARGS__), (status))

/* Both accept a NULL `error`, and keep the message one line of valid UTF-8. */
void error_set(qrt_error *error, const char *format, ...) PRINTF_LIKE(2);
void error_prefix(qrt_error *error, const char *format, ...) PRINTF_LIKE(2);

/* A format names an option by its key in braces: "{max_length} is too small". An argument of a
 * format uses OPTION("max_length"). In the message, the key then lies between two control
 * characters, until a front end spells it as its own users write it. */
#define OPTION(key) OPTION_START key OPTION_END
#define OPTION_START "\x1e"
#define OPTION_END "\x1f"

/* Writes a front end's spelling of the option `key` into `spelled`. */
typedef void (*option_speller)(const char *key, qrt_error *spelled);
void spell_as_key(const char *key, qrt_error *spelled);

/* `message` with each OPTION in it spelled out. */
qrt_error message_spelled(const char *message, option_speller spell);

/* "<path>: cannot <action>: <what errno says>", as QRT_NO_MEMORY or QRT_IO. */
#define FAIL_ERRNO(error, path, action)                                                            \
    (error_set_errno(error, path, action) ? QRT_NO_MEMORY : QRT_IO)
bool error_set_errno(qrt_error *error, const char *path, const char *action); /* is it ENOMEM? */

/* As qrt_set_log_handler, for a front end with its own spelling of options. */
void log_set_handler(qrt_log_handler handler, void *user, option_speller spell);

void log_warning(const char *format, ...) PRINTF_LIKE(1);
void log_info(const char *format, ...) PRINTF_LIKE(1);

/* Says which of several things qrt chose, such as a file or a column. The program prints this even
 * without --verbose, and a handler from qrt_set_log_handler gets it as QRT_LOG_INFO. */
void log_choice(const char *format, ...) PRINTF_LIKE(1);
#define LOG_CHOICE ((qrt_log_level)(QRT_LOG_INFO + 1))

#endif
