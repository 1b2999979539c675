/* Kernels with a thread for each result: pools, depthwise convolutions, and those products and
 * convolutions that NVIDIA's libraries turn down. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_DIRECT_CUH
#define TENON_BACKENDS_CUDA_DEVICE_DIRECT_CUH

#include "backends/cuda/device/elementwise.cuh"

__global__ void tenon_dot(const cuda_dot dot) {
    FOR_EACH_ELEMENT(position, dot.walk.count) {
        offsets<4> at = locate<4>(dot.walk, position);
        float sum = 0;
        for (int64_t i = 0; i < dot.depth; i++)
            sum += dot.x[at.of[0] + i * dot.x_step] * dot.y[at.of[1] + i * dot.y_step];
        dot.out[at.of[2]] = dot.alpha * sum + (dot.bias ? dot.bias[at.of[3]] : 0) +
                            (dot.addend ? dot.addend[at.of[2]] : 0);
    }
}

/* Along each axis: where a window starts, and which of its taps lie inside the image. */
struct window_place {
    int64_t origin[CUDA_WINDOW_AXES], first[CUDA_WINDOW_AXES], end[CUDA_WINDOW_AXES];
    int64_t plane; /* of the result, over batches and channels */
};

DEVICE int64_t taps_within(const cuda_window &window, int axis, int64_t distance) {
    int64_t dilation = window.dilation[axis];
    int64_t taps = distance <= 0 ? 0 : dilation == 1 ? distance : (distance - 1) / dilation + 1;
    return smaller(taps, window.kernel[axis]);
}

DEVICE window_place place_window(const cuda_window &window, int64_t position) {
    window_place place;
    for (int axis = CUDA_WINDOW_AXES - 1; axis >= 0; axis--) {
        int64_t origin = position % window.out[axis] * window.stride[axis] - window.pad_begin[axis];
        position /= window.out[axis];
        place.origin[axis] = origin;
        place.first[axis] = taps_within(window, axis, -origin);
        place.end[axis] = taps_within(window, axis, window.in[axis] - origin);
    }
    place.plane = position;
    return place;
}

/* Calls visit(the element of input plane `plane`, the number of its tap). */
template <typename Visit>
DEVICE void visit_taps(const cuda_window &window, const window_place &place, int64_t plane,
                       Visit visit) {
    for (int64_t i = place.first[0]; i < place.end[0]; i++) {
        int64_t slice = plane * window.in[0] + place.origin[0] + i * window.dilation[0];
        for (int64_t j = place.first[1]; j < place.end[1]; j++) {
            int64_t row = slice * window.in[1] + place.origin[1] + j * window.dilation[1];
            int64_t start = row * window.in[2] + place.origin[2];
            /* Unsigned, as only a pool, which ignores it, can have too many taps to count. */
            uint64_t tap = (uint64_t)(i * window.kernel[1] + j) * (uint64_t)window.kernel[2];
#pragma unroll 1
            for (int64_t k = place.first[2]; k < place.end[2]; k++)
                visit(window.x[start + k * window.dilation[2]], tap + (uint64_t)k);
        }
    }
}

__global__ void tenon_convolve(const cuda_window window) {
    int64_t inputs = window.in_channels / window.groups;
    int64_t outputs = window.out_channels / window.groups;
    int64_t taps = window.kernel[0] * window.kernel[1] * window.kernel[2];
    FOR_EACH_ELEMENT(position, window.count) {
        window_place place = place_window(window, position);
        int64_t channel = place.plane % window.out_channels;
        int64_t first_plane = place.plane / outputs * inputs;
        float sum = window.bias ? window.bias[channel] : 0;
        for (int64_t input = 0; input < inputs; input++) {
            const float *weight = window.weight + (channel * inputs + input) * taps;
            float part = 0;
            visit_taps(window, place, first_plane + input,
                       [&](float x, uint64_t tap) { part += x * weight[tap]; });
            sum += part;
        }
        window.result[position] = activate(window.activation, sum, window.alpha, window.beta);
    }
}

__global__ void tenon_pool(const cuda_window window) {
    cuda_fold fold = window.average ? CUDA_FOLD_SUM : CUDA_FOLD_MAX;
    FOR_EACH_ELEMENT(position, window.count) {
        window_place place = place_window(window, position);
        float total = window.average ? 0 : -INFINITY, count = 1;
        visit_taps(window, place, place.plane,
                   [&](float x, uint64_t) { total = combine(fold, total, x); });
        for (int axis = 0; axis < CUDA_WINDOW_AXES; axis++) {
            int64_t padded = window.in[axis] + window.pad_end[axis] - place.origin[axis];
            count *= (float)(window.count_padding ? taps_within(window, axis, padded)
                                                  : place.end[axis] - place.first[axis]);
        }
        window.result[position] = !window.average ? total : count > 0 ? total / count : 0;
    }
}

#endif
