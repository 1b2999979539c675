#include "backends/cuda/walk.h"

#include "ops/shapes.h"

#include <string.h>

_Static_assert((int)CUDA_MAX_AXES == (int)TN_MAX_RANK, "a walk holds any tensor's axes");

void cuda_walk_add(cuda_walk *walk, int64_t size, const int64_t strides[CUDA_MAX_OPERANDS]) {
    walk->count *= size;
    if (size == 1)
        return;
    bool joins = walk->rank > 0;
    for (int i = 0; joins && i < CUDA_MAX_OPERANDS; i++)
        joins = walk->strides[walk->rank - 1][i] == strides[i] * size;
    if (!joins)
        walk->dims[walk->rank++] = 1;
    walk->dims[walk->rank - 1] *= size;
    memcpy(walk->strides[walk->rank - 1], strides, sizeof walk->strides[0]);
}

cuda_walk cuda_walk_broadcast(const tn_tensor *shape, uint32_t axes, const tn_tensor *tensors,
                              int count) {
    int64_t strides[CUDA_MAX_OPERANDS][TN_MAX_RANK] = {{0}};
    for (int i = 0; i < count; i++)
        if (tensors[i].dtype && tn_element_count(&tensors[i]) != 1)
            tn_broadcast_strides(&tensors[i], shape->rank, strides[i]);
    cuda_walk walk = CUDA_NO_AXES;
    for (int axis = 0; axis < shape->rank; axis++) {
        int64_t along[CUDA_MAX_OPERANDS];
        for (int i = 0; i < CUDA_MAX_OPERANDS; i++)
            along[i] = strides[i][axis];
        if (axes >> axis & 1)
            cuda_walk_add(&walk, shape->dims[axis], along);
    }
    return walk;
}
