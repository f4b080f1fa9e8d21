/* qrt logs from any thread, holding a lock of its own, so the handler must not wait for the GIL. It
 * only pushes onto a stack, which the next thread to return to Python empties. The stack has no
 * lock that a fork could leave held. */
#include "native.h"

#include <stdatomic.h>

typedef struct message {
    struct message *next;
    qrt_log_level level;
    char text[];
} message;

static _Atomic(message *) pending; /* the latest first */
static PyObject *make_error, *log_message;

static void keep_message(void *user, qrt_log_level level, const char *text)
{
    (void)user;
    const size_t size = strlen(text) + 1;
    message *m = malloc(sizeof *m + size);
    if (!m)
        return;
    m->level = level;
    memcpy(m->text, text, size);
    m->next = atomic_load(&pending);
    while (!atomic_compare_exchange_weak(&pending, &m->next, m))
        continue;
}

PyObject *native_connect(PyObject *module, PyObject *arguments)
{
    (void)module;
    if (!PyArg_ParseTuple(arguments, "OO", &make_error, &log_message))
        return NULL;
    Py_INCREF(make_error);
    Py_INCREF(log_message);
    qrt_set_log_handler(keep_message, NULL);
    Py_RETURN_NONE;
}

static message *take_messages_in_order(void)
{
    message *first = NULL;
    for (message *m = atomic_exchange(&pending, NULL), *next; m; m = next) {
        next = m->next;
        m->next = first;
        first = m;
    }
    return first;
}

bool deliver_messages(void)
{
    bool delivered = true;
    for (message *m = take_messages_in_order(), *next; m; m = next) {
        if (delivered) {
            PyObject *result = PyObject_CallFunction(
                log_message, "Ns", PyBool_FromLong(m->level == QRT_LOG_WARNING), m->text);
            delivered = result != NULL;
            Py_XDECREF(result);
        }
        next = m->next;
        free(m);
    }
    return delivered;
}

bool conclude(qrt_status status, const qrt_error *error)
{
    PyObject *type, *value, *traceback;
    PyErr_Fetch(&type, &value, &traceback);
    const bool delivered = deliver_messages();
    if (type)
        PyErr_Restore(type, value, traceback);
    if (type || !delivered)
        return false;
    if (status == QRT_OK)
        return true;
    PyObject *exception =
        PyObject_CallFunction(make_error, "iN", (int)status, text_object(error->message));
    if (exception)
        PyErr_SetObject((PyObject *)Py_TYPE(exception), exception);
    Py_XDECREF(exception);
    return false;
}
