/* AUTO selection: the search for a faster device. After about a second of a session's work, a
 * background thread compiles the other candidates, times them on a real request, and moves the
 * engine to the winner. Later sessions read the cached verdict, and load no loser's driver. */
#ifndef QRT_RUNTIME_AUTO_SELECTION_H
#define QRT_RUNTIME_AUTO_SELECTION_H

#include "core/runtime/engine.h"

typedef struct auto_selection auto_selection;

/* NULL if there is nothing to choose from. Destroying `a` stops the search, and waits for a
 * compile that is under way. */
auto_selection *auto_selection_create(arena *a, engine *e);

/* Adds a finished run's time to the session's work, and may start the search on a copy of the run's
 * inputs. Thread-safe, and never unwinds. Accepts NULL. */
void auto_selection_observe(auto_selection *self, const run_state *run);

/* In a forked child: abandons any search that had begun. Accepts NULL. */
void auto_selection_after_fork(auto_selection *self);

#endif
