/* The kernels of planted.cu. */
#ifndef TENON_TESTS_RIG_SUBJECT_KERNELS_CUH
#define TENON_TESTS_RIG_SUBJECT_KERNELS_CUH

__global__ void twice(float *x, int count) {
    if (blockIdx.x * blockDim.x + threadIdx.x < static_cast<unsigned>(count))
        x[blockIdx.x * blockDim.x + threadIdx.x] *= 2;
}

__global__ void twice_by_fours(float4 *x) {
    const float4 four = x[threadIdx.x];
    x[threadIdx.x] = {four.x * 2, four.y * 2, four.z * 2, four.w * 2};
}

enum class flaw { none, no_barrier, exited_lane };

/* Adds to each element of a block the sum of its warp's, and mirrors the block. */
template <flaw planted> __global__ void mirror(float *x, float *total) {
    __shared__ float tile[128];
    if (planted == flaw::exited_lane && threadIdx.x == 40)
        return;
    float sum = x[threadIdx.x];
    for (int distance = 16; distance > 0; distance /= 2)
        sum += __shfl_down_sync(~0U, sum, distance);
    tile[threadIdx.x] = x[threadIdx.x] + __shfl_sync(~0U, sum, 0);
    if (threadIdx.x % 32 == 0)
        atomicAdd(total, sum);
    if (planted != flaw::no_barrier)
        __syncthreads();
    x[threadIdx.x] = tile[blockDim.x - 1 - threadIdx.x];
}

#endif
