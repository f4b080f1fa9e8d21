/* qrt's hooks, as calls of Python. They run on the caller's thread, so an exception that one raises
 * simply stays set on that thread while qrt gives up. */
#include "native.h"

#include <time.h>

/* With no one to show progress to, the GIL is needed only for signals and messages. Taking it can
 * mean a wait of 5 ms, which a generated token cannot afford. */
static const double POLL_SECONDS = 0.05;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static bool is_given(const PyObject *callable)
{
    return callable && callable != Py_None;
}

/* Takes the GIL, and says whether Python may be called. Always followed by leave(). */
static bool enter(hooked_call *call)
{
    PyEval_RestoreThread(call->thread);
    return !call->raised && PyErr_CheckSignals() == 0 && deliver_messages();
}

/* Steals `result`, and gives the hook's own. */
static int leave(hooked_call *call, PyObject *result)
{
    Py_XDECREF(result);
    call->raised = PyErr_Occurred() != NULL;
    call->thread = PyEval_SaveThread();
    return call->raised;
}

static int on_progress(void *user, const char *stage, size_t done, size_t total)
{
    hooked_call *call = user;
    const bool is_shown = is_given(call->progress);
    if (!is_shown && now() < call->next_poll)
        return call->raised;
    call->next_poll = now() + POLL_SECONDS;
    PyObject *result = NULL;
    if (enter(call) && is_shown)
        result = PyObject_CallFunction(call->progress, "Nnn", text_object(stage), (Py_ssize_t)done,
                                       (Py_ssize_t)total);
    return leave(call, result);
}

static int on_piece(void *user, size_t index, const char *piece, int is_last)
{
    (void)index;
    (void)is_last;
    hooked_call *call = user;
    PyObject *result =
        enter(call) ? PyObject_CallFunction(call->piece, "N", text_object(piece)) : NULL;
    return leave(call, result);
}

static int on_score(void *user, const char *path, double *score)
{
    hooked_call *call = user;
    PyObject *result = enter(call) ? PyObject_CallFunction(call->score, "y", path) : NULL;
    if (result)
        *score = PyFloat_AsDouble(result);
    return leave(call, result);
}

/* If qrt refuses a sample, qrt_quantize fails, and says which it was. */

static void set_text(qrt_sample *sample, PyObject *texts)
{
    const char **strings = strings_from(texts);
    if (strings)
        qrt_sample_set_text(sample, strings[0], strings[0] ? strings[1] : NULL, NULL);
    PyMem_Free(strings);
}

static bool set_input(qrt_sample *sample, PyObject *input)
{
    const char *name;
    int type;
    PyObject *array;
    array_view view;
    if (!PyArg_ParseTuple(input, "ziO", &name, &type, &array) || !array_view_open(array, &view))
        return false;
    qrt_sample_set_input(sample, name, (qrt_type)type, view.rank, view.shape, view.buffer.buf,
                         NULL);
    PyBuffer_Release(&view.buffer);
    return true;
}

static int on_next_sample(void *user, qrt_sample *sample)
{
    hooked_call *call = user;
    PyObject *result = enter(call) ? PyObject_CallNoArgs(call->next_sample) : NULL;
    if (result && PyTuple_Check(result))
        set_text(sample, result);
    else if (result && PyList_Check(result))
        for (Py_ssize_t i = 0; i < PyList_Size(result); i++)
            if (!set_input(sample, PyList_GetItem(result, i)))
                break;
    return leave(call, result);
}

const qrt_hooks *hooked_call_begin(hooked_call *call)
{
    call->hooks = (qrt_hooks){.size = sizeof call->hooks,
                              .user = call,
                              .progress = on_progress,
                              .piece = is_given(call->piece) ? on_piece : NULL,
                              .next_sample = is_given(call->next_sample) ? on_next_sample : NULL,
                              .score = is_given(call->score) ? on_score : NULL};
    call->next_poll = now() + POLL_SECONDS;
    call->thread = PyEval_SaveThread();
    return &call->hooks;
}

void hooked_call_end(hooked_call *call)
{
    PyEval_RestoreThread(call->thread);
}
