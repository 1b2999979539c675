/* What the plugin that joins the processes of a job offers, in place of kernels. */
#ifndef TENON_BACKENDS_COMMON_RANKS_H
#define TENON_BACKENDS_COMMON_RANKS_H

#include "runtime/backend/backend.h"

typedef struct tn_rank_backend {
    tn_backend backend;
    /* Once per process. It waits for every other rank to do the same. */
    tenon_status (*join)(int *rank, int *count);
    /* In place. It gives up on the others after `patience` seconds. One call at a time. */
    tenon_status (*sum)(const tn_tensor *tensor, int patience);
} tn_rank_backend;

#endif
