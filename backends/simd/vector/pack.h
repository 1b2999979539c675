/* Copies and transposes. Sources are read through vector loads alone, so that weights mapped from
 * a file may lie at any address. */
#ifndef TENON_SIMD_VECTOR_PACK_H
#define TENON_SIMD_VECTOR_PACK_H

#include "backends/simd/vector/routines.h"
#include "backends/simd/vector/vec.h"

static void pack(simd_matrix in, float *panel) {
    for (size_t row = 0; row < in.rows; row++) {
        const float *from = in.data + row * in.stride;
        for (size_t i = 0; i < in.columns; i += VEC_LANES) {
            vec_prefetch_l1(from + i, 8 * in.stride * sizeof(float));
            vec_store(panel, vec_load_some(from + i, in.columns - i));
            panel += VEC_LANES;
        }
    }
}

/* The transpose of the square at (row, column), with zeros beyond the edges of the matrix. */
VEC_INLINE void load_transposed(simd_matrix in, size_t row, size_t column, vec *square) {
    VEC_UNROLL
    for (size_t i = 0; i < VEC_LANES; i++) {
        square[i] = row + i < in.rows ? vec_load_some(in.data + (row + i) * in.stride + column,
                                                      in.columns - column)
                                      : vec_zero();
    }
    vec_transpose(square);
}

static void pack_transposed(simd_matrix in, size_t taps, float *panel) {
    const size_t width = simd_round_up(in.rows, VEC_LANES);
    const size_t channels = in.columns / taps;
    for (size_t row = 0; row < in.rows; row += VEC_LANES) {
        size_t tap = 0;
        size_t channel = 0;
        for (size_t column = 0; column < in.columns; column += VEC_LANES) {
            vec square[VEC_LANES];
            load_transposed(in, row, column, square);
            for (size_t i = 0; i < simd_min(VEC_LANES, in.columns - column); i++) {
                vec_store(panel + (tap * channels + channel) * width + row, square[i]);
                if (++tap == taps) {
                    tap = 0;
                    channel++;
                }
            }
        }
    }
}

static void transpose(simd_matrix in, float *out, size_t out_stride) {
    for (size_t row = 0; row < in.rows; row += VEC_LANES) {
        for (size_t column = 0; column < in.columns; column += VEC_LANES) {
            vec square[VEC_LANES];
            load_transposed(in, row, column, square);
            for (size_t i = 0; i < simd_min(VEC_LANES, in.columns - column); i++)
                vec_store_some(out + (column + i) * out_stride + row, in.rows - row, square[i]);
        }
    }
}

#endif
