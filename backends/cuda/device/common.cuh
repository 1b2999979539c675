/* Positions, elements and block-wide folds. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_COMMON_CUH
#define TENON_BACKENDS_CUDA_DEVICE_COMMON_CUH

#include "backends/cuda/device/arguments.h"

#include <math.h>

#define DEVICE static __device__ __forceinline__

/* Grids are bounded, so every kernel loops. The products are 64-bit, since 32 would wrap. */
#define FOR_EACH_ELEMENT(i, count)                                                                 \
    for (int64_t i = (int64_t)blockIdx.x * blockDim.x + threadIdx.x; (i) < (count);                \
         (i) += (int64_t)gridDim.x * blockDim.x)
#define FOR_EACH_LINE(i, count) for (int64_t i = blockIdx.x; (i) < (count); (i) += gridDim.x)
#define FOR_EACH_TERM(i, count) for (int64_t i = threadIdx.x; (i) < (count); (i) += blockDim.x)

template <int N> struct offsets {
    int64_t of[N];
};

template <int N> DEVICE offsets<N> locate(const cuda_walk &walk, int64_t position) {
    offsets<N> at = {};
    for (int axis = walk.rank - 1; axis >= 0; axis--) {
        int64_t rest = axis ? position / walk.dims[axis] : 0;
        int64_t index = position - rest * walk.dims[axis];
        for (int i = 0; i < N; i++)
            at.of[i] += index * walk.strides[axis][i];
        position = rest;
    }
    return at;
}

template <typename T> DEVICE T load(const cuda_operand &from, int64_t at) {
    if (from.dtype == TENON_FLOAT32)
        return (T)((const float *)from.data)[at];
    if (from.dtype == TENON_INT64)
        return (T)((const int64_t *)from.data)[at];
    if (from.dtype == TENON_INT32)
        return (T)((const int32_t *)from.data)[at];
    uint8_t byte = ((const uint8_t *)from.data)[at];
    return (T)(from.dtype == TENON_BOOL ? byte != 0 : byte);
}

DEVICE void store(const cuda_operand &to, int64_t at, int64_t value) {
    if (to.dtype == TENON_FLOAT32)
        ((float *)to.data)[at] = (float)value;
    else if (to.dtype == TENON_INT64)
        ((int64_t *)to.data)[at] = value;
    else if (to.dtype == TENON_INT32)
        ((int32_t *)to.data)[at] = (int32_t)value;
    else
        ((uint8_t *)to.data)[at] = to.dtype == TENON_BOOL ? value != 0 : (uint8_t)value;
}

/* As on the CPU, an integer takes the nearest value that it can hold, and 0 for NaN. */
DEVICE void store(const cuda_operand &to, int64_t at, float value) {
    if (to.dtype == TENON_FLOAT32) {
        ((float *)to.data)[at] = value;
    } else if (to.dtype == TENON_BOOL) {
        ((uint8_t *)to.data)[at] = value != 0;
    } else {
        int64_t most = to.dtype == TENON_INT64   ? INT64_MAX
                       : to.dtype == TENON_INT32 ? INT32_MAX
                                                 : UINT8_MAX;
        int64_t least = to.dtype == TENON_UINT8 ? 0 : -most - 1;
        store(to, at,
              value >= (float)most    ? most
              : value <= (float)least ? least
              : value != value        ? (int64_t)0
                                      : (int64_t)value);
    }
}

/* Integers wrap. */
DEVICE float plus(float x, float y) {
    return x + y;
}
DEVICE int64_t plus(int64_t x, int64_t y) {
    return (int64_t)((uint64_t)x + (uint64_t)y);
}

template <typename T> DEVICE bool is_nan(T x) {
    return x != x; // NOLINT(misc-redundant-expression)
}

/* NaN wins. */
template <typename T> DEVICE T larger(T x, T y) {
    return x > y || is_nan(x) ? x : y;
}
template <typename T> DEVICE T smaller(T x, T y) {
    return x < y || is_nan(x) ? x : y;
}

template <typename T> DEVICE T combine(cuda_fold fold, T x, T y) {
    return fold == CUDA_FOLD_MAX   ? larger(x, y)
           : fold == CUDA_FOLD_MIN ? smaller(x, y)
                                   : plus(x, y);
}

/* Every thread of the warp calls it, and gets the result. */
template <typename T> DEVICE T fold_warp(cuda_fold fold, T value) {
    for (int distance = CUDA_WARP / 2; distance > 0; distance /= 2)
        value = combine(fold, value, (T)__shfl_xor_sync(0xFFFFFFFFU, value, distance));
    return value;
}

/* The same for a block of whole warps. */
template <typename T> DEVICE T fold_block(cuda_fold fold, T value) {
    __shared__ T of_warp[CUDA_WARP];
    value = fold_warp(fold, value);
    if (blockDim.x == CUDA_WARP)
        return value;
    if (threadIdx.x % CUDA_WARP == 0)
        of_warp[threadIdx.x / CUDA_WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (unsigned warp = 1; warp < blockDim.x / CUDA_WARP; warp++)
        value = combine(fold, value, of_warp[warp]);
    __syncthreads(); /* before the next call writes again */
    return value;
}

/* The block folds term(0) to term(count - 1), and every thread gets the result. A long line goes in
 * stretches, or a thread's sum would grow until rounding ate into each further term. */
template <typename T, typename Term>
DEVICE T fold_line(cuda_fold fold, T nothing, int64_t count, Term term) {
    const int64_t stretch = 1 << 16;
    T total = nothing;
    for (int64_t begin = 0; begin < count; begin += stretch) {
        T part = nothing;
        FOR_EACH_TERM(i, smaller(stretch, count - begin)) {
            part = combine(fold, part, term(begin + i));
        }
        total = combine(fold, total, part);
    }
    return fold_block(fold, total);
}

template <typename Term> DEVICE float sum_line(int64_t count, Term term) {
    return fold_line(CUDA_FOLD_SUM, 0.0F, count, term);
}

/* The first kernel to report is the one heard: later ones may only be tripping over its zeros. */
DEVICE void report(cuda_fault *fault, int kind, int64_t value, int64_t limit) {
    if (fault->kind != CUDA_NO_FAULT)
        return;
    fault->value = value;
    fault->limit = limit;
    fault->kind = kind;
}

#endif
