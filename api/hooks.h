/* Calls into the host program, under its own locale and floating-point modes. Each is QRT_CANCELLED
 * if the hook says so. Only `progress` may be NULL. */
#ifndef QRT_API_HOOKS_H
#define QRT_API_HOOKS_H

#include "core/base/error.h"

qrt_status hook_progress(const qrt_hooks *hooks, const char *stage, size_t done, size_t total,
                         qrt_error *error);
qrt_status hook_piece(const qrt_hooks *hooks, size_t index, const char *piece, bool is_last,
                      qrt_error *error);
qrt_status hook_next_sample(const qrt_hooks *hooks, qrt_sample *sample, qrt_error *error);
qrt_status hook_score(const qrt_hooks *hooks, const char *path, double *score, qrt_error *error);

#endif
