/* The module, and the calls that need no handle. */
#include "native.h"

static PyObject *native_version(PyObject *module, PyObject *nothing)
{
    (void)module;
    (void)nothing;
    return text_object(qrt_version());
}

static PyObject *native_devices(PyObject *module, PyObject *nothing)
{
    (void)module;
    (void)nothing;
    qrt_result *report = NULL;
    qrt_error error;
    PyThreadState *thread = PyEval_SaveThread();
    const qrt_status status = qrt_devices(&report, &error);
    PyEval_RestoreThread(thread);
    PyObject *json = conclude(status, &error) ? text_object(qrt_result_json(report, 0)) : NULL;
    qrt_result_release(report);
    return json;
}

static PyObject *native_quantize(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *model, *output;
    PyObject *tuple;
    hooked_call call = {0};
    if (!PyArg_ParseTuple(arguments, "yyOOOO", &model, &output, &tuple, &call.next_sample,
                          &call.score, &call.progress))
        return NULL;
    const char **options = strings_from(tuple);
    if (!options)
        return NULL;
    qrt_result *report = NULL;
    qrt_error error;
    const qrt_status status =
        qrt_quantize(model, output, options, hooked_call_begin(&call), &report, &error);
    hooked_call_end(&call);
    PyMem_Free(options);
    const bool missed = status == QRT_GOAL_MISSED;
    PyObject *outcome = conclude(missed ? QRT_OK : status, &error)
                            ? Py_BuildValue("Nz", text_object(qrt_result_json(report, 0)),
                                            missed ? error.message : NULL)
                            : NULL;
    qrt_result_release(report);
    return outcome;
}

/* `paths` is NULL-terminated. It has two models for "compare", and may have none for "eval". */
static PyObject *run_job(const char *job, const char **paths, const char **options,
                         hooked_call *call)
{
    qrt_result *report = NULL;
    qrt_error error;
    const qrt_hooks *hooks = hooked_call_begin(call);
    const qrt_status status = strcmp(job, "compare") == 0
                                  ? qrt_compare(paths[0], paths[1], options, hooks, &report, &error)
                              : strcmp(job, "eval") == 0
                                  ? qrt_eval(paths[0], options, hooks, &report, &error)
                                  : qrt_inspect(paths[0], options, hooks, &report, &error);
    hooked_call_end(call);
    PyObject *json = conclude(status, &error) ? text_object(qrt_result_json(report, 0)) : NULL;
    qrt_result_release(report);
    return json;
}

static PyObject *native_report(PyObject *module, PyObject *arguments)
{
    (void)module;
    const char *job;
    PyObject *path_tuple, *option_tuple;
    hooked_call call = {0};
    if (!PyArg_ParseTuple(arguments, "sOOO", &job, &path_tuple, &option_tuple, &call.progress))
        return NULL;
    const char **paths = strings_from(path_tuple);
    const char **options = paths ? strings_from(option_tuple) : NULL;
    PyObject *json = options ? run_job(job, paths, options, &call) : NULL;
    PyMem_Free(paths);
    PyMem_Free(options);
    return json;
}

static PyMethodDef functions[] = {{"connect", native_connect, METH_VARARGS, NULL},
                                  {"version", native_version, METH_NOARGS, NULL},
                                  {"devices", native_devices, METH_NOARGS, NULL},
                                  {"quantize", native_quantize, METH_VARARGS, NULL},
                                  {"report", native_report, METH_VARARGS, NULL},
                                  {"open_session", native_open_session, METH_VARARGS, NULL},
                                  {"describe_session", native_describe_session, METH_VARARGS, NULL},
                                  {"run", native_run, METH_VARARGS, NULL},
                                  {"open_model", native_open_model, METH_VARARGS, NULL},
                                  {"describe_model", native_describe_model, METH_O, NULL},
                                  {"call_model", native_call_model, METH_VARARGS, NULL},
                                  {"call_on_images", native_call_on_images, METH_VARARGS, NULL},
                                  {NULL, NULL, 0, NULL}};

PyMODINIT_FUNC PyInit__native(void);

PyMODINIT_FUNC PyInit__native(void)
{
    static PyModuleDef definition = {PyModuleDef_HEAD_INIT, .m_name = "qrt._native", .m_size = -1,
                                     .m_methods = functions};
    return outputs_start() ? PyModule_Create(&definition) : NULL;
}
