/* Products of very few columns, such as the last layer of a vocoder or of a segmenter. */
#ifndef TENON_SIMD_NARROW_H
#define TENON_SIMD_NARROW_H

#include "backends/simd/algorithms/gemm.h"

/* Whether simd_multiply_narrow can compute the product, and faster than register tiles. */
bool simd_is_narrow(const simd_gemm *gemm);
void simd_multiply_narrow(const simd_gemm *gemm, int threads);

#endif
