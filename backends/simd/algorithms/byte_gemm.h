/* The integer product behind quantized_fc and quantized_conv. Weights are packed once; each worker
 * copies a block of rows, or of windows, into the form that the instructions want. */
#ifndef TENON_SIMD_BYTE_GEMM_H
#define TENON_SIMD_BYTE_GEMM_H

#include "backends/simd/narrow/routines.h"
#include "ops/window/window.h"

/* Up to this depth, no sum of products of two differences of bytes leaves 32 bits. */
enum { SIMD_MAX_BYTE_DEPTH = 1 << 15 };

static inline uint8_t simd_flip_to_unsigned(tenon_dtype dtype) {
    return dtype == TENON_INT8 ? SIMD_SIGN_BIT : 0;
}

/* Of a tensor whose one scale and zero are `parameters`. */
simd_byte_format simd_format_of(const tn_tensor parameters[2]);

/* One allocation, for tn_free. */
typedef struct simd_byte_weights {
    const simd_byte_routines *routines;
    size_t bytes, depth, columns;
    bool has_zeros;
    int32_t *sums, *zeros;
    float *scales;
    int8_t *panels;
} simd_byte_weights;

/* The fastest routines that are exact for this weight. */
const simd_byte_routines *simd_byte_routines_for(const tn_tensor *weight);
/* The weight is [depth, columns] if `taps` is 0, else [columns, channels, taps]. `parameters` are
 * its scale and zero, each one number or one a column. NULL if memory is short. */
simd_byte_weights *simd_pack_bytes(const simd_byte_routines *routines, const tn_tensor *weight,
                                   size_t taps, const tn_tensor parameters[2]);

typedef struct simd_byte_gemm {
    const simd_byte_weights *weights;
    const uint8_t *x;        /* [rows, depth], or a channels-last image */
    const tn_window *window; /* NULL for a matrix */
    size_t rows;
    simd_byte_format format;
    simd_epilogue epilogue;
    float *out;
    void *scratch;
} simd_byte_gemm;

size_t simd_byte_gemm_scratch(const simd_byte_weights *weights, size_t rows, int threads);
void simd_byte_gemm_run(const simd_byte_gemm *gemm, int threads);

#endif
