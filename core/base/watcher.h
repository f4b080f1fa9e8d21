/* How long work reports its progress, and learns that it should stop. */
#ifndef QRT_BASE_WATCHER_H
#define QRT_BASE_WATCHER_H

#include "core/base/error.h"

typedef struct watcher {
    void *user;
    /* May be NULL. `stage` is a few words for people, and `total` is 0 where it is unknown.
     * Returning false cancels the work. */
    bool (*progress)(void *user, const char *stage, size_t done, size_t total);
} watcher;

/* QRT_CANCELLED if the watcher cancels. */
static inline qrt_status watcher_report(watcher w, const char *stage, size_t done, size_t total,
                                        qrt_error *error)
{
    if (w.progress && !w.progress(w.user, stage, done, total))
        return FAIL(error, QRT_CANCELLED, "cancelled");
    return QRT_OK;
}

#endif
