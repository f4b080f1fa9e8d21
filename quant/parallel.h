/* Independent tasks on a team of threads. */
#ifndef QRT_QUANT_PARALLEL_H
#define QRT_QUANT_PARALLEL_H

#include "qrt/plugin.h"

/* Calls `task` once for each index below `count`, in any order. Tasks must not use arenas. */
void parallel_for(qrt_team *team, size_t count, void (*task)(void *context, size_t index),
                  void *context);

#endif
