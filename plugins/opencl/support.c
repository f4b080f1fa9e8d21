#include "support.h"

#include <stdarg.h>
#include <stdio.h>

const qrt_host *host;

void describe_error(qrt_error *error, const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(error->message, sizeof error->message, format, arguments);
    va_end(arguments);
}

void log_info(const char *format, ...)
{
    qrt_error line;
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(line.message, sizeof line.message, format, arguments);
    va_end(arguments);
    host->log(QRT_LOG_INFO, line.message);
}

static const struct {
    cl_int result;
    qrt_status status;
    const char *cause;
} failures[] = {
    {CL_MEM_OBJECT_ALLOCATION_FAILURE, QRT_NO_MEMORY, "the device is out of memory"},
    {CL_INVALID_BUFFER_SIZE, QRT_NO_MEMORY, "the buffer is too large for the device"},
    {CL_OUT_OF_HOST_MEMORY, QRT_NO_MEMORY, "the driver is out of memory"},
    {CL_OUT_OF_RESOURCES, QRT_DEVICE, "the device ran out of resources, or was reset"},
    {CL_DEVICE_NOT_AVAILABLE, QRT_DEVICE, "the device is not available"},
    {CL_COMPILER_NOT_AVAILABLE, QRT_DEVICE, "the driver has no compiler"},
    {CL_BUILD_PROGRAM_FAILURE, QRT_DEVICE, "the driver's compiler failed"},
    {CL_INVALID_COMMAND_QUEUE, QRT_DEVICE, "the device was lost"},
    {CL_EXEC_STATUS_ERROR_FOR_EVENTS_IN_WAIT_LIST, QRT_DEVICE, "an earlier command failed"},
    {CL_INVALID_WORK_GROUP_SIZE, QRT_DEVICE, "the device refused the size of a work-group"},
};

qrt_status check_cl(cl_int result, const char *action, qrt_error *error)
{
    if (result == CL_SUCCESS)
        return QRT_OK;
    qrt_status status = QRT_DEVICE;
    const char *cause = "the driver refused";
    for (size_t i = 0; i < COUNT_OF(failures); i++) {
        if (failures[i].result == result) {
            status = failures[i].status;
            cause = failures[i].cause;
        }
    }
    return FAIL(error, status, "cannot %s: %s (OpenCL error %d)", action, cause, result);
}

void *allocate_zeroed(size_t count, size_t element_bytes)
{
    const size_t bytes = larger(count * element_bytes, 1);
    void *memory = host->alloc(bytes);
    if (memory)
        memset(memory, 0, bytes);
    return memory;
}
