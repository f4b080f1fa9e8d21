/* qrt._native: the calls of qrt.h, on arguments that the package has already checked and encoded.
 * _native.pyi gives their signatures.
 *
 * Only Python's stable ABI is used. qrt is called without the GIL wherever it may wait, and its own
 * threads never enter Python. A function that returns NULL or false has set an exception. */
#ifndef QRT_PYTHON_NATIVE_H
#define QRT_PYTHON_NATIVE_H

#define PY_SSIZE_T_CLEAN
#include <Python.h>

#include <qrt/qrt.h>
#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

/* ---- messages.c ---- */

PyObject *native_connect(PyObject *module, PyObject *arguments);

/* Passes what qrt has logged to Python. No exception may be set. */
bool deliver_messages(void);

/* Ends a call into qrt: delivers its messages and raises its failure. An exception that is already
 * set, by a hook or a signal, is the one that stays. */
bool conclude(qrt_status status, const qrt_error *error);

/* ---- values.c ---- */

/* A NULL-terminated array that borrows from a tuple of bytes. Free it with PyMem_Free. */
const char **strings_from(PyObject *tuple);

/* A str, with U+FFFD for what is not UTF-8. NULL text is a MemoryError. */
PyObject *text_object(const char *text);

/* Steals `item`, which is NULL if making it failed. */
bool append_new(PyObject *list, PyObject *item);

typedef struct array_view {
    Py_buffer buffer;
    size_t rank;
    int64_t shape[PyBUF_MAX_NDIM];
} array_view;

/* Of a C-contiguous array. Release `buffer` with PyBuffer_Release. */
bool array_view_open(PyObject *array, array_view *view);

typedef enum handle_kind { HANDLE_SESSION, HANDLE_REQUEST, HANDLE_MODEL } handle_kind;

/* An object that owns `pointer`, which is closed at once if that fails. */
PyObject *handle_create(handle_kind kind, void *pointer);
void *handle_pointer(handle_kind kind, PyObject *handle);

/* A session or a model, from the arguments (path, options). */
PyObject *handle_open(handle_kind kind, PyObject *arguments);

/* ---- interrupt.c ---- */

/* qrt_request_run, which SIGINT cancels. For Python's main thread alone, without the GIL. */
qrt_status run_until_interrupted(qrt_request *request, qrt_error *error);

/* ---- outputs.c ---- */

bool outputs_start(void);

/* A request of `session` that nothing else uses, from the list `idle` if it has one. */
PyObject *request_take(qrt_session *session, PyObject *idle);

/* Steals `request`, which rejoins `idle` once no output borrows its memory. */
void request_return(PyObject *request, PyObject *idle);

/* (shape, buffer) for an output of the request's latest run. No later run changes the buffer. */
PyObject *output_object(PyObject *request, PyObject *idle, size_t index, size_t element_bytes);

/* ---- hooks.c ---- */

/* One long call. Each callable is borrowed, and NULL or None if there is none. */
typedef struct hooked_call {
    PyObject *progress, *piece, *next_sample, *score;
    qrt_hooks hooks;
    PyThreadState *thread;
    double next_poll;
    bool raised;
} hooked_call;

/* Releases the GIL, which each hook takes for its own duration. */
const qrt_hooks *hooked_call_begin(hooked_call *call);

/* Takes the GIL again. If a hook raised an exception, it is still set. */
void hooked_call_end(hooked_call *call);

/* ---- session.c and model.c: the module's functions ---- */

PyObject *native_open_session(PyObject *module, PyObject *arguments);
PyObject *native_describe_session(PyObject *module, PyObject *arguments);
PyObject *native_run(PyObject *module, PyObject *arguments);
PyObject *native_open_model(PyObject *module, PyObject *arguments);
PyObject *native_describe_model(PyObject *module, PyObject *handle);
PyObject *native_call_model(PyObject *module, PyObject *arguments);
PyObject *native_call_on_images(PyObject *module, PyObject *arguments);

#endif
