/* Tests a plugin against core's reference kernels and the contract in plugin.h. */
#ifndef QRT_CHECK_CHECK_H
#define QRT_CHECK_CHECK_H

#include "core/base/memory.h"

/* One case on one device. */
typedef struct check_result {
    const char *device; /* "OPENCL.1" */
    const char *name;   /* "Linear: int8, per row" */
    const char *detail; /* the cause of a failure, or the plugin's reason to decline; else NULL */
} check_result;

typedef LIST(check_result) check_results;

typedef struct check_report {
    check_results passed, failed, unclaimed;
} check_report;

/* Runs every case on every device of the plugin file. Faults of the plugin go into `report`, which
 * belongs to `a`; the call itself fails if the file does not load or has no device. The plugin runs
 * in this process, so each case is first named with log_info, in case it crashes. Nothing else in
 * the process may use qrt meanwhile, since allocations are made to fail. */
qrt_status check_plugin(arena *a, const char *path, check_report *report, qrt_error *error);

#endif
