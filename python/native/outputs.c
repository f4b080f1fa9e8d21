/* A request's outputs last only until its next run, and Python's arrays must last for good.
 *
 * A small output is copied. A large one is lent: its buffer holds a reference to the request, which
 * stays off the session's list of idle requests until the last such buffer has gone. So a loop that
 * drops its outputs reuses their memory, and one that keeps them never sees them change. The GIL
 * guards the list and the counts. */
#include "native.h"

enum {
    MAX_COPIED_BYTES = 32 * 1024, /* takes about a microsecond */
    MAX_IDLE_REQUESTS = 16        /* each keeps room for its largest outputs */
};

typedef struct loan {
    PyObject base;
    PyObject *request, *idle;
    void *data;
    Py_ssize_t size;
} loan;

static PyTypeObject *loan_type;

PyObject *request_take(qrt_session *session, PyObject *idle)
{
    const Py_ssize_t count = PyList_Size(idle);
    if (count > 0) {
        PyObject *request = Py_NewRef(PyList_GetItem(idle, count - 1));
        if (PyList_SetSlice(idle, count - 1, count, NULL) != 0)
            Py_CLEAR(request);
        return request;
    }
    qrt_request *request;
    qrt_error error;
    const qrt_status status = qrt_request_create(session, &request, &error);
    if (status == QRT_OK)
        return handle_create(HANDLE_REQUEST, request);
    conclude(status, &error);
    return NULL;
}

void request_return(PyObject *request, PyObject *idle)
{
    if (Py_REFCNT(request) == 1 && PyList_Size(idle) < MAX_IDLE_REQUESTS) {
        /* If there is no room, the request is freed, and that is no one's failure. */
        PyObject *type, *value, *traceback;
        PyErr_Fetch(&type, &value, &traceback);
        PyList_Append(idle, request);
        PyErr_Restore(type, value, traceback);
    }
    Py_DECREF(request);
}

static int loan_buffer(PyObject *object, Py_buffer *view, int flags)
{
    const loan *l = (loan *)object;
    return PyBuffer_FillInfo(view, object, l->data, l->size, false, flags);
}

static void loan_destroy(PyObject *object)
{
    loan *l = (loan *)object;
    request_return(l->request, l->idle);
    Py_DECREF(l->idle);
    PyObject_Free(object);
    Py_DECREF((PyObject *)loan_type);
}

bool outputs_start(void)
{
    static PyType_Slot slots[] = {
        {Py_bf_getbuffer, (void *)loan_buffer}, {Py_tp_dealloc, (void *)loan_destroy}, {0, NULL}};
    static PyType_Spec spec = {"qrt._native.Loan", sizeof(loan), 0,
                               Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION, slots};
    loan_type = (PyTypeObject *)PyType_FromSpec(&spec);
    return loan_type != NULL;
}

static PyObject *lend(PyObject *request, PyObject *idle, const void *data, Py_ssize_t size)
{
    loan *l = PyObject_New(loan, loan_type);
    if (l) {
        l->request = Py_NewRef(request);
        l->idle = Py_NewRef(idle);
        l->data = (void *)data;
        l->size = size;
    }
    return (PyObject *)l;
}

PyObject *output_object(PyObject *request, PyObject *idle, size_t index, size_t element_bytes)
{
    const qrt_tensor *t = qrt_request_output(handle_pointer(HANDLE_REQUEST, request), index);
    if (!t)
        return PyErr_Format(PyExc_IndexError, "the model has no output %zu", index);
    PyObject *shape = PyList_New(0);
    size_t size = element_bytes;
    for (size_t axis = 0; shape && axis < t->rank; axis++) {
        size *= (size_t)t->shape[axis];
        if (!append_new(shape, PyLong_FromLongLong(t->shape[axis])))
            Py_CLEAR(shape);
    }
    if (!shape)
        return NULL;
    return Py_BuildValue("NN", shape,
                         size <= MAX_COPIED_BYTES
                             ? PyByteArray_FromStringAndSize(t->data, (Py_ssize_t)size)
                             : lend(request, idle, t->data, (Py_ssize_t)size));
}
