/* What the host's C tells the kernels. Each kernel takes one of these structs, by value. */
#ifndef TENON_BACKENDS_CUDA_DEVICE_ARGUMENTS_H
#define TENON_BACKENDS_CUDA_DEVICE_ARGUMENTS_H

#include "backends/cuda/functions.h"

#include <stdbool.h>
#include <stdint.h>
#include <tenon/tenon.h>

enum { CUDA_WARP = 32, CUDA_MAX_AXES = 10, CUDA_MAX_OPERANDS = 5, CUDA_WINDOW_AXES = 3 };

/* `count` positions in row-major order, and where each lies in up to five tensors. */
typedef struct cuda_walk {
    int64_t count;
    int rank;
    int64_t dims[CUDA_MAX_AXES];
    int64_t strides[CUDA_MAX_AXES][CUDA_MAX_OPERANDS];
} cuda_walk;

/* float32, int64, int32, uint8 or bool. `data` is NULL for an absent one. */
typedef struct cuda_operand {
    void *data;
    tenon_dtype dtype;
} cuda_operand;

/* Host memory in which a kernel reports bad data. The host reads it once it has synchronised. */
enum { CUDA_NO_FAULT, CUDA_BAD_INDEX, CUDA_BAD_LENGTH };
typedef struct cuda_fault {
    int64_t kind, value, limit;
} cuda_fault;

/* out = activation(function(inputs)), dense. It computes in float if `real`, else in int64. */
typedef struct cuda_map {
    cuda_walk walk; /* the inputs */
    cuda_operand inputs[CUDA_MAX_OPERANDS], out;
    cuda_function function, activation;
    float alpha, beta;
    bool real;
} cuda_map;

typedef struct cuda_range {
    int64_t count;
    cuda_operand out;
    double start, step;
    int64_t whole_start, whole_step;
} cuda_range;

/* Without `from`, every element becomes `bits`. */
typedef struct cuda_move {
    cuda_walk walk; /* to, from */
    void *to;
    const void *from;
    uint64_t bits;
    int element_bytes;
} cuda_move;

/* Each element of the dense `to` is `depth` indices further along `from` than the walk says. */
typedef struct cuda_gather {
    cuda_walk walk; /* from, indices */
    void *to;
    const void *from;
    cuda_operand indices;
    int element_bytes, depth;
    int64_t sizes[CUDA_MAX_AXES], strides[CUDA_MAX_AXES];
    cuda_fault *fault;
} cuda_gather;

/* The next four work on lines of `length` elements, `step` apart, whose starts the walk gives. */
typedef struct cuda_softmax {
    cuda_walk lines; /* x and out, mask */
    int64_t length, step, mask_step;
    const float *x, *mask;
    float *out;
    float scale;
    bool logarithm, zero_nan;
} cuda_softmax;

typedef struct cuda_layer_norm {
    cuda_walk lines, terms; /* x and out, scale, bias */
    const float *x, *scale, *bias;
    float *out;
    float epsilon;
} cuda_layer_norm;

typedef struct cuda_reduce {
    cuda_walk lines, terms; /* x */
    cuda_operand x, out;
    cuda_fold fold;
    bool position, last_position; /* to give where the result is among the terms */
} cuda_reduce;

typedef struct cuda_scan {
    cuda_walk lines; /* x and out */
    int64_t length, step;
    cuda_operand x, out;
    bool exclusive, reverse;
} cuda_scan;

/* out = alpha * (`depth` products of x and y) + bias + addend, of which the last two may be NULL.
 */
typedef struct cuda_dot {
    cuda_walk walk; /* x, y, out and addend, bias */
    int64_t depth, x_step, y_step;
    const float *x, *y, *bias, *addend;
    float *out;
    float alpha;
} cuda_dot;

/* A convolution or a pool, channels first. */
typedef struct cuda_window {
    int64_t count, in_channels, out_channels, groups;
    int64_t in[CUDA_WINDOW_AXES], out[CUDA_WINDOW_AXES], kernel[CUDA_WINDOW_AXES];
    int64_t stride[CUDA_WINDOW_AXES], dilation[CUDA_WINDOW_AXES];
    int64_t pad_begin[CUDA_WINDOW_AXES], pad_end[CUDA_WINDOW_AXES];
    const float *x, *weight, *bias;
    float *result;
    cuda_function activation;
    float alpha, beta;
    bool average, count_padding;
} cuda_window;

/* One step of a recurrent layer, for every direction and sequence. */
typedef struct cuda_cell {
    int gates; /* 1 for rnn, 3 for gru and 4 for lstm */
    int64_t step, steps, directions, batch, hidden;
    const float *from_input; /* [directions, steps, batch, gates * hidden] */
    const float *r, *bias, *peepholes;
    const float *h, *c; /* NULL for zeros */
    cuda_operand lengths;
    float *next_h, *y, *y_h, *y_c;
    /* A gru that resets before its product takes two launches, the first of which fills this. */
    float *reset_h;
    bool only_reset;
    bool reverse, input_forget;
    float clip;
    cuda_fault *fault;
} cuda_cell;

#endif
