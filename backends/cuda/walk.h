/* Builds the walks that kernels follow. */
#ifndef TENON_BACKENDS_CUDA_WALK_H
#define TENON_BACKENDS_CUDA_WALK_H

#include "backends/cuda/device/arguments.h"
#include "runtime/base/tensor.h"

/* A walk of one position. */
#define CUDA_NO_AXES ((cuda_walk){.count = 1})

/* Adds an innermost axis, with a stride for each operand. An axis costs a division for every
 * element, so it is dropped or joined to the last where that changes nothing. */
void cuda_walk_add(cuda_walk *walk, int64_t size, const int64_t strides[CUDA_MAX_OPERANDS]);
#define CUDA_STRIDES(...) ((const int64_t[CUDA_MAX_OPERANDS]){__VA_ARGS__})

/* A walk over the axes of `shape` that are in the set, through `count` tensors that broadcast to
 * it. Absent ones stay in place. */
cuda_walk cuda_walk_broadcast(const tn_tensor *shape, uint32_t axes, const tn_tensor *tensors,
                              int count);
#define CUDA_EVERY_AXIS UINT32_MAX

static inline cuda_operand cuda_operand_of(const tn_tensor *tensor) {
    return tensor && tensor->dtype ? (cuda_operand){tensor->data, tensor->dtype}
                                   : (cuda_operand){NULL, TENON_NO_DTYPE};
}

#endif
