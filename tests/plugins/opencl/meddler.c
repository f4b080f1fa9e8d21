#include "tests/plugins/opencl/meddler.h"

#include <dlfcn.h>
#include <stdlib.h>
#include <string.h>

#define CL_TARGET_OPENCL_VERSION 120
#pragma GCC visibility push(default)
#include <CL/cl.h>
#pragma GCC visibility pop

#define REAL(function) ((__typeof__(function) *)real_function(#function))

meddling meddle;
observations observed;

static cl_device_id real_device;
static char pretended_cpu;

static void *real_function(const char *name)
{
    static void *library;
    if (!library)
        library = dlopen("libOpenCL.so.1", RTLD_NOW | RTLD_LOCAL);
    return dlsym(library, name);
}

static bool fails(cl_int *result)
{
    if (meddle.failing_call == 0 || --meddle.failing_call > 0)
        return false;
    if (result)
        *result = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return true;
}

static void *counted(void *object)
{
    observed.live_objects += object != NULL;
    return object;
}

static cl_int answer(const void *data, size_t bytes, void *value, size_t *value_bytes)
{
    memcpy(value, data, bytes);
    if (value_bytes)
        *value_bytes = bytes;
    return CL_SUCCESS;
}

/* The parameters keep the names that the specification gives them. */

cl_int clGetDeviceIDs(cl_platform_id platform, cl_device_type device_type, cl_uint num_entries,
                      cl_device_id *devices, cl_uint *num_devices)
{
    if (real_device || num_entries < 2 ||
        REAL(clGetDeviceIDs)(platform, device_type, 1, &real_device, NULL) != CL_SUCCESS)
        return CL_DEVICE_NOT_FOUND;
    devices[0] = (cl_device_id)&pretended_cpu;
    devices[1] = real_device;
    *num_devices = 2;
    return CL_SUCCESS;
}

cl_int clGetDeviceInfo(cl_device_id device, cl_device_info param_name, size_t param_value_size,
                       void *param_value, size_t *param_value_size_ret)
{
    static const char extensions[] = "cl_khr_integer_dot_product";
    const cl_device_type type = device == real_device ? CL_DEVICE_TYPE_GPU : CL_DEVICE_TYPE_CPU;
    const cl_ulong largest = MEDDLED_LARGEST_BUFFER;
    switch (param_name) {
    case CL_DEVICE_TYPE:
        return answer(&type, sizeof type, param_value, param_value_size_ret);
    case CL_DEVICE_MAX_MEM_ALLOC_SIZE:
        return answer(&largest, sizeof largest, param_value, param_value_size_ret);
    case CL_DEVICE_EXTENSIONS:
        return answer(extensions, sizeof extensions, param_value, param_value_size_ret);
    default:
        return REAL(clGetDeviceInfo)(real_device, param_name, param_value_size, param_value,
                                     param_value_size_ret);
    }
}

cl_int clGetKernelWorkGroupInfo(cl_kernel kernel, cl_device_id device,
                                cl_kernel_work_group_info param_name, size_t param_value_size,
                                void *param_value, size_t *param_value_size_ret)
{
    if (param_name == CL_KERNEL_WORK_GROUP_SIZE && meddle.kernel_group_limit)
        return answer(&meddle.kernel_group_limit, sizeof(size_t), param_value,
                      param_value_size_ret);
    return REAL(clGetKernelWorkGroupInfo)(kernel, device, param_name, param_value_size, param_value,
                                          param_value_size_ret);
}

cl_program clCreateProgramWithSource(cl_context context, cl_uint count, const char **strings,
                                     const size_t *lengths, cl_int *errcode_ret)
{
    enum { MAX_STRINGS = 16 };
    const char *all[MAX_STRINGS] = {meddle.prelude ? meddle.prelude : "\n"};
    if (lengths || count >= MAX_STRINGS)
        abort();
    memcpy(all + 1, strings, count * sizeof *strings);
    observed.source_builds++;
    return counted(REAL(clCreateProgramWithSource)(context, count + 1, all, NULL, errcode_ret));
}

cl_program clCreateProgramWithBinary(cl_context context, cl_uint num_devices,
                                     const cl_device_id *device_list, const size_t *lengths,
                                     const unsigned char **binaries, cl_int *binary_status,
                                     cl_int *errcode_ret)
{
    static const unsigned char garbage[256] = "no driver made this";
    const bool garbles = meddle.garbles_binaries;
    return counted(REAL(clCreateProgramWithBinary)(
        context, num_devices, device_list, garbles ? &(size_t){sizeof garbage} : lengths,
        garbles ? (const unsigned char *[]){garbage} : binaries, binary_status, errcode_ret));
}

cl_int clBuildProgram(cl_program program, cl_uint num_devices, const cl_device_id *device_list,
                      const char *options, void (*pfn_notify)(cl_program program, void *user_data),
                      void *user_data)
{
    const cl_int result =
        REAL(clBuildProgram)(program, num_devices, device_list, options, pfn_notify, user_data);
    if (meddle.during_build)
        meddle.during_build();
    return result;
}

cl_mem clCreateBuffer(cl_context context, cl_mem_flags flags, size_t size, void *host_ptr,
                      cl_int *errcode_ret)
{
    if (fails(errcode_ret))
        return NULL;
    observed.buffers_made++;
    if (size > observed.largest_buffer)
        observed.largest_buffer = size;
    return counted(REAL(clCreateBuffer)(context, flags, size, host_ptr, errcode_ret));
}

cl_command_queue clCreateCommandQueue(cl_context context, cl_device_id device,
                                      cl_command_queue_properties properties, cl_int *errcode_ret)
{
    if (fails(errcode_ret))
        return NULL;
    return counted(REAL(clCreateCommandQueue)(context, device, properties, errcode_ret));
}

cl_kernel clCreateKernel(cl_program program, const char *kernel_name, cl_int *errcode_ret)
{
    if (fails(errcode_ret))
        return NULL;
    return counted(REAL(clCreateKernel)(program, kernel_name, errcode_ret));
}

cl_int clEnqueueNDRangeKernel(cl_command_queue command_queue, cl_kernel kernel, cl_uint work_dim,
                              const size_t *global_work_offset, const size_t *global_work_size,
                              const size_t *local_work_size, cl_uint num_events_in_wait_list,
                              const cl_event *event_wait_list, cl_event *event)
{
    cl_int result = CL_SUCCESS;
    if (fails(&result))
        return result;
    if (local_work_size[0] > observed.largest_group)
        observed.largest_group = local_work_size[0];
    return REAL(clEnqueueNDRangeKernel)(command_queue, kernel, work_dim, global_work_offset,
                                        global_work_size, local_work_size, num_events_in_wait_list,
                                        event_wait_list, event);
}

cl_int clFinish(cl_command_queue command_queue)
{
    observed.waits++;
    return REAL(clFinish)(command_queue);
}

cl_int clReleaseMemObject(cl_mem memobj)
{
    observed.live_objects--;
    return REAL(clReleaseMemObject)(memobj);
}

cl_int clReleaseCommandQueue(cl_command_queue command_queue)
{
    observed.live_objects--;
    return REAL(clReleaseCommandQueue)(command_queue);
}

cl_int clReleaseKernel(cl_kernel kernel)
{
    observed.live_objects--;
    return REAL(clReleaseKernel)(kernel);
}

cl_int clReleaseProgram(cl_program program)
{
    observed.live_objects--;
    return REAL(clReleaseProgram)(program);
}
