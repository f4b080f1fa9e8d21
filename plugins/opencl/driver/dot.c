#include "driver/dot.h"

/* One test case, in the layout that dot_probe.cl reads. */
typedef struct triple {
    int8_t x[WORD_BYTES], weights[WORD_BYTES];
    int32_t sum;
} triple;

const char *dot_name(dot_kind dot)
{
    static const char *const names[] = {
        [DOT_KHR] = "cl_khr_integer_dot_product", [DOT_DP4A] = "dp4a", [DOT_PLAIN] = "portable"};
    return names[dot];
}

/* Probe only what the device advertises: another vendor's assembly can crash the compiler. */
static bool is_advertised(const hardware *h, dot_kind dot)
{
    return dot == DOT_PLAIN || (dot == DOT_KHR ? h->offers_khr_dot : h->offers_ptx);
}

dot_kind dot_advertised(const hardware *h)
{
    dot_kind dot = DOT_KHR;
    while (!is_advertised(h, dot))
        dot++;
    return dot;
}

/* The first cases pair the extreme values, which expose saturation and sign errors. In the rest, a
 * different odd multiplier takes each byte through its range in a different order. */
static triple make_case(int index)
{
    enum { EXTREME_CASES = 4, SUM_STEP = 1000003 };
    triple t = {.sum = (index - DOT_PROBE_CASES / 2) * SUM_STEP};
    for (int i = 0; i < WORD_BYTES; i++) {
        if (index < EXTREME_CASES) {
            t.x[i] = index % 2 ? INT8_MAX : INT8_MIN;
            t.weights[i] = index / 2 ? INT8_MAX : INT8_MIN;
        } else {
            t.x[i] = (int8_t)(index * (2 * i + 1));
            t.weights[i] = (int8_t)(index * (2 * (i + WORD_BYTES) + 1));
        }
    }
    return t;
}

static int32_t exact_sum(const triple *t)
{
    int32_t sum = t->sum;
    for (int i = 0; i < WORD_BYTES; i++)
        sum += t->x[i] * t->weights[i];
    return sum;
}

static qrt_status read_sums(const hardware *h, cl_mem buffer, int32_t *sums, qrt_error *error)
{
    cl_command_queue queue = NULL;
    TRY(queue_create(h, &queue, error));
    const cl_int result = clEnqueueReadBuffer(queue, buffer, CL_TRUE, 0,
                                              DOT_PROBE_CASES * sizeof *sums, sums, 0, NULL, NULL);
    queue_release(queue);
    return check_cl(result, "read a buffer", error);
}

static qrt_status check_sums(const hardware *h, const built_kernel *probe, bool *exact,
                             qrt_error *error)
{
    triple cases[DOT_PROBE_CASES];
    int32_t sums[DOT_PROBE_CASES] = {0};
    for (int i = 0; i < DOT_PROBE_CASES; i++)
        cases[i] = make_case(i);

    location tensors[2] = {{0}};
    const kernel_launch launch = {divide_up(DOT_PROBE_CASES, probe->group_size),
                                  &(dot_probe_arguments){DOT_PROBE_CASES}, tensors};
    qrt_status status = buffer_create(h, cases, sizeof cases, &tensors[0].buffer, error);
    if (status == QRT_OK)
        status = buffer_create(h, NULL, sizeof sums, &tensors[1].buffer, error);
    if (status == QRT_OK)
        status = kernel_run_alone(h, probe, &launch, error);
    if (status == QRT_OK)
        status = read_sums(h, tensors[1].buffer, sums, error);
    buffer_release(tensors[0].buffer);
    buffer_release(tensors[1].buffer);

    *exact = true;
    for (int i = 0; i < DOT_PROBE_CASES; i++)
        *exact = *exact && sums[i] == exact_sum(&cases[i]);
    return status;
}

static qrt_status run_probe(const hardware *h, dot_kind dot, bool *works, qrt_error *error)
{
    built_kernel probe = {0};
    qrt_status status = kernel_build(h, KERNEL_DOT_PROBE, dot, &probe, error);
    if (status == QRT_UNSUPPORTED) {
        log_info("OpenCL dot product %s: not used, since %s", dot_name(dot), error->message);
        *works = false;
        return QRT_OK;
    }
    TRY(status);
    status = check_sums(h, &probe, works, error);
    kernel_release(&probe);
    if (status == QRT_OK && !*works)
        log_info("OpenCL dot product %s: not used, since its sums are wrong", dot_name(dot));
    return status;
}

/* Caches the probe's verdict. A failed build leaves no binary, so every start would retry it. */
static qrt_status cached_probe(const hardware *h, dot_kind dot, bool *works, qrt_error *error)
{
    const build_spec r = kernel_spec(h, KERNEL_DOT_PROBE, dot);
    char *key = build_key(h, &r, "OpenCL dot product verdict");
    if (!key)
        return out_of_memory(error);
    qrt_status status = QRT_OK;
    size_t bytes = 0;
    unsigned char *verdict = host->cache_load(key, &bytes);
    if (verdict && bytes == 1) {
        *works = *verdict == 1;
    } else {
        status = run_probe(h, dot, works, error);
        if (status == QRT_OK)
            host->cache_store(key, &(unsigned char){*works}, 1);
    }
    host->free(verdict);
    host->free(key);
    return status;
}

qrt_status dot_choose(const hardware *h, dot_kind *chosen, qrt_error *error)
{
    dot_kind dot = DOT_KHR;
    for (; dot != DOT_PLAIN; dot++) {
        bool works = false;
        if (is_advertised(h, dot))
            TRY(cached_probe(h, dot, &works, error));
        if (works)
            break;
    }
    log_info("OpenCL dot product: %s", dot_name(dot));
    *chosen = dot;
    return QRT_OK;
}
