/* Builds a qrt_result from predictions. */
#ifndef QRT_API_RESULT_H
#define QRT_API_RESULT_H

#include "tasks/task.h"

/* Sets `*result` as soon as there is something for qrt_result_release, even if it then unwinds. */
void result_create(size_t count, qrt_result **result);

void result_keep(qrt_result *r, const prediction *p);

#endif
