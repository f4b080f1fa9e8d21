/* Calls into the host program, under its own locale and floating-point modes. Each is QRT_CANCELLED
 * if the hook says so. The hook must not be NULL. */
#ifndef QRT_API_HOOKS_H
#define QRT_API_HOOKS_H

#include "core/base/error.h"
#include "core/base/watcher.h"

/* Reports to the hook `progress`. Borrows `hooks`. */
watcher hook_watcher(qrt_hooks *hooks);

qrt_status hook_piece(const qrt_hooks *hooks, size_t index, const char *piece, bool is_last,
                      qrt_error *error);
qrt_status hook_next_sample(const qrt_hooks *hooks, qrt_sample *sample, qrt_error *error);
qrt_status hook_score(const qrt_hooks *hooks, const char *path, double *score, qrt_error *error);

#endif
