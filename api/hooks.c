#include "api/hooks.h"

#include "core/base/modes.h"

static qrt_status come_back(thread_modes before, int returned, qrt_error *error)
{
    modes_switch(before);
    return returned ? FAIL(error, QRT_CANCELLED, "cancelled") : QRT_OK;
}

static bool hook_progress(void *user, const char *stage, size_t done, size_t total)
{
    const qrt_hooks *hooks = user;
    const thread_modes before = modes_switch(HOST_MODES);
    return come_back(before, hooks->progress(hooks->user, stage, done, total), NULL) == QRT_OK;
}

watcher hook_watcher(qrt_hooks *hooks)
{
    return (watcher){hooks, hooks->progress ? hook_progress : NULL};
}

qrt_status hook_piece(const qrt_hooks *hooks, size_t index, const char *piece, bool is_last,
                      qrt_error *error)
{
    const thread_modes before = modes_switch(HOST_MODES);
    return come_back(before, hooks->piece(hooks->user, index, piece, is_last), error);
}

qrt_status hook_next_sample(const qrt_hooks *hooks, qrt_sample *sample, qrt_error *error)
{
    const thread_modes before = modes_switch(HOST_MODES);
    return come_back(before, hooks->next_sample(hooks->user, sample), error);
}

qrt_status hook_score(const qrt_hooks *hooks, const char *path, double *score, qrt_error *error)
{
    const thread_modes before = modes_switch(HOST_MODES);
    return come_back(before, hooks->score(hooks->user, path, score), error);
}
