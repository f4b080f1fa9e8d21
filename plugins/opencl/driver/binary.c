#include "driver/binary.h"

#include "driver/gate.h"

char *build_key(const hardware *h, const build_spec *r, const char *purpose)
{
    const char *lines[3 + SOURCE_PARTS] = {purpose, h->fingerprint, r->options};
    memcpy(&lines[COUNT_OF(lines) - SOURCE_PARTS], r->parts, sizeof r->parts);

    size_t bytes = 1;
    for (size_t i = 0; i < COUNT_OF(lines); i++)
        bytes += strlen(lines[i]) + 1;
    char *key = allocate_zeroed(bytes, 1);
    char *end = key;
    for (size_t i = 0; key && i < COUNT_OF(lines); i++)
        end = stpcpy(stpcpy(end, lines[i]), "\n");
    return key;
}

/* NULL if there is no entry, or the driver rejects it. */
static cl_program load_binary(const hardware *h, const build_spec *r, const char *key)
{
    size_t bytes = 0;
    void *entry = host->cache_load(key, &bytes);
    if (!entry)
        return NULL;
    const unsigned char *binary = entry;
    cl_program program =
        clCreateProgramWithBinary(h->context, 1, &h->id, &bytes, &binary, NULL, NULL);
    if (program && clBuildProgram(program, 1, &h->id, r->options, NULL, NULL) != CL_SUCCESS) {
        clReleaseProgram(program);
        program = NULL;
    }
    host->free(entry);
    return program;
}

static void store_binary(cl_program program, const char *key)
{
    size_t bytes = 0;
    clGetProgramInfo(program, CL_PROGRAM_BINARY_SIZES, sizeof bytes, &bytes, NULL);
    void *binary = bytes > 0 ? host->alloc(bytes) : NULL;
    if (binary &&
        clGetProgramInfo(program, CL_PROGRAM_BINARIES, sizeof binary, &binary, NULL) == CL_SUCCESS)
        host->cache_store(key, binary, bytes);
    host->free(binary);
}

/* Quotes the compiler's log from its first error to the end of that line. */
static qrt_status explain_failure(const hardware *h, const build_spec *r, cl_program program,
                                  qrt_error *error)
{
    size_t bytes = 0;
    clGetProgramBuildInfo(program, h->id, CL_PROGRAM_BUILD_LOG, 0, NULL, &bytes);
    char *log = allocate_zeroed(bytes + 1, 1);
    if (!log)
        return out_of_memory(error);
    clGetProgramBuildInfo(program, h->id, CL_PROGRAM_BUILD_LOG, bytes, log, NULL);
    const char *first_error = strstr(log, "error");
    const char *quoted = first_error ? first_error : log;
    describe_error(error, "the OpenCL compiler rejected the kernel %s: %.*s", r->name,
                   (int)strcspn(quoted, "\r\n"), quoted);
    host->free(log);
    return QRT_UNSUPPORTED;
}

static qrt_status build_source(const hardware *h, const build_spec *r, cl_program *built,
                               qrt_error *error)
{
    cl_int result = CL_SUCCESS;
    cl_program program =
        clCreateProgramWithSource(h->context, SOURCE_PARTS, (const char **)r->parts, NULL, &result);
    TRY(check_cl(result, "create a program", error));

    result = clBuildProgram(program, 1, &h->id, r->options, NULL, NULL);
    const bool rejected = result == CL_BUILD_PROGRAM_FAILURE || result == CL_INVALID_BUILD_OPTIONS;
    const qrt_status status = rejected ? explain_failure(h, r, program, error)
                                       : check_cl(result, "build a kernel", error);
    if (status == QRT_OK)
        *built = program;
    else
        clReleaseProgram(program);
    return status;
}

static qrt_status load_or_build(const hardware *h, const build_spec *r, const char *key,
                                cl_program *program, qrt_error *error)
{
    *program = load_binary(h, r, key);
    if (*program) {
        log_info("OpenCL kernel %s: loaded from the cache", r->name);
        return QRT_OK;
    }
    TRY(build_source(h, r, program, error));
    store_binary(*program, key);
    log_info("OpenCL kernel %s: built from source", r->name);
    return QRT_OK;
}

qrt_status build_program(const hardware *h, const build_spec *r, cl_program *program,
                         qrt_error *error)
{
    TRY(gate_check(error));
    char *key = build_key(h, r, "OpenCL binary");
    if (!key)
        return out_of_memory(error);
    const qrt_status status = load_or_build(h, r, key, program, error);
    host->free(key);
    return status;
}
