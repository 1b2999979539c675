/* Products with a single column, which would leave most lanes of a register tile idle. Here the
 * lanes run along the depth instead. */
#ifndef TENON_SIMD_VECTOR_DOTS_H
#define TENON_SIMD_VECTOR_DOTS_H

#include "backends/simd/vector/routines.h"
#include "backends/simd/vector/vec.h"

enum { DOT_ROWS = 8 };

VEC_INLINE void dot_step(int rows, const float *from, size_t stride, const float *weights,
                         size_t count, vec *sums) {
    const vec weight = vec_load_some(weights, count);
    VEC_UNROLL
    for (int r = 0; r < rows; r++)
        sums[r] = vec_fma(vec_load_some(from + (size_t)r * stride, count), weight, sums[r]);
}

VEC_INLINE void dot_group(int rows, simd_matrix in, const size_t *offsets, size_t segments,
                          const float *weights, float *out) {
    vec sums[DOT_ROWS];
    VEC_UNROLL
    for (int r = 0; r < rows; r++)
        sums[r] = vec_zero();
    for (size_t segment = 0; segment < segments; segment++, weights += in.columns) {
        const float *from = in.data + offsets[segment];
        size_t i = 0;
        for (; i + VEC_LANES <= in.columns; i += VEC_LANES)
            dot_step(rows, from + i, in.stride, weights + i, VEC_LANES, sums);
        if (i < in.columns)
            dot_step(rows, from + i, in.stride, weights + i, (in.columns - i) % VEC_LANES, sums);
    }
    VEC_UNROLL
    for (int r = 0; r < rows; r++)
        out[r] = vec_sum_lanes(sums[r]);
}

static void dot_windows(simd_matrix in, const size_t *offsets, size_t segments,
                        const float *weights, float *out) {
    for (size_t row = 0; row < in.rows;) {
        const simd_matrix rest = {in.data + row * in.stride, in.rows - row, in.columns, in.stride};
        if (rest.rows >= DOT_ROWS) {
            dot_group(DOT_ROWS, rest, offsets, segments, weights, out + row);
            row += DOT_ROWS;
        } else {
            dot_group(1, rest, offsets, segments, weights, out + row++);
        }
    }
}

#endif
