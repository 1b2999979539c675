/* One kernel for all elementwise work. Its branches are the same for every thread, so they cost
 * little beside the memory traffic. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_ELEMENTWISE_CUH
#define TENON_BACKENDS_CUDA_DEVICE_ELEMENTWISE_CUH

#include "backends/cuda/device/common.cuh"

/* Comparisons with NaN are false, so it passes through. */
DEVICE float between(float x, float low, float high) {
    x = x < low ? low : x;
    return x > high ? high : x;
}

DEVICE float sigmoid(float x) {
    return 1 / (1 + expf(-x));
}

DEVICE float activate(cuda_function function, float x, float alpha, float beta) {
    switch (function) {
    case CUDA_RELU:
        return x < 0 ? 0 : x;
    case CUDA_GELU:
        return 0.5F * x * erfcf(-0.70710678F * x);
    case CUDA_GELU_TANH: /* 1 + tanh(u) is 2 * sigmoid(2u), which does not cancel */
        return x * sigmoid(1.59576912F * (x + 0.044715F * x * x * x));
    case CUDA_CLAMP:
        return between(x, alpha, beta);
    case CUDA_LEAKY_RELU:
        return x < 0 ? alpha * x : x;
    case CUDA_SIGMOID:
        return sigmoid(x);
    case CUDA_TANH:
        return tanhf(x);
    case CUDA_HARD_SIGMOID:
        return between(alpha * x + beta, 0, 1);
    case CUDA_HARD_SWISH:
        return x * between(x / 6 + 0.5F, 0, 1);
    case CUDA_SILU:
        return x * sigmoid(x);
    default:
        return x;
    }
}

/* The functions that are written alike for floats and integers. */
template <typename T> DEVICE T evaluate_any(const cuda_map &map, const T *in) {
    T x = in[0], y = in[1];
    switch (map.function) {
    case CUDA_ADD:
        x = map.inputs[1].data ? plus(x, y) : x;
        return map.inputs[2].data ? plus(x, in[2]) : x;
    case CUDA_MAX:
        return larger(x, y);
    case CUDA_MIN:
        return smaller(x, y);
    case CUDA_EQUAL:
        return x == y;
    case CUDA_GREATER:
        return x > y;
    case CUDA_GREATER_OR_EQUAL:
        return x >= y;
    case CUDA_LESS:
        return x < y;
    case CUDA_LESS_OR_EQUAL:
        return x <= y;
    case CUDA_CLIP:
        x = map.inputs[1].data ? larger(x, y) : x;
        return map.inputs[2].data ? smaller(x, in[2]) : x;
    case CUDA_WHERE:
        return x != 0 ? y : in[2];
    default:
        return x;
    }
}

DEVICE float evaluate_real(const cuda_map &map, const float *in) {
    float x = in[0], y = in[1];
    switch (map.function) {
    case CUDA_ABS:
        return fabsf(x);
    case CUDA_CEIL:
        return ceilf(x);
    case CUDA_COS:
        return cosf(x);
    case CUDA_ERF:
        return erff(x);
    case CUDA_EXP:
        return expf(x);
    case CUDA_FLOOR:
        return floorf(x);
    case CUDA_IS_NAN:
        return x != x;
    case CUDA_LOG:
        return logf(x);
    case CUDA_NEG:
        return -x;
    case CUDA_RECIPROCAL:
        return 1 / x;
    case CUDA_SIN:
        return sinf(x);
    case CUDA_SOFTPLUS:
        return (x < 0 ? 0 : x) + log1pf(expf(-fabsf(x)));
    case CUDA_SQRT:
        return sqrtf(x);
    case CUDA_SUB:
        return x - y;
    case CUDA_MUL:
        return x * y;
    case CUDA_DIV:
        return x / y;
    case CUDA_POW:
        return y == 2 ? x * x : powf(x, y);
    case CUDA_PRELU:
        return x < 0 ? x * y : x;
    case CUDA_BATCH_NORM:
        return (x - in[3]) / sqrtf(in[4] + map.alpha) * y + in[2];
    default:
        return evaluate_any(map, in);
    }
}

DEVICE float evaluate(const cuda_map &map, const float *in) {
    return activate(map.activation, evaluate_real(map, in), map.alpha, map.beta);
}

DEVICE int64_t evaluate(const cuda_map &map, const int64_t *in) {
    int64_t x = in[0], y = in[1], negated = (int64_t)(0 - (uint64_t)x);
    switch (map.function) {
    case CUDA_ABS:
        return x < 0 ? negated : x;
    case CUDA_NEG:
        return negated;
    case CUDA_NOT:
        return !x;
    case CUDA_SUB:
        return (int64_t)((uint64_t)x - (uint64_t)y);
    case CUDA_MUL:
        return (int64_t)((uint64_t)x * (uint64_t)y);
    case CUDA_DIV:
        return y == 0 ? 0 : y == -1 ? negated : x / y;
    case CUDA_AND:
        return x & y;
    case CUDA_OR:
        return x | y;
    case CUDA_XOR:
        return x ^ y;
    default:
        return evaluate_any(map, in);
    }
}

template <typename T> __global__ void tenon_map(const cuda_map map) {
    FOR_EACH_ELEMENT(position, map.walk.count) {
        offsets<CUDA_MAX_OPERANDS> at = locate<CUDA_MAX_OPERANDS>(map.walk, position);
        T in[CUDA_MAX_OPERANDS];
        for (int i = 0; i < CUDA_MAX_OPERANDS; i++)
            in[i] = map.inputs[i].data ? load<T>(map.inputs[i], at.of[i]) : 0;
        store(map.out, position, evaluate(map, in));
    }
}

__global__ void tenon_range(const cuda_range range) {
    FOR_EACH_ELEMENT(i, range.count) {
        if (range.out.dtype == TENON_FLOAT32)
            store(range.out, i, (float)(range.start + (double)i * range.step));
        else
            store(range.out, i,
                  plus(range.whole_start, (int64_t)((uint64_t)i * (uint64_t)range.whole_step)));
    }
}

#endif
