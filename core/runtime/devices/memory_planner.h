/* The memory planner: turns blocks' lifetimes into offsets in one allocation. */
#ifndef QRT_RUNTIME_DEVICES_MEMORY_PLANNER_H
#define QRT_RUNTIME_DEVICES_MEMORY_PLANNER_H

#include "qrt/plugin.h"

/* As qrt_host's `plan`. Never unwinds. */
qrt_status plan_blocks(qrt_block *blocks, size_t count, size_t alignment, size_t *total_bytes);

#endif
