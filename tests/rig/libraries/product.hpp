/* A product as cuBLASLt describes it: its checks and its arithmetic. */
#ifndef TENON_TESTS_RIG_LIBRARIES_PRODUCT_HPP
#define TENON_TESTS_RIG_LIBRARIES_PRODUCT_HPP

#include "tests/rig/gpu/numbers.hpp"

#include <cublasLt.h>

namespace rig {

struct matrix_layout {
    static constexpr const char *kind = "cuBLASLt layout";
    cudaDataType type = CUDA_R_32F;
    int32_t order = CUBLASLT_ORDER_COL, batch_count = 1;
    uint64_t rows = 0, columns = 0;
    int64_t leading = 0, batch_stride = 0;
};

struct product_options {
    static constexpr const char *kind = "cuBLASLt operation";
    cublasComputeType_t compute = CUBLAS_COMPUTE_32F;
    cudaDataType scale = CUDA_R_32F;
    int32_t transpose_a = CUBLAS_OP_N, transpose_b = CUBLAS_OP_N;
    uint32_t epilogue = CUBLASLT_EPILOGUE_DEFAULT;
    const void *bias = nullptr;
    int64_t bias_stride = 0;
};

enum operand { A, B, C, D, operand_count };

/* D = epilogue(alpha op(A) op(B) + beta C) */
struct product {
    product_options options;
    matrix_layout layouts[operand_count];
    const void *data[operand_count];
    float alpha, beta;
};

void check_shapes(const product &job);
/* Whether this build of the library has code for the types and the epilogue on such a GPU. */
bool is_supported(const product &job, int capability);
void check_pointers(const product &job);
/* As queued work. */
void compute(const product &job, int device);

} // namespace rig

#endif
