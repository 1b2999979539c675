/* Matrix products as libraries want them, and ways to cut them up. */
#ifndef TENON_BACKENDS_COMMON_GEMM_H
#define TENON_BACKENDS_COMMON_GEMM_H

#include "ops/linear/linear.h"

/* c[m][n] = alpha * a[m][k] * b[k][n], or += with `accumulate`. A pitch counts the elements from
 * one stored row to the next; a transposed operand stores its columns as rows. */
typedef struct tn_gemm {
    size_t element_size;
    int64_t m, n, k;
    bool transpose_a, transpose_b, accumulate;
    double alpha;
    const char *a, *b;
    char *c;
    int64_t a_pitch, b_pitch, c_pitch;
} tn_gemm;

typedef enum tn_gemm_axis { TN_GEMM_M, TN_GEMM_N, TN_GEMM_K } tn_gemm_axis;

/* The part [begin, end) along one axis. Parts along k accumulate, all but the first. */
tn_gemm tn_gemm_part(const tn_gemm *gemm, tn_gemm_axis axis, int64_t begin, int64_t end);

/* Computes `gemm` by calls of `multiply` in which no size or pitch exceeds `limit`. */
void tn_gemm_within(const tn_gemm *gemm, int64_t limit, void (*multiply)(const tn_gemm *));

/* A matmul's geometry with the fewest and largest products: inner batches that share y become rows,
 * and a transpose that moves nothing is dropped. */
tn_matmul_geometry tn_matmul_measure_merged(const tn_call *call);

/* An fc's product as a matmul of one batch. */
tn_matmul_geometry tn_fc_as_matmul(const tn_call *call);

#endif
