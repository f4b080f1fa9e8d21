/* The exit gate: keeps exit() from destroying a driver while another thread is calling it.
 *
 * Drivers and CLBlast are C++ with static destructors, and the application may exit while another
 * thread is compiling. So the plugin calls them only between gate_enter and gate_leave. An atexit
 * handler shuts the gate and waits for the threads inside. After that, calls fail and releases do
 * nothing. */
#ifndef QRT_OPENCL_GATE_H
#define QRT_OPENCL_GATE_H

#include "support.h"

#include <pthread.h>
#include <stdatomic.h>

/* Returns QRT_CANCELLED if the process is exiting; then skip gate_leave. `error` may be NULL. */
qrt_status gate_enter(qrt_error *error);

/* Returns `status`. */
qrt_status gate_leave(qrt_status status);

/* Poll during long work: returns QRT_CANCELLED if exit is waiting. `error` may be NULL. */
qrt_status gate_check(qrt_error *error);

/* Keeps the gate's exit handler ahead of a driver's destructors. Handlers run in reverse order, and
 * a library registers destructors while it loads and during its first builds. So during a watch, a
 * thread re-registers the gate's handler every millisecond. Only an exit within a millisecond of a
 * new destructor escapes the gate. A gate_watch must stay at one address. */
typedef struct gate_watch {
    pthread_t thread;
    bool has_thread;
    atomic_bool ended;
} gate_watch;

void gate_watch_begin(gate_watch *watch);
void gate_watch_end(gate_watch *watch);

#endif
