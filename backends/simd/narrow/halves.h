/* A single row times weights of 16 bits, which is bound by reading them. */
#ifndef TENON_SIMD_NARROW_HALVES_H
#define TENON_SIMD_NARROW_HALVES_H

#include "backends/simd/narrow/ivec.h"

VEC_INLINE void add_halves(bool is_bfloat, float x, const uint16_t *weights, vec *sums) {
    VEC_UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++) {
        const uint16_t *from = weights + v * VEC_LANES;
        const vec weight = is_bfloat ? ivec_as_vec(ivec_shift_left(ivec_load_shorts(from), 16))
                                     : vec_load_float16(from);
        sums[v] = vec_fma(weight, vec_set(x), sums[v]);
    }
}

/* Where that is faster, the panel's parts are read together. */
VEC_INLINE void sum_halves(bool is_bfloat, const float *x, size_t depth, const uint16_t *panel,
                           float *totals) {
    enum { STREAMS = 4 };
    const size_t part = simd_prefers_streams(VEC_LANES) ? depth / STREAMS : 0;
    vec sums[2][PANEL_VECTORS];
    VEC_UNROLL
    for (int v = 0; v < PANEL_VECTORS; v++)
        sums[0][v] = sums[1][v] = vec_zero();
    for (size_t k = 0; k < part; k++) {
        VEC_UNROLL
        for (size_t s = 0; s < STREAMS; s++)
            add_halves(is_bfloat, x[s * part + k], panel + (s * part + k) * PANEL_WIDTH,
                       sums[s % 2]);
    }
    for (size_t k = STREAMS * part; k < depth; k++)
        add_halves(is_bfloat, x[k], panel + k * PANEL_WIDTH, sums[0]);
    VEC_UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        vec_store(totals + v * VEC_LANES, vec_add(sums[0][v], sums[1][v]));
}

static void multiply_halves(tenon_dtype dtype, const float *x, size_t depth, const uint16_t *panel,
                            float *sums) {
    if (dtype == TENON_BFLOAT16)
        sum_halves(true, x, depth, panel, sums);
    else
        sum_halves(false, x, depth, panel, sums);
}

#endif
