/* Starts the kernels of device/. With nothing to compute, these launch nothing. */
#ifndef TENON_BACKENDS_CUDA_LAUNCH_H
#define TENON_BACKENDS_CUDA_LAUNCH_H

#include "backends/cuda/device/arguments.h"

#include <cuda_runtime_api.h>

#ifdef __cplusplus
extern "C" {
#endif

cudaError_t cuda_launch_map(cudaStream_t stream, const cuda_map *job);
cudaError_t cuda_launch_range(cudaStream_t stream, const cuda_range *job);
cudaError_t cuda_launch_move(cudaStream_t stream, const cuda_move *job);
cudaError_t cuda_launch_gather(cudaStream_t stream, const cuda_gather *job);
cudaError_t cuda_launch_softmax(cudaStream_t stream, const cuda_softmax *job);
cudaError_t cuda_launch_layer_norm(cudaStream_t stream, const cuda_layer_norm *job);
cudaError_t cuda_launch_reduce(cudaStream_t stream, const cuda_reduce *job);
cudaError_t cuda_launch_scan(cudaStream_t stream, const cuda_scan *job);
cudaError_t cuda_launch_dot(cudaStream_t stream, const cuda_dot *job);
cudaError_t cuda_launch_convolve(cudaStream_t stream, const cuda_window *job);
cudaError_t cuda_launch_pool(cudaStream_t stream, const cuda_window *job);
cudaError_t cuda_launch_cell(cudaStream_t stream, const cuda_cell *job);

#ifdef __cplusplus
}
#endif

#endif
