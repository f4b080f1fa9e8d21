/* Opening a text model, and its calls. */
#include "native.h"

PyObject *native_open_model(PyObject *module, PyObject *arguments)
{
    (void)module;
    return handle_open(HANDLE_MODEL, arguments);
}

PyObject *native_describe_model(PyObject *module, PyObject *handle)
{
    (void)module;
    const qrt_model *model = handle_pointer(HANDLE_MODEL, handle);
    return model ? text_object(qrt_model_json(model)) : NULL;
}

typedef struct text_call {
    qrt_model *model;
    const char *name; /* of the function in qrt.h, less its prefix */
    const char **texts, **pairs, **options;
    size_t count;
} text_call;

static bool is_named(const text_call *c, const char *name)
{
    return strcmp(c->name, name) == 0;
}

static qrt_status dispatch(const text_call *c, const qrt_hooks *hooks, qrt_result **result,
                           qrt_error *error)
{
    if (is_named(c, "embed"))
        return qrt_embed(c->model, c->texts, c->count, c->options, hooks, result, error);
    if (is_named(c, "generate"))
        return qrt_generate(c->model, c->texts, c->count, c->options, hooks, result, error);
    if (is_named(c, "answer"))
        return qrt_answer(c->model, c->texts, c->pairs, c->count, c->options, hooks, result, error);
    if (is_named(c, "predict"))
        return qrt_predict(c->model, c->texts, c->pairs, c->count, c->options, hooks, result,
                           error);
    return (is_named(c, "classify") ? qrt_classify : qrt_tokenize)(
        c->model, c->texts, c->pairs, c->count, c->options, hooks, result, error);
}

/* JSON, or an embedding's floats, which would be slow to print and parse. */
static PyObject *item_object(const text_call *c, const qrt_result *result, size_t index)
{
    if (!is_named(c, "embed"))
        return text_object(qrt_result_json(result, index));
    const qrt_tensor *t = qrt_result_tensor(result, index, "embedding");
    return PyBytes_FromStringAndSize(t->data, (Py_ssize_t)((size_t)t->shape[0] * sizeof(float)));
}

static PyObject *perform(const text_call *c, PyObject *piece)
{
    hooked_call call = {.piece = piece};
    qrt_result *result = NULL;
    qrt_error error;
    const qrt_status status = dispatch(c, hooked_call_begin(&call), &result, &error);
    hooked_call_end(&call);
    PyObject *items = conclude(status, &error) ? PyList_New(0) : NULL;
    for (size_t i = 0; items && i < c->count; i++)
        if (!append_new(items, item_object(c, result, i)))
            Py_CLEAR(items);
    qrt_result_release(result);
    return items;
}

PyObject *native_call_model(PyObject *module, PyObject *arguments)
{
    (void)module;
    text_call c = {0};
    PyObject *handle, *texts, *pairs, *options, *piece;
    if (!PyArg_ParseTuple(arguments, "OsOOOO", &handle, &c.name, &texts, &pairs, &options, &piece))
        return NULL;
    PyObject *items = NULL;
    if ((c.model = handle_pointer(HANDLE_MODEL, handle)) && (c.texts = strings_from(texts)) &&
        (pairs == Py_None || (c.pairs = strings_from(pairs))) &&
        (c.options = strings_from(options))) {
        c.count = (size_t)PyTuple_Size(texts);
        items = perform(&c, piece);
    }
    PyMem_Free(c.texts);
    PyMem_Free(c.pairs);
    PyMem_Free(c.options);
    return items;
}
