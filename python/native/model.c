/* Opening a qrt_model, and running it on texts or images. */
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

typedef struct model_call {
    qrt_model *model;
    const char *name; /* of the Python method, such as "embed" */
    const char **texts, **pairs, **options;
    qrt_image *images; /* NULL in a call on texts */
    size_t count;
} model_call;

static bool is_named(const model_call *c, const char *name)
{
    return strcmp(c->name, name) == 0;
}

static qrt_status dispatch(const model_call *c, const qrt_hooks *hooks, qrt_result **result,
                           qrt_error *error)
{
    if (c->images)
        return qrt_predict_images(c->model, c->images, c->count, c->options, hooks, result, error);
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
static PyObject *item_object(const model_call *c, const qrt_result *result, size_t index)
{
    if (!is_named(c, "embed"))
        return text_object(qrt_result_json(result, index));
    const qrt_tensor *t = qrt_result_tensor(result, index, "embedding");
    return PyBytes_FromStringAndSize(t->data, (Py_ssize_t)((size_t)t->shape[0] * sizeof(float)));
}

static PyObject *perform(const model_call *c, PyObject *piece)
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
    model_call c = {0};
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

/* `image` borrows from `tuple`, which keeps its bytes or its array alive and in place. */
static bool image_from(PyObject *tuple, qrt_image *image)
{
    const char *path;
    Py_buffer data;
    Py_ssize_t path_size, height, width, channels;
    if (!PyArg_ParseTuple(tuple, "z#y*nnn", &path, &path_size, &data, &height, &width, &channels))
        return false;
    *image = (qrt_image){sizeof *image,  path,          path ? NULL : data.buf, (size_t)data.len,
                         (size_t)height, (size_t)width, (size_t)channels};
    PyBuffer_Release(&data);
    return true;
}

PyObject *native_call_on_images(PyObject *module, PyObject *arguments)
{
    (void)module;
    model_call c = {0};
    PyObject *handle, *images, *options;
    if (!PyArg_ParseTuple(arguments, "OsO!O", &handle, &c.name, &PyTuple_Type, &images, &options))
        return NULL;
    c.count = (size_t)PyTuple_Size(images);
    c.images = PyMem_Calloc(c.count, sizeof *c.images);
    if (!c.images)
        return PyErr_NoMemory();
    bool is_ready =
        (c.model = handle_pointer(HANDLE_MODEL, handle)) && (c.options = strings_from(options));
    for (size_t i = 0; is_ready && i < c.count; i++)
        is_ready = image_from(PyTuple_GetItem(images, (Py_ssize_t)i), &c.images[i]);
    PyObject *items = is_ready ? perform(&c, NULL) : NULL;
    PyMem_Free(c.images);
    PyMem_Free(c.options);
    return items;
}
