/* What the operating system gives this process: CPUs, threads, the time and its memory use. */
#ifndef QRT_BASE_SYSTEM_H
#define QRT_BASE_SYSTEM_H

#include "core/base/error.h"

#include <pthread.h>

/* The default thread count: the cores in the affinity mask, capped by the cgroup's CPU quota. */
size_t system_threads(void);

/* The cgroup's CPU quota, rounded up to whole CPUs, or 0 for none. `membership` is a file like
 * /proc/self/cgroup, and `root` a tree like /sys/fs/cgroup, in cgroup v1 or v2. */
size_t cgroup_cpu_limit(const char *membership, const char *root);

/* Lists up to `capacity` CPUs of the affinity mask: one for each core, then their SMT siblings. */
size_t system_cpus(int *cpus, size_t capacity);

/* The new thread blocks all signals but faults and SIGPROF, so that the host program gets them. */
qrt_status thread_start(pthread_t *thread, void *(*body)(void *context), void *context,
                        qrt_error *error);

/* Bits that differ in every call, process and fork. They are not fit for secrets. */
uint64_t system_entropy(void);

double system_seconds(void); /* monotonic */
size_t system_peak_rss_bytes(void);
size_t system_memory_bytes(void); /* the machine's RAM */

#endif
