/* Kernels that move elements by their size, without looking at them. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_MOVE_CUH
#define TENON_BACKENDS_CUDA_DEVICE_MOVE_CUH

#include "backends/cuda/device/common.cuh"

DEVICE uint64_t load_bits(const void *from, int64_t at, int bytes) {
    return bytes == 4   ? ((const uint32_t *)from)[at]
           : bytes == 8 ? ((const uint64_t *)from)[at]
           : bytes == 2 ? ((const uint16_t *)from)[at]
                        : ((const uint8_t *)from)[at];
}

DEVICE void store_bits(void *to, int64_t at, int bytes, uint64_t bits) {
    if (bytes == 4)
        ((uint32_t *)to)[at] = (uint32_t)bits;
    else if (bytes == 8)
        ((uint64_t *)to)[at] = bits;
    else if (bytes == 2)
        ((uint16_t *)to)[at] = (uint16_t)bits;
    else
        ((uint8_t *)to)[at] = (uint8_t)bits;
}

__global__ void tenon_move(const cuda_move move) {
    FOR_EACH_ELEMENT(position, move.walk.count) {
        offsets<2> at = locate<2>(move.walk, position);
        store_bits(move.to, at.of[0], move.element_bytes,
                   move.from ? load_bits(move.from, at.of[1], move.element_bytes) : move.bits);
    }
}

__global__ void tenon_gather(const cuda_gather gather) {
    FOR_EACH_ELEMENT(position, gather.walk.count) {
        offsets<2> at = locate<2>(gather.walk, position);
        bool valid = true;
        for (int i = 0; valid && i < gather.depth; i++) {
            int64_t index = load<int64_t>(gather.indices, at.of[1] + i), size = gather.sizes[i];
            valid = index >= -size && index < size;
            if (valid)
                at.of[0] += (index < 0 ? index + size : index) * gather.strides[i];
            else
                report(gather.fault, CUDA_BAD_INDEX, index, size);
        }
        store_bits(gather.to, position, gather.element_bytes,
                   valid ? load_bits(gather.from, at.of[0], gather.element_bytes) : 0);
    }
}

#endif
