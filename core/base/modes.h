/* A thread's locale and floating-point modes. The host program may have set a decimal comma, a
 * Turkish "I", another rounding or traps; qrt's code, its libraries and its plugins run under none
 * of them. `guarded` and the pool's workers switch to qrt's own, so only code that calls back into
 * the host need switch:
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
