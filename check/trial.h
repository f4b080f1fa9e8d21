/* Runs one case on one device. */
#ifndef QRT_CHECK_TRIAL_H
#define QRT_CHECK_TRIAL_H

#include "check/case.h"
#include "core/runtime/devices/registry.h"

/* Fails with the first fault found. If the device claims none of the case's subject nodes, succeeds
 * with the device's reason in `refusal`, which is otherwise NULL. Leaves sessions in `scratch`. */
qrt_status trial_run(arena *scratch, const check_case *c, const device *d, const char **refusal,
                     qrt_error *error);

#endif
