/* A thread's locale and floating-point modes. The host program may have set a decimal comma, a
 * Turkish "I", another rounding mode or traps. qrt's code, libraries and plugins run without
 * those settings. `guarded` and the pool's workers switch to OWN_MODES, so only code that calls
 * back into the host has to switch:
 *
 *     const thread_modes before = modes_switch(HOST_MODES);
 *     callback(user);
 *     modes_switch(before); */
#ifndef QRT_BASE_MODES_H
#define QRT_BASE_MODES_H

typedef enum thread_modes {
    HOST_MODES,
    OWN_MODES /* the "C" locale, rounding to nearest, subnormal numbers and no traps */
} thread_modes;

/* Affects the calling thread alone, and returns the modes that it had. */
thread_modes modes_switch(thread_modes wanted);

#endif
