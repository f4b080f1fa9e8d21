/* qrt for applications: quantize a model, open it on a device, and run it on tensors or on text.
 *
 * A session, a model or a result may be used from any number of threads. A request belongs to one
 * thread at a time, except for qrt_request_cancel. No function prints, aborts or exits.
 *
 * Text is UTF-8. Within a sample's text, and an answer cut from it, a NUL is the bytes C0 80.
 * `options` is always NULL or {key, value, key, value, ..., NULL}, and is not kept.
 * docs/cli.md lists the keys, and an unknown one is an error. Later releases may add option
 * keys, JSON keys, named tensors, and fields at the end of a struct. */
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
    QRT_CANCELLED = 8,
    QRT_GOAL_MISSED = 9 /* qrt_quantize's best model is not accurate enough */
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

/* A dense, row-major tensor. Only qrt makes these. */
typedef struct qrt_tensor {
    const char *name;
    qrt_type type;
    size_t rank;
    const int64_t *shape; /* in a session's description, -1 marks an extent that may vary */
    const void *data;     /* NULL in a session's description */
    /* In a session's description, by axis: a name, such as "batch", for an extent that may vary,
     * and NULL for a fixed one. Elsewhere the field is NULL. */
    const char *const *extent_names;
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

/* Loads `path`, an ONNX file, an OpenVINO .xml file or a folder in Hugging Face's layout, and
 * compiles it. The model's files must not change while the session is open. */
QRT_API qrt_status qrt_session_open(const char *path, const char *const *options,
                                    qrt_session **session, qrt_error *error);

/* Cancels the queued requests, waits for the running ones and their callbacks, and frees the
 * session. Its requests keep their outputs until they are released, but cannot run again.
 * Accepts NULL. Must not be called from a callback. */
QRT_API void qrt_session_close(qrt_session *session);

/* Describe the model's inputs and outputs, in its own order; NULL past the last. An input for which
 * the model gives no shape is described with one rank that works, and may be given any other. */
QRT_API const qrt_tensor *qrt_session_input(const qrt_session *session, size_t index);
QRT_API const qrt_tensor *qrt_session_output(const qrt_session *session, size_t index);

/* Likewise for the inputs that have a default, which qrt_session_input leaves out. A request may
 * set them. Each is described by its default's shape. */
QRT_API const qrt_tensor *qrt_session_optional_input(const qrt_session *session, size_t index);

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

/* Forgets every input that was set, so that the optional ones have their defaults again. */
QRT_API qrt_status qrt_request_clear_inputs(qrt_request *request, qrt_error *error);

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
 * Returns at once. Any thread may call it, and so may a signal handler. */
QRT_API void qrt_request_cancel(qrt_request *request);

/* An output of the latest run, valid until the next; NULL past the last or if that run failed. Its
 * shape, and even its rank, may depend on the data. */
QRT_API const qrt_tensor *qrt_request_output(const qrt_request *request, size_t index);

/* ---- Results ---- */

/* What a call gave: an item for each text, in their order, or a report as item 0. It depends on
 * nothing else, and what is read from it lasts until it is released. The three readers give NULL
 * past the last item, and for what an item does not have. */
typedef struct qrt_result qrt_result;

/* One JSON object, as the command of the same purpose prints it under --json. Also NULL if memory
 * runs out. */
QRT_API const char *qrt_result_json(const qrt_result *result, size_t index);
QRT_API const char *qrt_result_text(const qrt_result *result, size_t index);
QRT_API const qrt_tensor *qrt_result_tensor(const qrt_result *result, size_t index,
                                            const char *name);

/* Accepts NULL. */
QRT_API void qrt_result_release(qrt_result *result);

/* ---- Devices ---- */

/* Reports the devices, and why any plugin gave none, as `qrt devices` does. */
QRT_API qrt_status qrt_devices(qrt_result **report, qrt_error *error);

/* ---- Hooks into a long call ---- */

typedef struct qrt_sample qrt_sample;

/* Any hook may be NULL, as may `hooks` itself. A call ignores those that are not for it. They run
 * on the caller's thread, and one that returns anything but 0 ends the call with QRT_CANCELLED.
 * A hook may call qrt, but not on the model that is calling it. */
typedef struct qrt_hooks {
    size_t size; /* sizeof(qrt_hooks) */
    void *user;

    /* For every call: between batches, generated tokens and layers, so that it can cancel. While it
     * quantizes, compares or evaluates, also during a long Loop. `stage`
     * is a few words to show to people. `total` is 0 where it is not known. */
    int (*progress)(void *user, const char *stage, size_t done, size_t total);

    /* For qrt_generate: the next piece of the output for texts[index], in whole characters, which
     * last for the call. It is "" when a token made nothing certain, as in beam search before its
     * end. `is_last` is 1 at a text's last piece, and else 0. */
    int (*piece)(void *user, size_t index, const char *piece, int is_last);

    /* For qrt_quantize, in place of the option "data": fills `sample`, or leaves it empty when
     * there are no more. It is called at most "samples" times (300), before any long work. Some
     * of the samples are held back from calibration, to check the result on. */
    int (*next_sample)(void *user, qrt_sample *sample);

    /* For qrt_quantize, which it makes tune: scores the model at `path`, higher being better. That
     * is the original at first, and then each trial, in a folder that is removed on return. Open it
     * with qrt_session_open or qrt_model_open. */
    int (*score)(void *user, const char *path, double *score);
} qrt_hooks;

/* ---- Models of text and images ---- */

/* A model with its settings, and its tokenizer or image preprocessing. */
typedef struct qrt_model qrt_model;

/* As qrt_session_open, for a model that takes text or images. For text, a bare file needs the
 * option "tokenizer". */
QRT_API qrt_status qrt_model_open(const char *path, const char *const *options, qrt_model **model,
                                  qrt_error *error);

/* No call on the model may be under way. Accepts NULL. */
QRT_API void qrt_model_close(qrt_model *model);

/* JSON that lasts as long as the model: its "task", whether it "takes" "text" or "images", the
 * "call" that serves the task, such as "classify", its "labels" in the order of the scores, and
 * "max_length", the tokens to which a text is truncated. */
QRT_API const char *qrt_model_json(const qrt_model *model);

/* ---- Text ---- */

/* Each call below takes `count` texts, which it batches by length. `pairs` is NULL, or has the
 * second text of each. `options` override the model's for this call. A model for another task is
 * QRT_INVALID. `*result` is NULL on failure; `result` may be NULL. Every item has the bool scalar
 * "input_truncated", as a tensor and in its JSON. */

/* For any model. Gives "input_ids", "attention_mask" and "token_type_ids": int64 [tokens], with the
 * special tokens and no padding. Its JSON has the same keys. */
QRT_API qrt_status qrt_tokenize(qrt_model *model, const char *const *texts,
                                const char *const *pairs, size_t count, const char *const *options,
                                const qrt_hooks *hooks, qrt_result **result, qrt_error *error);

/* For a model of any task. Each item is what that task's own call below gives. */
QRT_API qrt_status qrt_predict(qrt_model *model, const char *const *texts, const char *const *pairs,
                               size_t count, const char *const *options, const qrt_hooks *hooks,
                               qrt_result **result, qrt_error *error);

/* The text is the likeliest label, and "scores" is float [labels]: probabilities, or a regression's
 * or a cross-encoder's values. A model that classifies tokens gives its "entities" in the JSON
 * instead. */
QRT_API qrt_status qrt_classify(qrt_model *model, const char *const *texts,
                                const char *const *pairs, size_t count, const char *const *options,
                                const qrt_hooks *hooks, qrt_result **result, qrt_error *error);

/* The text is the answer, and "score" a float scalar. The JSON also places it in the context. */
QRT_API qrt_status qrt_answer(qrt_model *model, const char *const *questions,
                              const char *const *contexts, size_t count, const char *const *options,
                              const qrt_hooks *hooks, qrt_result **result, qrt_error *error);

/* Gives "embedding": float [width]. */
QRT_API qrt_status qrt_embed(qrt_model *model, const char *const *texts, size_t count,
                             const char *const *options, const qrt_hooks *hooks,
                             qrt_result **result, qrt_error *error);

/* The text is the output, such as a translation. "token_ids" is int32 [tokens], with the end token
 * if one came; if none did, the bool scalar "output_truncated" is true. */
QRT_API qrt_status qrt_generate(qrt_model *model, const char *const *texts, size_t count,
                                const char *const *options, const qrt_hooks *hooks,
                                qrt_result **result, qrt_error *error);

/* ---- Images ---- */

/* One image, in one of three forms. Leave the fields of the other forms zero.
 * - A JPEG, PNG or WebP file: `path`.
 * - The contents of such a file: `data` and `data_size`.
 * - Pixels: `data`, `data_size` and the three extents. `data` is uint8 [height, width, channels],
 *   with no padding between rows. The channels are grey (1), RGB (3) or RGBA (4). */
typedef struct qrt_image {
    size_t size; /* sizeof(qrt_image) */
    const char *path;
    const void *data;
    size_t data_size; /* in bytes */
    size_t height, width, channels;
} qrt_image;

/* As qrt_predict, for a model that takes images. It preprocesses them as `qrt run --image` does,
 * and decodes one batch at a time. The images are borrowed for the call. An item has no
 * "input_truncated", and the JSON of an image that was given by its path has the "file". */
QRT_API qrt_status qrt_predict_images(qrt_model *model, const qrt_image *images, size_t count,
                                      const char *const *options, const qrt_hooks *hooks,
                                      qrt_result **result, qrt_error *error);

/* ---- Evaluating, comparing and inspecting ---- */

/* Each call below does what the command of the same name does, takes its options, and gives the
 * report that it prints under --json. `*report` is NULL on failure; `report` may be NULL. A file
 * that a call writes appears whole or not at all, and a call refuses to write over its inputs. */

/* Scores the model at `path` on the labelled samples of the option "data". The option "predictions"
 * names a file to write its answers to. To score such a file instead of a model, give a NULL `path`
 * and the option "score". */
QRT_API qrt_status qrt_eval(const char *path, const char *const *options, const qrt_hooks *hooks,
                            qrt_result **report, qrt_error *error);

/* Measures the model at `other` against the original at `path`, on the samples of the option
 * "data". The option "html" names a file to write a page of charts to. */
QRT_API qrt_status qrt_compare(const char *path, const char *other, const char *const *options,
                               const qrt_hooks *hooks, qrt_result **report, qrt_error *error);

/* Describes a model's inputs, outputs, ops and layers; with the option "thresholds", also their
 * quantization ranges. Unsupported ops are listed in the report, and are not a failure. */
QRT_API qrt_status qrt_inspect(const char *path, const char *const *options, const qrt_hooks *hooks,
                               qrt_result **report, qrt_error *error);

/* ---- Quantizing ---- */

/* Does what `qrt quantize PATH -o OUTPUT` does, and gives its report; `report` may be NULL. The
 * output appears whole or not at all. A model that stays over the default budget of error is
 * reported with QRT_GOAL_MISSED and not saved, unless the option "allow_over_budget" is on. The
 * tuner's best model is saved and reported also with QRT_GOAL_MISSED, and with QRT_CANCELLED if the
 * hook `progress` ended its search. With any other failure nothing is saved, and `*report` is NULL.
 */
QRT_API qrt_status qrt_quantize(const char *path, const char *output, const char *const *options,
                                const qrt_hooks *hooks, qrt_result **report, qrt_error *error);

/* For the hook next_sample. The samples of one call are all texts, all pairs (a question and its
 * context are one), or all tensors. Both functions copy. If one fails, so does qrt_quantize, with
 * the same error. `pair` may be NULL. */
QRT_API qrt_status qrt_sample_set_text(qrt_sample *sample, const char *text, const char *pair,
                                       qrt_error *error);

/* Once for each of the model's inputs; another name is ignored, and NULL is the only input. A
 * tensor may be a scalar, or empty with NULL data. Where the graph shows the first axis to be a
 * batch, each row counts as a sample; otherwise the tensors are fed whole, as one. A first axis of
 * 1 may be left out. Shapes may differ from call to call. Numbers are converted to the input's
 * type, though not from float to integer. */
QRT_API qrt_status qrt_sample_set_input(qrt_sample *sample, const char *name, qrt_type type,
                                        size_t rank, const int64_t *shape, const void *data,
                                        qrt_error *error);

#ifdef __cplusplus
}
#endif

#endif
