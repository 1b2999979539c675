/* Takes one kernel row through its stages as the executor would, and watches what it does. */
#ifndef TENON_TESTS_KERNELS_TRIAL_H
#define TENON_TESTS_KERNELS_TRIAL_H

#include "tests/kernels/guarded.h"
#include "tests/kernels/sample.h"

/* What `supports` and `create` learn of the inputs that are not constants. */
typedef enum shape_knowledge {
    KNOWS_SHAPES,
    KNOWS_ALL_BUT_BATCH,
    KNOWS_RANKS,
    KNOWS_NOTHING
} shape_knowledge;

typedef struct trial_setting {
    const char *name;
    shape_knowledge knowledge;
    int threads;
    bool no_constants;
    /* Tensors get the least alignment that the row accepts. */
    bool misaligned;
} trial_setting;

typedef struct kernel_trial {
    const tn_backend *backend;
    memory_place place;
    trial_setting setting;
    tn_precision precision;
    double slack;
    bool must_fail;
    /* Set by trial_run: the row that accepted the call, and how often it ran. */
    const tn_kernel *kernel;
    int runs;
} kernel_trial;

/* Succeeds if no row accepts the call. The first sample gives the constants, and a kernel created
 * for dynamic shapes then runs `later` too, if that is not NULL. A sample whose outputs have no
 * data takes the kernel's results as its expected ones. */
tenon_status trial_run(kernel_trial *trial, kernel_sample *first, kernel_sample *later);

#endif
