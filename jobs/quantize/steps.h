/* The state of one `quantize` job, and the steps that jobs/quantize.c runs on it. */
#ifndef QRT_JOBS_QUANTIZE_STEPS_H
#define QRT_JOBS_QUANTIZE_STEPS_H

#include "jobs/quantize.h"
#include "jobs/save/model_output.h"

/* The first made-up pictures test the calibration data, and the next ones are calibrated on. */
enum { TEST_PICTURES = 12, CALIBRATION_PICTURES = 48 };

typedef struct quantize_state {
    arena *arena;
    const quantize_job *job;
    job_options common;
    quantize_outcome *outcome;

    model source;
    subject calibration;         /* without calibration data, its task and data are NULL */
    struct tuning_state *tuning; /* NULL unless the job tunes */
    bool widened;                /* qrt chose to calibrate on made-up pictures too */
    bool interrupted;            /* the watcher cancelled while the untuned model was being made */

    quantize_options settings;
    arena *quantizer_arena; /* also holds the graph that try_given_rules makes */
    quantizer *quantizer;

    model_output *output;
    check_setup checking;
    arena *checker_arena, *candidate_arena;
    checker *checker; /* NULL until there is a model to check */
    model candidate;  /* the latest quantized model, as loaded from the staging folder */
} quantize_state;

/* prepare.c: opens the data, the model, the tuner and the output, so that bad input fails early. */
qrt_status prepare_job(quantize_state *q, qrt_error *error);

/* calibrate.c */
qrt_status split_data(quantize_state *q, qrt_error *error); /* into calibration and held-back */
qrt_status reset_quantizer(quantize_state *q, qrt_error *error); /* to an uncalibrated one */
qrt_status calibrate_quantizer(quantize_state *q, qrt_error *error);
calibration_mode mode_in_use(const quantize_state *q); /* as given, or what `auto` has chosen */
bool may_change_data(const quantize_state *q);         /* may qrt widen or drop the data? */
void leave_data_unused(quantize_state *q, const char *why);

/* candidate.c: each try_ function writes a candidate in place of the last, loads it again, and
 * puts its check in the outcome. */
qrt_status try_given_rules(quantize_state *q, qrt_error *error);
qrt_status try_search_result(quantize_state *q, const tune_result *search, qrt_error *error);
void close_checker(quantize_state *q); /* so that the next check chooses its samples again */

/* widen_data.c and drop_data.c: replace the candidate if other calibration gives a better one. */
bool takes_colour_images(const quantize_state *q);
qrt_status widen_narrow_data(quantize_state *q, qrt_error *error);
bool may_drop_data(const quantize_state *q);
qrt_status drop_harmful_data(quantize_state *q, qrt_error *error);

/* repair.c: for a candidate that is over the default budget. */
qrt_status repair_candidate(quantize_state *q, qrt_error *error);

/* tuning.c. tuning_open sets `q->tuning`. tuning_subject is the original model on the evaluation
 * data; with a scoring function, its task and data are NULL. If the watcher cancels tuning_run, the
 * best model so far becomes the candidate. */
qrt_status tuning_open(quantize_state *q, qrt_error *error);
subject tuning_subject(const quantize_state *q);
qrt_status tuning_run(quantize_state *q, qrt_error *error);

/* finish.c: records sizes and times, and saves the candidate if it is good enough. */
qrt_status finish_job(quantize_state *q, qrt_error *error);

#endif
