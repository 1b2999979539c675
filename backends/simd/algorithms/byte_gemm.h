/* The integer product behind quantized_fc and quantized_conv. It reads each window where it lies,
 * in the input or in a copy that is padded and has the form that the instructions want. */
#ifndef TENON_SIMD_BYTE_GEMM_H
#define TENON_SIMD_BYTE_GEMM_H

#include "backends/simd/algorithms/byte_weights.h"
#include "ops/window/window.h"

/* Of a tensor whose one scale and zero are `parameters`. */
simd_byte_format simd_format_of(const tn_tensor parameters[2]);

/* The rows of a matrix are images of one pixel. */
tn_window simd_matrix_window(size_t rows, size_t depth);

typedef struct simd_byte_gemm {
    const simd_byte_weights *weights;
    const tn_window *window;
    const uint8_t *x; /* channels last */
    simd_byte_format format;
    simd_epilogue epilogue;
    const simd_byte_format *result; /* these two as in simd_byte_product */
    bool gives_sums;
    void *out, *scratch;
    bool backward; /* starts with the weights that a forward run has left in the cache */
} simd_byte_gemm;

/* In bytes. It reads only the weights, the window and the format's flip. */
size_t simd_byte_gemm_scratch(const simd_byte_gemm *gemm);
void simd_byte_gemm_run(const simd_byte_gemm *gemm, int threads);

#endif
