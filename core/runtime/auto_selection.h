/* AUTO's search for a faster device. Once a session has done about a second of work, a thread of
 * its own compiles the other candidates, times them on a real request, and moves the engine to the
 * winner. The verdict is cached, so that later sessions skip the timing and the losers' drivers. */
#ifndef QRT_RUNTIME_AUTO_SELECTION_H
#define QRT_RUNTIME_AUTO_SELECTION_H

#include "core/runtime/engine.h"

typedef struct auto_selection auto_selection;

/* NULL if there is nothing to choose from. Destroying `a` stops the search, and waits for a
 * compile that is under way. */
auto_selection *auto_selection_create(arena *a, engine *e);

/* Counts a finished job's work, and may start the search on a copy of its inputs. Thread-safe, and
 * never unwinds. Accepts NULL. */
void auto_selection_observe(auto_selection *selection, const run_state *run);

/* In a forked child: a search that had begun is over. Accepts NULL. */
void auto_selection_after_fork(auto_selection *selection);

#endif
