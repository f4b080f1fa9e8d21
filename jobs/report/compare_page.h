/* A comparison as one HTML page, which has no script and loads nothing. */
#ifndef QRT_JOBS_REPORT_COMPARE_PAGE_H
#define QRT_JOBS_REPORT_COMPARE_PAGE_H

#include "jobs/compare.h"

#include <stdio.h>

/* The comparison must include histograms. The caller checks `out` for write errors. */
void compare_page_write(arena *a, const comparison *c, FILE *out);

#endif
