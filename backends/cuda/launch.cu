#include "backends/cuda/launch.h"

#include "backends/cuda/device/direct.cuh"
#include "backends/cuda/device/elementwise.cuh"
#include "backends/cuda/device/lines.cuh"
#include "backends/cuda/device/move.cuh"
#include "backends/cuda/device/recurrent.cuh"

/* Blocks of this size fit every GPU however many registers a kernel takes. */
enum { MOST_THREADS = 256, MOST_BLOCKS = 65535 };

/* cudaLaunchKernel returns this launch's own error. The last error, which <<<>>> leaves one to ask
 * for, may be that of other code in the process. */
template <typename Job>
static cudaError_t launch(void (*kernel)(Job), cudaStream_t stream, const Job *job, int64_t blocks,
                          int64_t threads) {
    void *arguments[] = {const_cast<Job *>(job)};
    if (blocks == 0)
        return cudaSuccess;
    return cudaLaunchKernel((const void *)kernel,
                            dim3((unsigned)(blocks < MOST_BLOCKS ? blocks : (int64_t)MOST_BLOCKS)),
                            dim3((unsigned)threads), arguments, 0, stream);
}

template <typename Job>
static cudaError_t over_elements(void (*kernel)(Job), cudaStream_t stream, const Job *job,
                                 int64_t count) {
    return launch(kernel, stream, job, (count + MOST_THREADS - 1) / MOST_THREADS, MOST_THREADS);
}

/* About four terms to a thread. */
template <typename Job>
static cudaError_t over_lines(void (*kernel)(Job), cudaStream_t stream, const Job *job,
                              int64_t length) {
    int64_t threads = CUDA_WARP;
    while (threads < MOST_THREADS && 4 * threads < length)
        threads *= 2;
    return launch(kernel, stream, job, job->lines.count, threads);
}

cudaError_t cuda_launch_map(cudaStream_t stream, const cuda_map *job) {
    return job->real ? over_elements(tenon_map<float>, stream, job, job->walk.count)
                     : over_elements(tenon_map<int64_t>, stream, job, job->walk.count);
}

cudaError_t cuda_launch_range(cudaStream_t stream, const cuda_range *job) {
    return over_elements(tenon_range, stream, job, job->count);
}

cudaError_t cuda_launch_move(cudaStream_t stream, const cuda_move *job) {
    return over_elements(tenon_move, stream, job, job->walk.count);
}

cudaError_t cuda_launch_gather(cudaStream_t stream, const cuda_gather *job) {
    return over_elements(tenon_gather, stream, job, job->walk.count);
}

cudaError_t cuda_launch_softmax(cudaStream_t stream, const cuda_softmax *job) {
    return over_lines(tenon_softmax, stream, job, job->length);
}

cudaError_t cuda_launch_layer_norm(cudaStream_t stream, const cuda_layer_norm *job) {
    return over_lines(tenon_layer_norm, stream, job, job->terms.count);
}

cudaError_t cuda_launch_reduce(cudaStream_t stream, const cuda_reduce *job) {
    return job->x.dtype == TENON_FLOAT32
               ? over_lines(tenon_reduce<float>, stream, job, job->terms.count)
               : over_lines(tenon_reduce<int64_t>, stream, job, job->terms.count);
}

cudaError_t cuda_launch_scan(cudaStream_t stream, const cuda_scan *job) {
    return over_elements(tenon_scan, stream, job, job->lines.count);
}

cudaError_t cuda_launch_dot(cudaStream_t stream, const cuda_dot *job) {
    return over_elements(tenon_dot, stream, job, job->walk.count);
}

cudaError_t cuda_launch_convolve(cudaStream_t stream, const cuda_window *job) {
    return over_elements(tenon_convolve, stream, job, job->count);
}

cudaError_t cuda_launch_pool(cudaStream_t stream, const cuda_window *job) {
    return over_elements(tenon_pool, stream, job, job->count);
}

cudaError_t cuda_launch_cell(cudaStream_t stream, const cuda_cell *job) {
    return over_elements(tenon_cell, stream, job,
                         job->directions * job->batch * job->hidden * CUDA_WARP);
}
