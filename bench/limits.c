/* Measures the most arithmetic that this machine can do: `limits LOOP THREADS` prints billions of
 * operations a second, a multiplication and an addition counting as two.
 *
 *   vnni   vpdpbusd alone, at the widest that the CPU has
 *   fma    FP32 fused multiply-adds alone, likewise
 *   avx2   the CPU plugin's exact AVX2 inner loop, with its loads
 *
 * The loops never miss the cache, and keep enough independent sums to hide all latency.
 * They are assembly so that no compiler can shorten them.
 *
 * `limits stream THREADS BYTES` prints billions of bytes a second instead: how fast the threads can
 * read that much memory, a share each, over and over. */
#include <cpuid.h>
#include <pthread.h>
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <time.h>

enum { STEPS = 100000, MAX_THREADS = 4096, EXIT_USAGE = 2 };
static const double measuring_seconds = 0.15;

/* A step updates the sums in registers 0 to 11, from operands in 12 to 15. */
enum { SUMS = 12 };
#define FOR_EACH_SUM(instruction) ".irp sum,0,1,2,3,4,5,6,7,8,9,10,11\n" instruction "\n.endr\n"

static const _Alignas(64) char operands[64];

/* Zeroed registers hold no denormals, which would slow the float loops. */
#define REPEAT(step)                                                                               \
    long steps = STEPS;                                                                            \
    __asm__ volatile("vzeroall\n.p2align 6\n1:\n" step "dec %[steps]\njnz 1b\nvzeroupper"          \
                     : [steps] "+r"(steps)                                                         \
                     : [operands] "r"(operands)                                                    \
                     : "cc", "xmm0", "xmm1", "xmm2", "xmm3", "xmm4", "xmm5", "xmm6", "xmm7",       \
                       "xmm8", "xmm9", "xmm10", "xmm11", "xmm12", "xmm13", "xmm14", "xmm15")

static void vnni_512(void)
{
    REPEAT(FOR_EACH_SUM("vpdpbusd %%zmm12, %%zmm13, %%zmm\\sum"));
}

static void vnni_256(void)
{
    REPEAT(FOR_EACH_SUM("%{vex%} vpdpbusd %%ymm12, %%ymm13, %%ymm\\sum"));
}

static void fma_512(void)
{
    REPEAT(FOR_EACH_SUM("vfmadd231ps %%zmm12, %%zmm13, %%zmm\\sum"));
}

static void fma_256(void)
{
    REPEAT(FOR_EACH_SUM("vfmadd231ps %%ymm12, %%ymm13, %%ymm\\sum"));
}

#define EXACT_ROW(left, right)                                                                     \
    "vpbroadcastd 32(%[operands]), %%ymm14\n"                                                      \
    "vpmaddwd %%ymm12, %%ymm14, %%ymm15\n"                                                         \
    "vpaddd %%ymm15, %%ymm" #left ", %%ymm" #left "\n"                                             \
    "vpmaddwd %%ymm13, %%ymm14, %%ymm15\n"                                                         \
    "vpaddd %%ymm15, %%ymm" #right ", %%ymm" #right "\n"

/* The tile of plugins/cpu/kernels/avx2: 6 rows of int16 values by 16 columns of widened weights. */
static void exact_avx2(void)
{
    REPEAT("vpmovsxbw (%[operands]), %%ymm12\n"
           "vpmovsxbw 16(%[operands]), %%ymm13\n" EXACT_ROW(0, 1) EXACT_ROW(2, 3) EXACT_ROW(4, 5)
               EXACT_ROW(6, 7) EXACT_ROW(8, 9) EXACT_ROW(10, 11));
}

typedef struct share {
    const volatile char *start;
    size_t bytes;
} share;

/* The quickest way found: one load from each line, in several runs side by side, fetched ahead. */
static void stream(share s)
{
    enum { LINE = 64, RUNS = 4, AHEAD = 4096, SECOND_LEVEL = 2 };
    const size_t run_bytes = s.bytes / RUNS;
    for (size_t i = 0; i < run_bytes; i += LINE) {
        for (size_t at = i; at < RUNS * run_bytes; at += run_bytes) {
            __builtin_prefetch((const char *)s.start + at + AHEAD, 0, SECOND_LEVEL);
            (void)s.start[at];
        }
    }
}

typedef struct loop {
    const char *name;
    void (*run)(void);
    int products; /* that one step adds to one register of sums */
    bool is_supported;
} loop;

typedef struct worker {
    pthread_t thread;
    const loop *loop; /* or NULL to stream the share */
    share share;
    double began, rate; /* of runs a second */
} worker;

static double now(void)
{
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

static void *work(void *argument)
{
    worker *w = argument;
    long runs = 0;
    for (; now() < w->began + measuring_seconds; runs++) {
        if (w->loop)
            w->loop->run();
        else
            stream(w->share);
    }
    w->rate = (double)runs / (now() - w->began);
    return NULL;
}

/* Runs the loop, or else streams `memory`. A run of a thread counts for `amount`. */
static int measure(const loop *l, share memory, long threads, double amount)
{
    static worker workers[MAX_THREADS];
    const double began = now();
    const size_t each = memory.bytes / (size_t)threads;
    for (long i = 0; i < threads; i++) {
        workers[i] = (worker){.loop = l, .began = began};
        if (!l)
            workers[i].share = (share){memory.start + (size_t)i * each, each};
        const int failure = pthread_create(&workers[i].thread, NULL, work, &workers[i]);
        if (failure) {
            fprintf(stderr, "limits: cannot start a thread: %s\n", strerror(failure));
            return EXIT_FAILURE;
        }
    }
    double rate = 0;
    for (long i = 0; i < threads; i++) {
        pthread_join(workers[i].thread, NULL);
        rate += workers[i].rate;
    }
    printf("%.2f\n", rate * amount * 1e-9);
    return EXIT_SUCCESS;
}

static int measure_streaming(long threads, size_t bytes)
{
    enum { HUGE_PAGE = 2 << 20 };
    const size_t mapped = (bytes / HUGE_PAGE + 2) * HUGE_PAGE; /* with room to fetch ahead */
    char *memory = aligned_alloc(HUGE_PAGE, mapped);
    if (!memory) {
        fprintf(stderr, "limits: cannot allocate %zu bytes\n", bytes);
        return EXIT_FAILURE;
    }
    madvise(memory, mapped, MADV_HUGEPAGE);
    memset(memory, 1, mapped);
    const int status =
        measure(NULL, (share){memory, bytes}, threads, (double)bytes / (double)threads);
    free(memory);
    return status;
}

/* Not every compiler's __builtin_cpu_supports knows this one. */
static bool has_avx_vnni(void)
{
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid_count(7, 1, &eax, &ebx, &ecx, &edx) && (eax & bit_AVXVNNI);
}

int main(int argc, char **argv)
{
    const bool streams = argc > 1 && strcmp(argv[1], "stream") == 0;
    const long threads = argc == (streams ? 4 : 3) ? strtol(argv[2], NULL, 10) : 0;
    const long bytes = streams && threads ? strtol(argv[3], NULL, 10) : 1;
    if (threads < 1 || threads > MAX_THREADS || bytes < 1) {
        fprintf(stderr, "usage: limits vnni|fma|avx2 THREADS, or limits stream THREADS BYTES\n");
        return EXIT_USAGE;
    }
    if (streams)
        return measure_streaming(threads, (size_t)bytes);
    const loop widest_first[] = {
        {"vnni", vnni_512, 64, __builtin_cpu_supports("avx512vnni")},
        {"vnni", vnni_256, 32, has_avx_vnni()},
        {"fma", fma_512, 16, __builtin_cpu_supports("avx512f")},
        {"fma", fma_256, 8, __builtin_cpu_supports("fma")},
        {"avx2", exact_avx2, 16, __builtin_cpu_supports("avx2")},
    };
    for (size_t i = 0; i < sizeof widest_first / sizeof *widest_first; i++)
        if (widest_first[i].is_supported && strcmp(widest_first[i].name, argv[1]) == 0)
            return measure(&widest_first[i], (share){0}, threads,
                           2.0 * STEPS * SUMS * widest_first[i].products);
    fprintf(stderr, "limits: no loop \"%s\" that this CPU can run\n", argv[1]);
    return EXIT_FAILURE;
}
