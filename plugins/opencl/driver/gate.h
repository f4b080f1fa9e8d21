/* Keeps exit() from destroying a driver while another thread is inside it.
 *
 * Drivers and CLBlast are C++, with static destructors, and the host may exit while a thread of its
 * own is compiling. So the plugin calls them only between gate_enter and gate_leave. An exit
 * handler shuts the gate and waits for those inside; from then on calls fail, and releases do
 * nothing. */
#ifndef QRT_OPENCL_GATE_H
#define QRT_OPENCL_GATE_H

#include "support.h"

/* QRT_CANCELLED once the process is exiting, and then there is nothing to leave. `error` may be
 * NULL. */
qrt_status gate_enter(qrt_error *error);

/* Returns `status`. */
qrt_status gate_leave(qrt_status status);

/* For long work inside the gate: QRT_CANCELLED if an exit is waiting for it. */
qrt_status gate_check(qrt_error *error);

/* Exit handlers run latest first. Call this after whatever may have registered a destructor, such
 * as loading a library or a first build, so that the gate shuts before that runs. */
void gate_arm(void);

#endif
