#include "core/base/system.h"

#include <limits.h>
#include <sched.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/random.h>
#include <time.h>
#include <unistd.h>

/* The first two numbers on a file's first line; the first is -1 if there is none. */
static long read_numbers(const char *folder, const char *name, long *second)
{
    char path[2 * PATH_MAX];
    char line[128] = "";
    snprintf(path, sizeof path, "%s/%s", folder, name);
    FILE *stream = fopen(path, "re");
    if (stream) {
        if (!fgets(line, sizeof line, stream))
            line[0] = '\0';
        fclose(stream);
    }
    char *rest = NULL;
    long first = strtol(line, &rest, 10);
    if (second)
        *second = strtol(rest, NULL, 10);
    return rest == line ? -1 : first;
}

static size_t tighter(size_t a, size_t b)
{
    return !a || (b && b < a) ? b : a;
}

static size_t quota_of(const char *folder)
{
    long period = 0;
    long quota = read_numbers(folder, "cpu.max", &period);
    if (quota <= 0) {
        quota = read_numbers(folder, "cpu.cfs_quota_us", NULL);
        period = quota > 0 ? read_numbers(folder, "cpu.cfs_period_us", NULL) : 0;
    }
    return quota > 0 && period > 0 ? (size_t)((quota - 1) / period + 1) : 0;
}

/* The tightest quota of a cgroup and its ancestors. A container may see only the root. */
static size_t quota_along(const char *root, const char *controllers, char *group)
{
    size_t limit = 0;
    for (char *cut = group + strlen(group); cut; cut = strrchr(group, '/')) {
        char folder[PATH_MAX];
        *cut = '\0';
        if (snprintf(folder, sizeof folder, "%s/%s%s", root, controllers, group) < PATH_MAX)
            limit = tighter(limit, quota_of(folder));
    }
    return limit;
}

size_t cgroup_cpu_limit(const char *membership, const char *root)
{
    FILE *stream = fopen(membership, "re");
    if (!stream)
        return 0;
    size_t limit = 0;
    char line[PATH_MAX];
    while (fgets(line, sizeof line, stream)) {
        char *rest = line;
        strsep(&rest, ":");
        const char *controllers = strsep(&rest, ":");
        char *group = strsep(&rest, "\n");
        if (group && (!*controllers || strstr(controllers, "cpu")))
            limit = tighter(limit, quota_along(root, controllers, group));
    }
    fclose(stream);
    return limit;
}

/* Lists the allowed CPUs as system_cpus does, and returns the number of distinct cores. */
static size_t list_cpus(int cpus[CPU_SETSIZE], size_t *count)
{
    cpu_set_t left;
    cpu_set_t cores;
    CPU_ZERO(&cores);
    *count = 0;
    if (sched_getaffinity(0, sizeof left, &left) != 0)
        return 0;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
        if (!CPU_ISSET(cpu, &left))
            continue;
        char folder[64];
        snprintf(folder, sizeof folder, "/sys/devices/system/cpu/cpu%d/topology", cpu);
        long core = read_numbers(folder, "thread_siblings_list", NULL);
        if (core < 0)
            core = cpu;
        if (!CPU_ISSET(core, &cores)) {
            CPU_SET(core, &cores);
            CPU_CLR(cpu, &left);
            cpus[(*count)++] = cpu;
        }
    }
    size_t core_count = *count;
    for (int cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &left))
            cpus[(*count)++] = cpu;
    return core_count;
}

size_t system_cpus(int *cpus, size_t capacity)
{
    int all[CPU_SETSIZE];
    size_t count = 0;
    list_cpus(all, &count);
    count = count < capacity ? count : capacity;
    memcpy(cpus, all, count * sizeof *cpus);
    return count;
}

size_t system_threads(void)
{
    int all[CPU_SETSIZE];
    size_t count = 0;
    size_t threads =
        tighter(list_cpus(all, &count), cgroup_cpu_limit("/proc/self/cgroup", "/sys/fs/cgroup"));
    return threads ? threads : 1;
}

uint64_t system_entropy(void)
{
    uint64_t bits = 0;
    if (getrandom(&bits, sizeof bits, GRND_NONBLOCK) == sizeof bits)
        return bits;
    /* A sandbox may forbid that call. */
    enum { ID_SHIFT = 40 };
    return (uint64_t)(system_seconds() * 1e9) ^ (uint64_t)getpid() << ID_SHIFT;
}

double system_seconds(void)
{
    struct timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

size_t system_memory_bytes(void)
{
    return (size_t)sysconf(_SC_PHYS_PAGES) * (size_t)sysconf(_SC_PAGESIZE);
}

/* getrusage would count the peak of the parent that this process was forked from. */
size_t system_peak_rss_bytes(void)
{
    static const char label[] = "VmHWM:";
    FILE *stream = fopen("/proc/self/status", "re");
    if (!stream)
        return 0;
    size_t kibibytes = 0;
    char line[256];
    while (fgets(line, sizeof line, stream))
        if (strncmp(line, label, strlen(label)) == 0)
            kibibytes = strtoul(line + strlen(label), NULL, 10);
    fclose(stream);
    return kibibytes << 10;
}

qrt_status thread_start(pthread_t *thread, void *(*body)(void *context), void *context,
                        qrt_error *error)
{
    static const int faults[] = {SIGSEGV, SIGBUS, SIGFPE, SIGILL, SIGPROF};
    sigset_t blocked;
    sigset_t before;
    sigfillset(&blocked);
    for (size_t i = 0; i < COUNT_OF(faults); i++)
        sigdelset(&blocked, faults[i]);
    pthread_sigmask(SIG_BLOCK, &blocked, &before);
    int code = pthread_create(thread, NULL, body, context);
    pthread_sigmask(SIG_SETMASK, &before, NULL);
    return code ? FAIL(error, QRT_NO_MEMORY, "cannot start a thread: %s", strerror(code)) : QRT_OK;
}
