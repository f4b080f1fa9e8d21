/* Writes each model that a job tries into the output's staging folder, loads it again and checks
 * it. So what is checked is what the files hold. */
#ifndef QRT_JOBS_CHECK_STAGING_H
#define QRT_JOBS_CHECK_STAGING_H

#include "jobs/check/check.h"
#include "jobs/save/model_output.h"

/* The caller sets the first three, and the rest start as zeros. */
typedef struct staged_model {
    arena *arena;
    model_output *output;
    check_setup checking; /* read when a check chooses its samples */

    arena *checker_arena;
    checker *checker; /* NULL until there is a model to check */
    arena *written_arena;
    model written; /* the latest, as it was read back */
} staged_model;

/* Replaces any earlier model with `g`, which is given the recipe as a property. */
qrt_status staging_write_and_check(staged_model *s, graph *g, const char *recipe,
                                   check_result *result, qrt_error *error);

/* The next check then chooses its samples anew. */
void staging_close_checker(staged_model *s);

#endif
