/* qrt for applications: open a model on a device, and run it on tensors or on text.
 *
 * A session or a model may be used from any number of threads. A request belongs to one thread at a
 * time, except for qrt_request_cancel. No function prints, aborts or exits. */
#ifndef QRT_QRT_H
#define QRT_QRT_H

#include <stddef.h>
#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define QRT_API __attribute__((visibility("default")))

/* Zero is success. Later releases may add failures. */
typedef enum qrt_status {
    QRT_OK = 0,
    QRT_INVALID = 1,     /* a damaged file, or a wrong argument or input */
    QRT_UNSUPPORTED = 2, /* valid, but not something that qrt implements */
    QRT_NOT_FOUND = 3,   /* no such file or device */
    QRT_NO_MEMORY = 4,
    QRT_IO = 5,
    QRT_DEVICE = 6, /* the device or its driver failed */
    QRT_BUSY = 7,   /* the queue is full, or the request is already in flight */
    QRT_CANCELLED = 8
} qrt_status;

/* One line that says where, what and why. Written on failure only; every function accepts NULL. */
typedef struct qrt_error {
    char message[1024];
} qrt_error;

/* Element types, numbered as ONNX numbers them. A bool is one byte, 0 or 1. */
typedef enum qrt_type {
    QRT_F32 = 1,
    QRT_U8 = 2,
    QRT_I8 = 3,
    QRT_U16 = 4,
    QRT_I16 = 5,
    QRT_I32 = 6,
    QRT_I64 = 7,
    QRT_BOOL = 9,
    QRT_F16 = 10,
    QRT_F64 = 11,
    QRT_U32 = 12,
    QRT_U64 = 13,
    QRT_BF16 = 16
} qrt_type;

/* A dense, row-major tensor. Only qrt makes these, so later releases may add fields. */
typedef struct qrt_tensor {
    const char *name;
    qrt_type type;
    size_t rank;
    const int64_t *shape; /* in a session's description, -1 marks an extent that may vary */
    const void *data;     /* NULL in a session's description */
} qrt_tensor;

typedef struct qrt_session qrt_session;
typedef struct qrt_request qrt_request;

QRT_API const char *qrt_version(void);

/* ---- Messages ---- */

typedef enum qrt_log_level { QRT_LOG_WARNING = 0, QRT_LOG_INFO = 1 } qrt_log_level;
typedef void (*qrt_log_handler)(void *user, qrt_log_level level, const char *message);

/* Sends the process's warnings and notes to `handler`, one call at a time, from any thread.
 * The handler must not call qrt. NULL, the default, drops them. */
QRT_API void qrt_set_log_handler(qrt_log_handler handler, void *user);

/* ---- Sessions ---- */

/* Loads `path`, an ONNX file or a folder in Hugging Face's layout, and compiles it.
 * `options` is NULL or {key, value, key, value, ..., NULL}; docs/api.md lists the keys, and an
 * unknown one is an error. The model's files must not change while the session is open. */
QRT_API qrt_status qrt_session_open(const char *path, const char *const *options,
                                    qrt_session **session, qrt_error *error);

/* Cancels the queued requests, waits for the running ones and their callbacks, and frees the
 * session. Its requests keep their outputs until they are released, but cannot run again.
 * Accepts NULL. Must not be called from a callback. */
QRT_API void qrt_session_close(qrt_session *session);

/* Describe the model's inputs and outputs, in its own order; NULL past the last. */
QRT_API const qrt_tensor *qrt_session_input(const qrt_session *session, size_t index);
QRT_API const qrt_tensor *qrt_session_output(const qrt_session *session, size_t index);

/* How many requests the session runs at once. */
QRT_API size_t qrt_session_streams(const qrt_session *session);

/* ---- Requests ---- */

/* A request holds one set of inputs and outputs, and can be run again and again. */
QRT_API qrt_status qrt_request_create(qrt_session *session, qrt_request **request,
                                      qrt_error *error);

/* Cancels the request if it is queued, waits if it is running, and frees it. Accepts NULL.
 * A callback may release any request, its own too; it then waits only for the run, and the other
 * request's callback may still follow. */
QRT_API void qrt_request_release(qrt_request *request);

/* Copies `shape` and borrows `data`, which must stay unchanged until the run has ended.
 * It cannot be an output of the same request. */
QRT_API qrt_status qrt_request_set_input(qrt_request *request, const char *name, qrt_type type,
                                         size_t rank, const int64_t *shape, const void *data,
                                         qrt_error *error);

/* Runs on the calling thread, as soon as a stream is free. */
QRT_API qrt_status qrt_request_run(qrt_request *request, qrt_error *error);

/* Called once for each successful start, on a thread of the session, when the request has
 * finished, failed or been cancelled. It may read the outputs, set inputs, and start or release
 * the request; it must not call qrt_request_run or qrt_request_wait. `error` is NULL on success. */
typedef void (*qrt_callback)(void *user, qrt_request *request, qrt_status status,
                             const qrt_error *error);

/* Queues the request and returns, with QRT_BUSY if the queue is full. `callback` may be NULL. */
QRT_API qrt_status qrt_request_start(qrt_request *request, qrt_callback callback, void *user,
                                     qrt_error *error);

/* Waits until the request is idle and its callback has returned; gives its latest result. */
QRT_API qrt_status qrt_request_wait(qrt_request *request, qrt_error *error);

/* Makes a queued or running request end with QRT_CANCELLED, unless it finishes first.
 * Returns at once. Any thread may call it. */
QRT_API void qrt_request_cancel(qrt_request *request);

/* An output of the latest run, valid until the next; NULL past the last or if that run failed. */
QRT_API const qrt_tensor *qrt_request_output(const qrt_request *request, size_t index);

/* ---- Text ---- */

/* A model with its tokenizer and settings, and what one call on it gave for each text. */
typedef struct qrt_model qrt_model;
typedef struct qrt_result qrt_result;

/* Loads and compiles `path`, a folder in Hugging Face's layout with an encoder and a decoder.
 * `options` is as for qrt_session_open, with more keys; it is copied. */
QRT_API qrt_status qrt_model_open(const char *path, const char *const *options, qrt_model **model,
                                  qrt_error *error);

/* No call on the model may be under way. Its results stay valid. Accepts NULL. */
QRT_API void qrt_model_close(qrt_model *model);

/* Gets the next piece of the output for texts[index]: whole UTF-8 characters, which last for the
 * call. It is called at every token for each text of the batch that goes on, with "" when nothing
 * new is certain, as in beam search before its end. `is_last` is 1 at a text's last call, and else
 * 0. Returning anything but 0 ends the work with QRT_CANCELLED. It runs on the caller's thread, and
 * must not use the same model. */
typedef int (*qrt_text_callback)(void *user, size_t index, const char *piece, int is_last);

/* Generates an output, such as a translation, for each of `count` UTF-8 texts. `options` override
 * the model's for this call. `options`, `callback` and `result` may each be NULL. */
QRT_API qrt_status qrt_generate(qrt_model *model, const char *const *texts, size_t count,
                                const char *const *options, qrt_text_callback callback, void *user,
                                qrt_result **result, qrt_error *error);

/* The output for texts[index], and an array about it: "token_ids" is int32, with the end token if
 * one came. Both last as long as the result. NULL past the last text, and for another name. */
QRT_API const char *qrt_result_text(const qrt_result *result, size_t index);
QRT_API const qrt_tensor *qrt_result_tensor(const qrt_result *result, size_t index,
                                            const char *name);

/* Accepts NULL. */
QRT_API void qrt_result_release(qrt_result *result);

#ifdef __cplusplus
}
#endif

#endif
