#include "driver/hardware.h"

#include "driver/gate.h"

#include <pthread.h>
#include <stdio.h>

enum { MAX_PLATFORMS = 16, MAX_DEVICES = 64, MAX_WORK_DIMENSIONS = 8, EXTENSIONS_BYTES = 16384 };
enum { NARROWEST_VECTOR = 4, WIDEST_VECTOR = 16, MEBIBYTE = 1 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static hardware devices[MAX_DEVICES];
static size_t device_count;
static const char *why_none; /* NULL until the devices have been listed */

/* ---- Listing ---- A property that a driver does not give reads as zero, or as empty. */

static uint64_t query_number(cl_device_id id, cl_device_info property)
{
    union {
        cl_uint narrow;
        cl_ulong wide;
    } number = {.wide = 0};
    size_t bytes = 0;
    clGetDeviceInfo(id, property, sizeof number, &number, &bytes);
    return bytes == sizeof number.narrow ? number.narrow : number.wide;
}

static const char *query_text(cl_device_id id, cl_device_info property, char *text, size_t bytes)
{
    if (clGetDeviceInfo(id, property, bytes, text, NULL) != CL_SUCCESS)
        text[0] = '\0';
    return text;
}

static bool has_version(cl_device_id id, const char *least)
{
    /* Versions have the form "OpenCL 1.2 ...", so they can be compared as text. */
    char version[NAME_BYTES];
    return strcmp(query_text(id, CL_DEVICE_VERSION, version, sizeof version), least) >= 0;
}

static bool has_extension(cl_device_id id, const char *name)
{
    char extensions[EXTENSIONS_BYTES];
    return strstr(query_text(id, CL_DEVICE_EXTENSIONS, extensions, sizeof extensions), name);
}

static bool is_usable(cl_device_id id)
{
    char profile[NAME_BYTES];
    query_text(id, CL_DEVICE_PROFILE, profile, sizeof profile);
    const bool int64 = strcmp(profile, "FULL_PROFILE") == 0 || has_extension(id, "cles_khr_int64");
    return int64 && has_version(id, "OpenCL 1.2") && query_number(id, CL_DEVICE_AVAILABLE) &&
           query_number(id, CL_DEVICE_COMPILER_AVAILABLE) &&
           query_number(id, CL_DEVICE_ENDIAN_LITTLE);
}

/* A simulator such as Oclgrind reports every type at once, and runs on the CPU. */
static qrt_device_kind kind_of(cl_device_id id)
{
    const cl_device_type type = query_number(id, CL_DEVICE_TYPE);
    if (type & CL_DEVICE_TYPE_CPU)
        return QRT_KIND_CPU;
    return type & CL_DEVICE_TYPE_GPU ? QRT_KIND_GPU : QRT_KIND_ACCELERATOR;
}

/* A GPU runs a work-group's items in parallel. A CPU runs them in turn, so only each work-item's
 * own vectors can fill the SIMD registers. */
static size_t vector_width_of(cl_device_id id)
{
    const uint64_t native = query_number(id, CL_DEVICE_NATIVE_VECTOR_WIDTH_FLOAT);
    size_t width = NARROWEST_VECTOR;
    while (kind_of(id) == QRT_KIND_CPU && width < WIDEST_VECTOR && width < native)
        width *= 2;
    return width;
}

static void read_names(hardware *h)
{
    char platform[NAME_BYTES] = "";
    char name[NAME_BYTES];
    char version[NAME_BYTES];
    char driver[NAME_BYTES];
    clGetPlatformInfo(h->platform, CL_PLATFORM_NAME, sizeof platform, platform, NULL);
    query_text(h->id, CL_DEVICE_NAME, name, sizeof name);
    query_text(h->id, CL_DEVICE_VERSION, version, sizeof version);
    query_text(h->id, CL_DRIVER_VERSION, driver, sizeof driver);
    snprintf(h->name, sizeof h->name, "%.250s (%.250s)", name, platform);
    snprintf(h->fingerprint, sizeof h->fingerprint, "%s; %s; %s; driver %s; plugin %s", name,
             platform, version, driver, PLUGIN_VERSION);
}

static hardware describe(cl_platform_id platform, cl_device_id id)
{
    size_t item_limits[MAX_WORK_DIMENSIONS] = {0};
    clGetDeviceInfo(id, CL_DEVICE_MAX_WORK_ITEM_SIZES, sizeof item_limits, item_limits, NULL);
    hardware h = {
        .platform = platform,
        .id = id,
        .kind = kind_of(id),
        .memory_bytes = query_number(id, CL_DEVICE_GLOBAL_MEM_SIZE),
        .largest_buffer = smaller(query_number(id, CL_DEVICE_MAX_MEM_ALLOC_SIZE), INT32_MAX),
        .local_bytes = query_number(id, CL_DEVICE_LOCAL_MEM_SIZE),
        .largest_group = smaller(query_number(id, CL_DEVICE_MAX_WORK_GROUP_SIZE), item_limits[0]),
        .vector_width = vector_width_of(id),
        .shares_memory = query_number(id, CL_DEVICE_HOST_UNIFIED_MEMORY),
        .exact_division =
            query_number(id, CL_DEVICE_SINGLE_FP_CONFIG) & CL_FP_CORRECTLY_ROUNDED_DIVIDE_SQRT,
        .opencl_3 = has_version(id, "OpenCL 3.0"),
        .offers_khr_dot = has_extension(id, "cl_khr_integer_dot_product"),
        .offers_ptx = has_extension(id, "cl_nv_device_attribute_query"),
    };
    read_names(&h);
    return h;
}

static int precedence(const hardware *h)
{
    enum { DISCRETE, INTEGRATED, ACCELERATOR, PROCESSOR };
    if (h->kind == QRT_KIND_GPU)
        return h->shares_memory ? INTEGRATED : DISCRETE;
    return h->kind == QRT_KIND_ACCELERATOR ? ACCELERATOR : PROCESSOR;
}

static void insert_in_order(const hardware *h)
{
    size_t place = device_count++;
    for (; place > 0 && precedence(&devices[place - 1]) > precedence(h); place--)
        devices[place] = devices[place - 1];
    devices[place] = *h;
}

/* Fills `devices`. Returns the message to give if no device was found. */
static const char *list_devices(void)
{
    cl_platform_id platforms[MAX_PLATFORMS];
    cl_uint platform_count = 0;
    if (clGetPlatformIDs(MAX_PLATFORMS, platforms, &platform_count) != CL_SUCCESS ||
        platform_count == 0)
        return "no OpenCL driver is installed; install your GPU's, or PoCL for the CPU";

    const char *reason = "the OpenCL drivers found no device";
    for (size_t p = 0; p < smaller(platform_count, MAX_PLATFORMS); p++) {
        cl_device_id ids[MAX_DEVICES];
        cl_uint count = 0;
        if (clGetDeviceIDs(platforms[p], CL_DEVICE_TYPE_ALL, MAX_DEVICES, ids, &count) !=
            CL_SUCCESS)
            continue;
        for (size_t i = 0; i < smaller(count, MAX_DEVICES) && device_count < MAX_DEVICES; i++) {
            reason = "no OpenCL device is available with version 1.2, a compiler, 64-bit integers "
                     "and little-endian memory";
            if (is_usable(ids[i])) {
                const hardware h = describe(platforms[p], ids[i]);
                insert_in_order(&h);
            }
        }
    }
    return reason;
}

qrt_status hardware_find(size_t index, hardware **found, qrt_error *error)
{
    pthread_mutex_lock(&lock);
    if (!why_none) {
        gate_watch watch;
        gate_watch_begin(&watch);
        why_none = list_devices();
        gate_watch_end(&watch);
    }
    pthread_mutex_unlock(&lock);

    if (device_count == 0)
        return FAIL(error, QRT_NOT_FOUND, "%s", why_none);
    if (index >= device_count)
        return FAIL(error, QRT_NOT_FOUND, "the last OpenCL device is number %zu", device_count - 1);
    *found = &devices[index];
    return QRT_OK;
}

/* ---- Using ---- */

qrt_status hardware_connect(hardware *h, qrt_error *error)
{
    cl_int result = CL_SUCCESS;
    pthread_mutex_lock(&lock);
    if (!h->context) {
        const cl_context_properties properties[] = {CL_CONTEXT_PLATFORM,
                                                    (cl_context_properties)h->platform, 0};
        gate_watch watch;
        gate_watch_begin(&watch);
        h->context = clCreateContext(properties, 1, &h->id, NULL, NULL, &result);
        gate_watch_end(&watch);
    }
    pthread_mutex_unlock(&lock);
    return check_cl(result, "create a context", error);
}

qrt_status buffer_create(const hardware *h, const void *content, size_t bytes, cl_mem *buffer,
                         qrt_error *error)
{
    if (bytes > h->largest_buffer)
        return FAIL(error, QRT_NO_MEMORY,
                    "cannot allocate %.1f MiB: the device's largest buffer is %.1f MiB",
                    (double)bytes / MEBIBYTE, (double)h->largest_buffer / MEBIBYTE);
    const bool copies = content && bytes > 0;
    const cl_mem_flags flags = copies ? CL_MEM_READ_ONLY | CL_MEM_COPY_HOST_PTR : CL_MEM_READ_WRITE;
    cl_int result = CL_SUCCESS;
    *buffer = clCreateBuffer(h->context, flags, larger(bytes, 1), copies ? (void *)content : NULL,
                             &result);
    if (result == CL_OUT_OF_RESOURCES)
        result = CL_MEM_OBJECT_ALLOCATION_FAILURE;
    return check_cl(result, "allocate a buffer", error);
}

qrt_status queue_create(const hardware *h, cl_command_queue *queue, qrt_error *error)
{
    cl_int result = CL_SUCCESS;
    *queue = clCreateCommandQueue(h->context, h->id, CL_QUEUE_PROFILING_ENABLE, &result);
    return check_cl(result, "create a queue", error);
}

void buffer_release(cl_mem buffer)
{
    if (buffer)
        clReleaseMemObject(buffer);
}

void queue_release(cl_command_queue queue)
{
    if (queue) {
        clFinish(queue);
        clReleaseCommandQueue(queue);
    }
}
