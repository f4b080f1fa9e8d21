/* Between Python's objects and qrt's strings, arrays and handles. */
#include "native.h"

#include <unistd.h>

const char **strings_from(PyObject *tuple)
{
    const Py_ssize_t count = PyTuple_Size(tuple);
    if (count < 0)
        return NULL;
    const char **strings = PyMem_Calloc((size_t)count + 1, sizeof *strings);
    if (!strings)
        PyErr_NoMemory();
    for (Py_ssize_t i = 0; strings && i < count; i++) {
        strings[i] = PyBytes_AsString(PyTuple_GetItem(tuple, i));
        if (!strings[i]) {
            PyMem_Free(strings);
            return NULL;
        }
    }
    return strings;
}

PyObject *text_object(const char *text)
{
    return text ? PyUnicode_DecodeUTF8(text, (Py_ssize_t)strlen(text), "replace")
                : PyErr_NoMemory();
}

bool append_new(PyObject *list, PyObject *item)
{
    const bool appended = item && PyList_Append(list, item) == 0;
    Py_XDECREF(item);
    return appended;
}

bool array_view_open(PyObject *array, array_view *view)
{
    if (PyObject_GetBuffer(array, &view->buffer, PyBUF_ND) != 0)
        return false;
    view->rank = (size_t)view->buffer.ndim;
    for (size_t axis = 0; axis < view->rank; axis++)
        view->shape[axis] = view->buffer.shape[axis];
    return true;
}

/* ---- Handles: capsules, whose context is the id of the process that made them ---- */

static const char *const handle_names[] = {[HANDLE_SESSION] = "qrt_session",
                                           [HANDLE_REQUEST] = "qrt_request",
                                           [HANDLE_MODEL] = "qrt_model"};

static void close_pointer(const char *name, void *pointer)
{
    PyThreadState *thread = PyEval_SaveThread();
    if (name == handle_names[HANDLE_SESSION])
        qrt_session_close(pointer);
    else if (name == handle_names[HANDLE_REQUEST])
        qrt_request_release(pointer);
    else
        qrt_model_close(pointer);
    PyEval_RestoreThread(thread);
}

static void *this_process(void)
{
    return (void *)(intptr_t)getpid(); /* NOLINT(performance-no-int-to-ptr): never followed */
}

/* At the interpreter's exit a daemon thread may have been stopped inside a call, for which closing
 * would wait. In a fork's child, closing would only copy pages that the parent still shares. */
static void destroy_handle(PyObject *handle)
{
    const char *name = PyCapsule_GetName(handle);
    if (Py_IsInitialized() && PyCapsule_GetContext(handle) == this_process())
        close_pointer(name, PyCapsule_GetPointer(handle, name));
}

PyObject *handle_create(handle_kind kind, void *pointer)
{
    PyObject *handle = PyCapsule_New(pointer, handle_names[kind], destroy_handle);
    if (handle)
        PyCapsule_SetContext(handle, this_process());
    else
        close_pointer(handle_names[kind], pointer);
    return handle;
}

void *handle_pointer(handle_kind kind, PyObject *handle)
{
    return PyCapsule_GetPointer(handle, handle_names[kind]);
}

PyObject *handle_open(handle_kind kind, PyObject *arguments)
{
    const char *path;
    PyObject *tuple;
    const char **options =
        PyArg_ParseTuple(arguments, "yO", &path, &tuple) ? strings_from(tuple) : NULL;
    if (!options)
        return NULL;
    qrt_session *session = NULL;
    qrt_model *model = NULL;
    qrt_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const qrt_status status = kind == HANDLE_SESSION
                                  ? qrt_session_open(path, options, &session, &error)
                                  : qrt_model_open(path, options, &model, &error);
    PyEval_RestoreThread(thread);
    PyMem_Free(options);
    PyObject *handle =
        status == QRT_OK ? handle_create(kind, session ? (void *)session : model) : NULL;
    if (!conclude(status, &error))
        Py_CLEAR(handle);
    return handle;
}
