/* The threads behind a qrt_team. Waiting threads spin briefly and then sleep. */
#ifndef QRT_BASE_POOL_H
#define QRT_BASE_POOL_H

#include "core/base/memory.h"
#include "qrt/plugin.h"

#define MAX_THREADS 1024

/* Starts `threads` - 1 workers, which stop when `a` is destroyed. Unless NULL, `cpus` pins each
 * thread to a CPU; the caller of `enter` is pinned to cpus[0] during that call. */
qrt_status pool_create(arena *a, size_t threads, const int *cpus, qrt_team **team,
                       qrt_error *error);

/* In a forked child: forgets the workers. The team cannot be entered until pool_start succeeds. */
void pool_after_fork(qrt_team *team);

/* Starts the workers that the team lacks, if any. */
qrt_status pool_start(qrt_team *team, qrt_error *error);

#endif
