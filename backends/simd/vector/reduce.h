/* Sums, and the normalisations built on them. */
#ifndef TENON_SIMD_VECTOR_REDUCE_H
#define TENON_SIMD_VECTOR_REDUCE_H

#include "backends/simd/vector/routines.h"
#include "backends/simd/vector/vec_math.h"

#include <math.h>

enum {
    STRIP_VECTORS = 4,
    STRIP = STRIP_VECTORS * VEC_LANES,
    /* Longer runs are halved, so that rounding errors grow with the logarithm of the length. */
    PAIRWISE_RUN = 32,
};

/* The sum of (x - centre), or of its square, in each lane. */
VEC_INLINE vec sum_run(const float *x, size_t count, vec centre, bool squares) {
    vec sums[2] = {vec_zero(), vec_zero()};
    for (size_t i = 0; i < count; i += VEC_LANES) {
        const vec term = vec_sub(vec_load_or(x + i, count - i, centre), centre);
        const vec next = squares ? vec_fma(term, term, sums[0]) : vec_add(term, sums[0]);
        sums[0] = sums[1];
        sums[1] = next;
    }
    return vec_add(sums[0], sums[1]);
}

// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the count
static float sum_pairwise(const float *x, size_t count, float centre, bool squares) {
    if (count > (size_t)2 * PAIRWISE_RUN * VEC_LANES) {
        const size_t half = simd_round_up(count / 2, VEC_LANES);
        return sum_pairwise(x, half, centre, squares) +
               sum_pairwise(x + half, count - half, centre, squares);
    }
    return vec_sum_lanes(squares ? sum_run(x, count, vec_set(centre), true)
                                 : sum_run(x, count, vec_set(centre), false));
}

static float sum(const float *x, size_t count) {
    return sum_pairwise(x, count, 0.0F, false);
}

/* Sums rows of at most STRIP columns. */
// NOLINTNEXTLINE(misc-no-recursion): the depth is the logarithm of the row count
static void sum_strip(simd_matrix in, const float *weights, vec *out) {
    vec sums[STRIP_VECTORS] = {vec_zero(), vec_zero(), vec_zero(), vec_zero()};
    if (in.rows > PAIRWISE_RUN) {
        const size_t half = in.rows / 2;
        vec second[STRIP_VECTORS];
        sum_strip((simd_matrix){in.data, half, in.columns, in.stride}, weights, out);
        sum_strip((simd_matrix){in.data + half * in.stride, in.rows - half, in.columns, in.stride},
                  simd_advance(weights, half), second);
        for (size_t v = 0; v < STRIP_VECTORS; v++)
            out[v] = vec_add(out[v], second[v]);
        return;
    }
    for (size_t row = 0; row < in.rows; row++) {
        const vec weight = vec_set(weights ? weights[row] : 1.0F);
        VEC_UNROLL
        for (size_t v = 0; v < STRIP_VECTORS; v++) {
            const size_t i = v * VEC_LANES;
            if (i < in.columns) {
                const vec x = vec_load_some(in.data + row * in.stride + i, in.columns - i);
                sums[v] = vec_fma(x, weight, sums[v]);
            }
        }
    }
    VEC_UNROLL
    for (size_t v = 0; v < STRIP_VECTORS; v++)
        out[v] = sums[v];
}

static void sum_rows(simd_matrix in, const float *weights, float divisor, float *out) {
    for (size_t first = 0; first < in.columns; first += STRIP) {
        const size_t columns = simd_min(STRIP, in.columns - first);
        vec sums[STRIP_VECTORS];
        sum_strip((simd_matrix){in.data + first, in.rows, columns, in.stride}, weights, sums);
        for (size_t i = 0; i < columns; i += VEC_LANES) {
            vec_store_some(out + first + i, columns - i,
                           vec_div(sums[i / VEC_LANES], vec_set(divisor)));
        }
    }
}

static void dot_rows(simd_matrix in, const float *x, float *out) {
    for (size_t row = 0; row < in.rows; row++) {
        const float *from = in.data + row * in.stride;
        vec sums = vec_zero();
        for (size_t i = 0; i < in.columns; i += VEC_LANES) {
            const size_t left = in.columns - i;
            sums = vec_fma(vec_load_some(from + i, left), vec_load_some(x + i, left), sums);
        }
        out[row] = vec_sum_lanes(sums);
    }
}

static void layer_norm(const simd_layer_norm *norm, const float *x, float *out) {
    const size_t count = norm->count;
    /* Summing distances from the first value keeps a large common offset out of the sum. */
    const float origin = x[0];
    const float shift = sum_pairwise(x, count, origin, false) / (float)count;
    const float mean = origin + shift;
    const float variance = sum_pairwise(x, count, mean, true) / (float)count;
    const vec factor = vec_div(vec_set(1.0F), vec_sqrt(vec_set(variance + norm->epsilon)));
    const float *scale = norm->scale;
    const float *bias = norm->bias;
    for (size_t i = 0; i < count; i += VEC_LANES) {
        const size_t left = count - i;
        const vec centred =
            vec_sub(vec_sub(vec_load_some(x + i, left), vec_set(origin)), vec_set(shift));
        const vec offset = bias ? vec_load_some(bias + i, left) : vec_zero();
        const vec gain = scale ? vec_mul(vec_load_some(scale + i, left), factor) : factor;
        vec_store_some(out + i, left, vec_fma(centred, gain, offset));
    }
}

/* Stores x * scale + mask, and returns the largest of them. */
VEC_INLINE vec store_logits(const float *x, float scale, const float *mask, size_t count,
                            float *out) {
    const vec lowest = vec_set(-INFINITY);
    vec largest = lowest;
    for (size_t i = 0; i < count; i += VEC_LANES) {
        const size_t left = count - i;
        const vec offset = mask ? vec_load_some(mask + i, left) : vec_zero();
        const vec logit = vec_fma(vec_load_some(x + i, left), vec_set(scale), offset);
        vec_store_some(out + i, left, logit);
        largest = vec_at_least(largest, vec_keep(logit, left, lowest));
    }
    return vec_set(vec_max_lanes(largest));
}

/* The sum of e^(x - largest). With `keep`, the terms replace x. A NaN spoils the sum, and through
 * it the whole row. */
VEC_INLINE float sum_exponentials(float *x, size_t count, vec largest, bool keep) {
    const size_t run = (size_t)PAIRWISE_RUN * VEC_LANES;
    double total = 0.0;
    for (size_t first = 0; first < count; first += run) {
        vec sums = vec_zero();
        for (size_t i = first; i < simd_min(first + run, count); i += VEC_LANES) {
            const vec logit = vec_load_or(x + i, count - i, vec_set(-INFINITY));
            const vec term = vec_exp_negative(vec_sub(logit, largest));
            if (keep)
                vec_store_some(x + i, count - i, term);
            sums = vec_add(sums, term);
        }
        total += (double)vec_sum_lanes(sums);
    }
    return (float)total;
}

static void softmax(const float *x, float scale, const float *mask, size_t count, float *out) {
    const vec largest = store_logits(x, scale, mask, count, out);
    const vec factor = vec_set(1.0F / sum_exponentials(out, count, largest, true));
    for (size_t i = 0; i < count; i += VEC_LANES)
        vec_store_some(out + i, count - i, vec_mul(vec_load_some(out + i, count - i), factor));
}

static void log_softmax(const float *x, size_t count, float *out) {
    const vec largest = store_logits(x, 1.0F, NULL, count, out);
    const vec logarithm = vec_set(logf(sum_exponentials(out, count, largest, false)));
    for (size_t i = 0; i < count; i += VEC_LANES) {
        const vec shifted = vec_sub(vec_load_some(out + i, count - i), largest);
        vec_store_some(out + i, count - i, vec_sub(shifted, logarithm));
    }
}

#endif
