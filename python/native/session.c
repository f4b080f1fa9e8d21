/* Opening a session, describing it, and running it on arrays. */
#include "native.h"

PyObject *native_open_session(PyObject *module, PyObject *arguments)
{
    (void)module;
    return handle_open(HANDLE_SESSION, arguments);
}

/* ---- Descriptions ---- */

static PyObject *extent_object(const qrt_tensor *t, size_t axis)
{
    if (t->shape[axis] >= 0)
        return PyLong_FromLongLong(t->shape[axis]);
    const char *name = t->extent_names ? t->extent_names[axis] : NULL;
    return name ? text_object(name) : Py_NewRef(Py_None);
}

static PyObject *description_object(const qrt_tensor *t)
{
    PyObject *shape = PyList_New(0);
    for (size_t axis = 0; shape && axis < t->rank; axis++)
        if (!append_new(shape, extent_object(t, axis)))
            Py_CLEAR(shape);
    return shape ? Py_BuildValue("NiN", text_object(t->name), (int)t->type, shape) : NULL;
}

PyObject *native_describe_session(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *handle;
    const char *side;
    if (!PyArg_ParseTuple(arguments, "Os", &handle, &side))
        return NULL;
    const qrt_tensor *(*describe)(const qrt_session *, size_t) =
        strcmp(side, "outputs") == 0    ? qrt_session_output
        : strcmp(side, "optional") == 0 ? qrt_session_optional_input
                                        : qrt_session_input;
    const qrt_session *session = handle_pointer(HANDLE_SESSION, handle);
    PyObject *list = session ? PyList_New(0) : NULL;
    for (size_t i = 0; list; i++) {
        const qrt_tensor *t = describe(session, i);
        if (!t)
            break;
        if (!append_new(list, description_object(t)))
            Py_CLEAR(list);
    }
    return list;
}

/* ---- Running ---- */

static bool set_input(qrt_request *request, const qrt_tensor *input, PyObject *array)
{
    array_view view;
    if (!array || !array_view_open(array, &view))
        return false;
    qrt_error error;
    const qrt_status status = qrt_request_set_input(request, input->name, input->type, view.rank,
                                                    view.shape, view.buffer.buf, &error);
    PyBuffer_Release(&view.buffer);
    return status == QRT_OK || conclude(status, &error);
}

/* Every input is set each time, since an idle request still points at its last caller's arrays.
 * The list keeps these alive, and NumPy moves no array's memory while another reference exists. */
static bool set_inputs(const qrt_session *session, qrt_request *request, PyObject *arrays)
{
    if (qrt_session_optional_input(session, 0))
        qrt_request_clear_inputs(request, NULL);
    const qrt_tensor *input;
    Py_ssize_t at = 0;
    for (size_t i = 0; (input = qrt_session_input(session, i)); i++)
        if (!set_input(request, input, PyList_GetItem(arrays, at++)))
            return false;
    for (size_t i = 0; at < PyList_Size(arrays) && (input = qrt_session_optional_input(session, i));
         i++) {
        PyObject *array = PyList_GetItem(arrays, at++);
        if (array != Py_None && !set_input(request, input, array))
            return false;
    }
    return true;
}

/* If the program's handler of SIGINT raises nothing, it wants the run, which starts again. */
static bool run_request(qrt_request *request, bool is_main_thread)
{
    qrt_status status;
    qrt_error error;
    do {
        PyThreadState *thread = PyEval_SaveThread();
        status = (is_main_thread ? run_until_interrupted : qrt_request_run)(request, &error);
        PyEval_RestoreThread(thread);
    } while (status == QRT_CANCELLED && is_main_thread && PyErr_CheckSignals() == 0);
    return conclude(status, &error);
}

static PyObject *collect_outputs(PyObject *request, PyObject *idle, PyObject *wanted)
{
    PyObject *outputs = PyList_New(0);
    for (Py_ssize_t i = 0; outputs && i < PyList_Size(wanted); i++) {
        Py_ssize_t index, element_bytes;
        if (!PyArg_ParseTuple(PyList_GetItem(wanted, i), "nn", &index, &element_bytes) ||
            !append_new(outputs,
                        output_object(request, idle, (size_t)index, (size_t)element_bytes)))
            Py_CLEAR(outputs);
    }
    return outputs;
}

PyObject *native_run(PyObject *module, PyObject *arguments)
{
    (void)module;
    PyObject *handle, *idle, *arrays, *wanted;
    int is_main_thread;
    if (!PyArg_ParseTuple(arguments, "OO!O!O!p", &handle, &PyList_Type, &idle, &PyList_Type,
                          &arrays, &PyList_Type, &wanted, &is_main_thread))
        return NULL;
    qrt_session *session = handle_pointer(HANDLE_SESSION, handle);
    PyObject *owner = session ? request_take(session, idle) : NULL;
    if (!owner)
        return NULL;
    qrt_request *request = handle_pointer(HANDLE_REQUEST, owner);
    PyObject *outputs = set_inputs(session, request, arrays) && run_request(request, is_main_thread)
                            ? collect_outputs(owner, idle, wanted)
                            : NULL;
    request_return(owner, idle);
    return outputs;
}
