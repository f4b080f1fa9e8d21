/* Keeps exit() from destroying a driver while another thread is inside it.
 *
 * Drivers and CLBlast are C++, with static destructors, and the host may exit while a thread of its
 * own is compiling. So the plugin calls them only between gate_enter and gate_leave. An exit
 * handler shuts the gate and waits for those inside; from then on calls fail, and releases do
 * nothing. */
#ifndef QRT_OPENCL_GATE_H
#define QRT_OPENCL_GATE_H

#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

/* QRT_CANCELLED once the process is exiting, and then there is nothing to leave. `error` may be
 * NULL. */
qrt_status gate_enter(qrt_error *error);

/* Returns `status`. */
qrt_status gate_leave(qrt_status status);

/* For long work inside the gate: QRT_CANCELLED if an exit is waiting for it. `error` may be NULL.
 */
qrt_status gate_check(qrt_error *error);

/* Exit handlers run latest first, and a library registers destructors all through its loading and
 * its first builds. For as long as a watch lasts, a thread registers the gate's handler anew each
 * millisecond, to keep it ahead of them. Only an exit in the very millisecond after such a
 * registration gets past it. A watch must not move. */
typedef struct gate_watch {
    pthread_t thread;
    bool has_thread;
    atomic_bool ended;
} gate_watch;

void gate_watch_begin(gate_watch *watch);
void gate_watch_end(gate_watch *watch);

#endif
