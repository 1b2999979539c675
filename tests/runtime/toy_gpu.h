/* Two pretend GPUs that compute with the reference kernels and keep account of their memory. */
#ifndef TENON_TESTS_RUNTIME_TOY_GPU_H
#define TENON_TESTS_RUNTIME_TOY_GPU_H

#include "runtime/backend/registry.h"

typedef struct toy_gpu_account {
    size_t bytes, peak_bytes;
    int uploads, downloads, peer_copies, launches;
    /* Set by tests. The GPUs are lost at the launch of this number; 0 for never. */
    int lost_at;
    size_t capacity; /* 0 for no limit */
    bool gives_no_streams;
} toy_gpu_account;

/* Of both GPUs together. */
extern toy_gpu_account toy_gpu;

/* The built-in CPU backends, and /gpu:0 and /gpu:1. These have no kernel for tanh, and fail one
 * that is given memory of another device. Resets the account's counts. */
const tn_backends *toy_gpu_backends(void);

#endif
