/* Transposed convolution of channels-last images. Output pixels that lie a stride apart are reached
 * by the same taps, so each such phase is an ordinary product, with no multiplications by zero. */
#ifndef TENON_SIMD_TRANSPOSED_H
#define TENON_SIMD_TRANSPOSED_H

#include "backends/simd/algorithms/convolution.h"

/* Along each axis, input i adds to output i * stride + tap * dilation - pad. The function below
 * takes the place of this method's `pack`. */
extern const simd_conv_method simd_conv_transposed;

/* Filters are [in_channels][out_channels / groups][y.kernel][x.kernel]. `spare` has room for
 * those of one group. */
void simd_transposed_pack(const simd_conv_shape *shape, const float *filters, float *spare,
                          float *packed, int threads);

#endif
